"""Rules that read the game's payoffs and chance of continuing, and learn from match to match."""

from typing import NamedTuple

import numpy as np

from ...runtime.errors import InputError
from ..decisions import COOPERATE, Fields
from ..ops import Value, logistic, where
from ..parameters import UNCAPPED, Prior, Real
from ..rule import Rule


class Openings(NamedTuple):
    # What earlier matches add to the log odds of opening with cooperation.
    experience: Value
    # The latest match's normalised payoffs so far, negated if I opened it by defecting.
    gain: Value
    # +1 or −1 for my first move in this match, and 0 before it.
    opening: Value
    own: Value
    others: Value


class IrlSg(Rule):
    """Open a match by the game's Δ and by how earlier openings paid, then answer the last round.

    A match opens with C at the log odds intercept + slope × Δ + e. The experience e starts at 0,
    and after a match becomes retention × e + rate × a × V. Here a is +1 after opening with C and
    −1 after D, and V is the match's total of (payoff − P)/(R − P). Later moves are those of
    `memory-one`. The defaults are the published values.
    """

    source = "Fudenberg and Karreskog Rehbinder 2024"
    reconstruction = (
        "The equations and values are from secondary sources, not the paper. `retention` is ours; "
        "the published model has 1. With several partners, experience is the mean over them."
    )
    decision = COOPERATE
    personal = kept = ("experience", "gain")
    intercept = Real(
        -0.268, fit_over=(-8, 8), prior=Prior(width=0.5, spread=0.5), doc="log odds of opening C"
    )
    slope = Real(
        1.291, fit_over=(-16, 16), prior=Prior(width=0.5, spread=0.25), doc="their rise with Δ"
    )
    rate = Real(0.182, low=0, fit_over=UNCAPPED, prior=Prior(0.2), doc="weight of a match's payoff")
    retention = Real(1.0, low=0, high=1, prior=Prior(0.9), doc="share of experience that is kept")
    cc = Real(0.995, low=0, high=1, doc="after both cooperated")
    cd = Real(0.355, low=0, high=1, doc="after only I cooperated")
    dc = Real(0.355, low=0, high=1, doc="after only the other cooperated")
    dd = Real(0.012, low=0, high=1, doc="after both defected")
    lapse = Real(
        0.004, low=0, high=1, fitted=False, prior=Prior(0.01), doc="chance of choosing at random"
    )

    def check_game(self, game: Fields) -> None:
        if np.any(game.R <= game.P) or np.any(game.T <= game.S):
            raise InputError(
                f"{self.name} measures payoffs in units of R − P, and Δ in units of T − S. "
                "Give a game in which R is above P, and T above S."
            )

    def start(self, game: Fields) -> Openings:
        return Openings(0.0, 0.0, 0.0, 0.0, 0.0)

    def choose(self, state: Openings, situation: Fields) -> Value:
        experience = _updated(state, self.retention, self.rate)
        first = logistic(self.intercept + self.slope * situation.delta + experience)
        after_c = self.cd + (self.cc - self.cd) * state.others
        after_d = self.dd + (self.dc - self.dd) * state.others
        return where(state.opening * state.opening, where(state.own, after_c, after_d), first)

    def learn(self, state: Openings, situation: Fields, outcome: Fields) -> Openings:
        begun = state.opening * state.opening
        opening = where(begun, state.opening, 2 * outcome.own - 1)
        earned = (outcome.payoff - situation.P) / (situation.R - situation.P)
        return Openings(
            where(begun, state.experience, _updated(state, self.retention, self.rate)),
            begun * state.gain + opening * earned,
            opening,
            outcome.own,
            outcome.others,
        )


def _updated(state: Openings, retention: Value, rate: Value) -> Value:
    """The experience once the last match has been taken in."""
    return retention * state.experience + rate * state.gain
