"""Rules that name an amount, and imitation."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from ...runtime.errors import InputError
from ..decisions import OFFER, THRESHOLD, Decision, Fields
from ..ops import Value, at_most, clip, entries, exp, maximum, normal_below, softmax, vector, where
from ..parameters import Discrete, Option, Parameter, Prior, Real
from ..rule import NoState, Rule

SOURCE = "Han et al. 2018"
OFFERS = OFFER.options


class Amount(Real):
    """A parameter in the decision's own unit, whose fitted range and prior are in per cent."""


class AmountRule(Rule):
    def as_fitted(self, name: str) -> Parameter:
        parameter = super().as_fitted(name)
        return _scaled(parameter, self.options - 1) if isinstance(parameter, Amount) else parameter


def _scaled(parameter: Any, largest: int) -> Real:
    low, high, typical = (
        value * largest / 100 for value in (*parameter.fit_over, parameter.prior.typical)
    )
    return replace(parameter, fit_over=(low, high), prior=replace(parameter.prior, typical=typical))


def _spread(default: float) -> Amount:
    return Amount(default, low=0, fit_over=(0.2, 50), prior=Prior(4.0), doc="noise in the amount")


def around(centre: Value, spread: Value, options: int) -> Value:
    """A bell over the amounts. With no spread, the nearest amount."""
    return softmax(-0.5 * ((entries(options) - centre) / maximum(spread, 1e-3)) ** 2)


def censored_normal(centre: Value, spread: Value, options: int, most: Value = None) -> Value:
    """A normal variable, rounded. What falls below 0, or past the `most`, goes to that end."""
    amounts, scale = entries(options), maximum(spread, 1e-3)
    below = where(amounts, amounts - 0.5, -1e9)
    above = where(at_most(options - 1 if most is None else most, amounts), 1e9, amounts + 0.5)
    below = below if most is None else where(at_most(amounts, most), below, 1e9)
    # Mirrored into the lower tail, where a small difference survives rounding.
    side = (2 * at_most(amounts, centre) - 1) / scale
    return abs(normal_below((above - centre) * side) - normal_below((below - centre) * side))


def from_cumulative(below: Value, up_to: Value, options: int = OFFERS) -> Value:
    """Each amount's probability. What lies beyond an end goes to that end."""
    amounts = entries(options)
    return where(at_most(options - 1, amounts), 1.0, up_to) - where(amounts, below, 0.0)


class FixedAmount(AmountRule):
    """Name the same amount every round, give or take `spread`."""

    amount = Amount(
        30.0,
        fit_over=(0, 100),
        prior=Prior(30),
        centred=True,
        doc="per cent of the pie, or tokens or points",
    )
    spread = _spread(0.0)
    censored = Option(
        None,
        bool | None,
        doc="what falls past an end goes to that end; by default so, but for offers and thresholds",
    )

    def serves(self, decision: Decision) -> bool:
        return not decision.yes_or_no and super().serves(decision)

    def serving(self, decision: Decision) -> Self:
        rule = super().serving(decision)
        if isinstance(self.given.get("amount"), float):
            rule.as_fitted("amount").check(self.amount, self.amount, self.name)
        return rule

    @property
    def _censors(self) -> bool:
        return self.decision not in (OFFER, THRESHOLD) if self.censored is None else self.censored

    def as_fitted(self, name: str) -> Parameter:
        parameter: Any = super().as_fitted(name)
        largest = self.options - 1
        if name == "lapse":
            return parameter
        if self._censors:
            # An aim past an end, or a wide spread, is how often that end is named.
            low = -1.5 * largest if name == "amount" else parameter.fit_over[0]
            parameter = replace(parameter, fit_over=(low, 2.5 * largest))
        elif name == "amount":
            parameter = replace(parameter, low=0, high=largest)
        parameter.name = name
        return parameter

    def choose(self, state: NoState, situation: Fields) -> Value:
        bell = censored_normal if self._censors else around
        return bell(self.amount, self.spread, self.options)


class Trial(NamedTuple):
    offer: Value
    direction: Value


class TrialAndError(Rule):
    """Offer a little less after all accepted, and otherwise a little more."""

    source = SOURCE
    reconstruction = (
        "It opens within `step` of half the pie, and then moves by 1 to `step`, evenly. It never "
        "repeats an offer or moves the other way. People often do, and a fit can only take that "
        "for a large lapse: offer-adjuster allows for both."
    )
    decision = OFFER
    step = Discrete(
        5,
        low=1,
        high=50,
        fit_over=(1, 2, 3, 5, 10, 20),
        doc="the largest move, in the offer's own steps",
    )

    def start(self, game: Fields) -> Trial:
        return Trial(float(self.options // 2), 0.0)

    def choose(self, state: Trial, situation: Fields) -> Value:
        lowest = state.offer + where(state.direction, 1.0, -self.step)
        highest = state.offer + where(-state.direction, -1.0, self.step)
        passed = entries(self.options) - lowest
        count = highest - lowest + 1
        return from_cumulative(
            clip(passed / count, 0.0, 1.0), clip((passed + 1) / count, 0.0, 1.0), self.options
        )

    def learn(self, state: Trial, situation: Fields, outcome: Fields) -> Trial:
        return Trial(outcome.own, 1 - 2 * at_most(1.0, outcome.others))


class Aim(NamedTuple):
    aim: Value


class Imitate(AmountRule):
    """Copy the best-paid co-player if they earned more than I did, and else repeat myself."""

    source = SOURCE
    reconstruction = (
        "It opens at the middle amount, or with a coin toss. Of several best-paid co-players it "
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
        if not self.pool or not 0 <= min(self.pool) <= max(self.pool) < OFFERS:
            raise InputError(f"The pool of {self.name} must hold whole amounts from 0 to 100.")
        self.frequencies = np.bincount(self.pool, minlength=OFFERS) / len(self.pool)

    def free_parameters(self) -> list[str]:
        unused = {"rational", "mean"} if self.pool else set()
        return [name for name in super().free_parameters() if name not in unused]

    def choose(self, state: NoState, situation: Fields) -> Value:
        if self.pool:
            return vector(self.frequencies)
        demanding_mean = (self.mean - 0.5 * self.rational) / maximum(1 - self.rational, 1e-9)
        scale = maximum((demanding_mean - 2) / 2, 0.01)
        excess = entries(OFFERS) - 2
        demanding = from_cumulative(
            gamma_below(excess - 0.5, scale), gamma_below(excess + 0.5, scale)
        )
        return self.rational * 0.5 * at_most(entries(OFFERS), 1.0) + (1 - self.rational) * demanding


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
