"""Rules that name an offer or a threshold, and imitation."""

from typing import NamedTuple

import numpy as np

from ..decisions import OFFER, THRESHOLD, Fields
from ..errors import InputError
from ..ops import Value, at_most, clip, entries, exp, maximum, softmax, vector, where
from ..parameters import Discrete, Option, Prior, Real
from ..rule import NoState, Rule

SOURCE = "Han et al. 2018"
AMOUNTS = OFFER.options


def _spread(default: float) -> Real:
    return Real(default, low=0, fit_over=(0.2, 50), prior=Prior(4.0), doc="noise in the amount")


def around(centre: Value, spread: Value, options: int) -> Value:
    """A bell over the amounts. With no spread, the nearest amount."""
    return softmax(-0.5 * ((entries(options) - centre) / maximum(spread, 1e-3)) ** 2)


def from_cumulative(below: Value, up_to: Value) -> Value:
    """Each amount's probability. What lies beyond 0 or 100 goes to that end."""
    amounts = entries(AMOUNTS)
    return where(at_most(AMOUNTS - 1, amounts), 1.0, up_to) - where(amounts, below, 0.0)


class FixedAmount(Rule):
    """Name the same offer or threshold every round, give or take `spread`."""

    decision = (OFFER, THRESHOLD)
    amount = Real(30.0, low=0, high=100, prior=Prior(30), centred=True, doc="per cent of the pie")
    spread = _spread(0.0)

    def choose(self, state: NoState, situation: Fields) -> Value:
        return around(self.amount, self.spread, self.options)


class Trial(NamedTuple):
    offer: Value
    direction: Value


class TrialAndError(Rule):
    """Offer a little less after all accepted, and otherwise a little more."""

    source = SOURCE
    reconstruction = "It opens within `step` of 50, and then moves by 1 to `step`, evenly."
    decision = OFFER
    step = Discrete(5, low=1, high=50, fit_over=(1, 2, 3, 5, 10, 20), doc="the largest move")

    def start(self, game: Fields) -> Trial:
        return Trial(50.0, 0.0)

    def choose(self, state: Trial, situation: Fields) -> Value:
        lowest = state.offer + where(state.direction, 1.0, -self.step)
        highest = state.offer + where(-state.direction, -1.0, self.step)
        passed = entries(AMOUNTS) - lowest
        count = highest - lowest + 1
        return from_cumulative(clip(passed / count, 0.0, 1.0), clip((passed + 1) / count, 0.0, 1.0))

    def learn(self, state: Trial, situation: Fields, outcome: Fields) -> Trial:
        return Trial(outcome.own, 1 - 2 * at_most(1.0, outcome.others))


class Aim(NamedTuple):
    aim: Value


class Imitate(Rule):
    """Copy the best-paid co-player if they earned more than I did, and else repeat myself."""

    source = SOURCE
    reconstruction = (
        "It opens in the middle: at 50, or with a coin toss. Of several best-paid co-players it "
        "copies the mean. Amounts are blurred by `spread`; for yes or no, use `lapse`."
    )
    spread = _spread(1.0)

    def free_parameters(self) -> list[str]:
        unused = {"spread"} if self.decision.yes_or_no else set()
        return [name for name in super().free_parameters() if name not in unused]

    def start(self, game: Fields) -> Aim:
        return Aim((self.options - 1) / 2)

    def choose(self, state: Aim, situation: Fields) -> Value:
        if self.options == 2:
            return state.aim
        return around(state.aim, self.spread, self.options)

    def learn(self, state: Aim, situation: Fields, outcome: Fields) -> Aim:
        content = at_most(outcome.best_payoff, outcome.round_payoff)
        return Aim(where(content, outcome.own, outcome.best_action))


def gamma_below(value: Value, scale: Value) -> Value:
    """The distribution function of a Gamma with shape 2."""
    scaled = maximum(value, 0.0) / scale
    return 1 - (1 + scaled) * exp(-scaled)


class PooledThreshold(Rule):
    """Draw a new threshold every round from a pool."""

    source = SOURCE
    reconstruction = (
        "Without a `pool`, it is 0 or 1 with the rational share, and otherwise 2 plus a Gamma "
        "with shape 2, matched to the mean and rounded. The defaults are the paper's ring."
    )
    decision = THRESHOLD
    rational = Real(0.375, low=0, high=1, doc="share of thresholds that are 0 or 1")
    mean = Real(9.92, low=0, high=100, prior=Prior(10), centred=True, doc="mean threshold")
    pool = Option(None, tuple[int, ...] | None, doc="thresholds to draw from, such as a log's")

    def prepare(self) -> None:
        if self.pool is None:
            return
        if not self.pool or not 0 <= min(self.pool) <= max(self.pool) < AMOUNTS:
            raise InputError(f"The pool of {self.name} must hold whole amounts from 0 to 100.")
        self.frequencies = np.bincount(self.pool, minlength=AMOUNTS) / len(self.pool)

    def free_parameters(self) -> list[str]:
        unused = {"rational", "mean"} if self.pool else set()
        return [name for name in super().free_parameters() if name not in unused]

    def choose(self, state: NoState, situation: Fields) -> Value:
        if self.pool:
            return vector(self.frequencies)
        demanding_mean = (self.mean - 0.5 * self.rational) / maximum(1 - self.rational, 1e-9)
        scale = maximum((demanding_mean - 2) / 2, 0.01)
        excess = entries(AMOUNTS) - 2
        demanding = from_cumulative(
            gamma_below(excess - 0.5, scale), gamma_below(excess + 0.5, scale)
        )
        return (
            self.rational * 0.5 * at_most(entries(AMOUNTS), 1.0) + (1 - self.rational) * demanding
        )


class TrackLowest(Rule):
    """Raise my threshold toward the lowest offer that I get."""

    source = SOURCE
    reconstruction = (
        "The whole rule is ours, from a remark in the paper's discussion. After a lower offer, "
        "the threshold falls toward it by `retreat`."
    )
    decision = THRESHOLD
    rate = Real(0.1, low=0, high=1, prior=Prior(0.1), doc="share of the way up taken each round")
    retreat = Real(1.0, low=0, high=1, doc="share of the way down taken each round")
    first = Real(0.0, low=0, high=100, prior=Prior(10), doc="the threshold at the start")
    spread = _spread(0.0)

    def start(self, game: Fields) -> Aim:
        return Aim(self.first)

    def choose(self, state: Aim, situation: Fields) -> Value:
        return around(state.aim, self.spread, self.options)

    def prediction_error(self, state: Aim, situation: Fields, outcome: Fields) -> Value:
        return outcome.lowest_offer - state.aim

    def learn(self, state: Aim, situation: Fields, outcome: Fields) -> Aim:
        room = outcome.lowest_offer - state.aim
        return Aim(state.aim + where(at_most(room, 0.0), self.retreat, self.rate) * room)
