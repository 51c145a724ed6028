"""The dilemma's default rule, which responds to payoffs, horizon, strangers and degree."""

from typing import NamedTuple

import numpy as np

from ...runtime.errors import InputError
from ..decisions import COOPERATE, Fields
from ..ops import Value, equal, exp, log, logistic, tanh, where
from ..parameters import Prior, Real
from ..rule import Rule

# These belong to the rule's form. No fitted parameter reaches the state, so fits are quick.
PATIENCE, RETENTION, BELIEF_RATE, MOST_GAINS, LATER_DISPOSITION = 0.95, 0.9, 0.3, 15.0, 0.4


class Dealings(NamedTuple):
    gains: Value
    welcome: Value
    outlook: Value
    opening: Value
    own: Value
    others: Value


def _log_odds(default: float, doc: str, reach: float = 8.0) -> Real:
    prior = Prior(width=0.5, spread=0.1)
    return Real(default, fit_over=(-reach, reach), prior=prior, shared=True, doc=doc)


class Reciprocator(Rule):
    """Meet new partners by the game's outlook and by experience, then answer their last move.

    The outlook is the log of (R − P)/(T − S) times the rounds expected with these partners, each
    counting 0.95 of the one before. Every parameter adds to the log odds of cooperating.
    `lab-people` holds their estimates.

    gains: the payoffs of matches that I opened by cooperating, less those opened by defecting
    welcome: a running mean of new partners' first moves, coded +1 and −1
    outlook: the outlook when I met these partners
    opening: my first move toward them, as +1 or −1
    own: my last move (1 is cooperating)
    others: the share of my co-players who cooperated last time
    """

    source = "ours, after Fudenberg and Karreskog Rehbinder 2024"
    reconstruction = (
        "The form is ours, and was chosen by forecasting left-out studies. The defaults are "
        "round numbers near the estimates."
    )
    decision = COOPERATE
    personal = kept = ("gains", "welcome")
    disposition = Real(
        0.0,
        fit_over=(-16, 16),
        prior=Prior(width=0.25, spread=0.25),
        doc="a person's own leaning; 0.4 of it acts after the first move",
    )
    first_outlook = _log_odds(1.5, "weight of the outlook in a first move")
    experience = _log_odds(0.25, "weight of how earlier first moves paid", reach=1.0)
    belief = _log_odds(1.5, "weight of new partners' recent first moves")
    first_sharing = _log_odds(1.0, "in a first move that very many lasting partners share")
    after_cc = _log_odds(2.0, "after both cooperated")
    after_cd = _log_odds(-1.5, "after only I cooperated")
    after_dc = _log_odds(-0.75, "after only the other cooperated")
    after_dd = _log_odds(-3.0, "after both defected")
    later_outlook = _log_odds(1.0, "weight of the outlook in later moves")
    ending = _log_odds(-1.25, "in a known last round; 0.37 as much for each round before it")
    ending_cc = _log_odds(-2.0, "more of that after both cooperated")
    sharing = _log_odds(0.5, "in later moves that very many partners share")
    sharing_answer = _log_odds(-1.0, "change in the answer to such partners")
    sharing_habit = _log_odds(-0.25, "change in the weight of my own last move toward them")
    lapse = Real(
        0.0, low=0, high=1, fitted=False, prior=Prior(0.01), doc="chance of choosing at random"
    )

    def check_game(self, game: Fields) -> None:
        if np.any(game.R <= game.P) or np.any(game.T <= game.S):
            raise InputError(
                f"{self.name}, the rule of lab-people, weighs R − P against T − S. Give a game in "
                "which R is above P and T above S, or name another rule."
            )

    def start(self, game: Fields) -> Dealings:
        return Dealings(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)

    def choose(self, state: Dealings, situation: Fields) -> Value:
        rounds, shared = _rounds_ahead(situation), 1 - 1 / situation.coplayers
        # How first moves have paid matters only as far as they lead to later ones.
        gains = MOST_GAINS * tanh(state.gains / MOST_GAINS) * (1 - 1 / rounds)
        first = (
            self.disposition
            + self.first_outlook * _outlook(situation, rounds)
            + self.experience * gains
            + self.belief * state.welcome
            + self.first_sharing * (shared * situation.meet_again)
        )
        own, others = state.own, state.others
        both = own * others
        nearness = situation.end_known * exp(-situation.meetings_left)
        later = (
            LATER_DISPOSITION * self.disposition
            + self.after_cc * both
            + self.after_cd * (own - both)
            + self.after_dc * (others - both)
            + self.after_dd * (1 - own - others + both)
            + self.later_outlook * state.outlook
            + self.ending * nearness
            + self.ending_cc * (both * nearness)
            + self.sharing * shared
            + self.sharing_answer * ((2 * others - 1) * shared)
            + self.sharing_habit * ((2 * own - 1) * shared)
        )
        return logistic(_between(later, first, _newness(state, situation)))

    def learn(self, state: Dealings, situation: Fields, outcome: Fields) -> Dealings:
        new, own, others = _newness(state, situation), outcome.own, outcome.others
        R, S, T, P = situation.R, situation.S, situation.T, situation.P
        earned = (_between(_between(P, T, others), _between(S, R, others), own) - P) / (R - P)
        opening = _between(state.opening, 2 * own - 1, new)
        return Dealings(
            _between(1.0, RETENTION, new) * state.gains + opening * earned,
            _between(state.welcome, 2 * others - 1, BELIEF_RATE * new),
            _between(state.outlook, _outlook(situation, _rounds_ahead(situation)), new),
            opening,
            own,
            others,
        )


def _newness(state: Dealings, situation: Fields) -> Value:
    """The share of partners who are new. With nothing remembered of them, all are."""
    return where(equal(state.opening, 0.0), 1.0, situation.new_partners)


def _rounds_ahead(situation: Fields) -> Value:
    """The rounds expected with these partners, this one included, each worth less than the last."""
    # A move that several partners share can answer each of them only in part.
    worth = PATIENCE / situation.coplayers
    known = (1 - exp(log(worth) * (situation.meetings_left + 1))) / (1 - worth)
    return where(situation.end_known, known, 1 / (1 - worth * situation.meet_again))


def _outlook(situation: Fields, rounds: Value) -> Value:
    return log((situation.R - situation.P) / (situation.T - situation.S) * rounds)


def _between(start: Value, end: Value, share: Value) -> Value:
    return start + share * (end - start)
