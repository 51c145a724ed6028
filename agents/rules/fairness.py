"""Responders who weigh an offer against a standard."""

from typing import Any, NamedTuple

from ..decisions import ACCEPT, Fields
from ..ops import Value, at_most, logistic, maximum
from ..parameters import UNCAPPED, Discrete, Prior, Real
from ..rule import NoState, Rule


def _sensitivity() -> Real:
    return Real(0.2, low=0, fit_over=UNCAPPED, prior=Prior(0.2), doc="inverse temperature, τ")


def less_envy(rule: Any, offer: Value, norm: Value) -> Value:
    return offer - rule.envy * maximum(norm - offer, 0.0)


def less_inequity(rule: Any, offer: Value) -> Value:
    behind = 100 - 2 * offer
    return offer - rule.envy * maximum(behind, 0.0) - rule.guilt * maximum(-behind, 0.0)


class Norm(NamedTuple):
    norm: Value


class NormLearning(Rule):
    """Resent offers below a norm, which moves toward the offers that I get."""

    source = "Gu et al. 2015"
    decision = ACCEPT
    envy = Real(1.0, low=0, fit_over=UNCAPPED, prior=Prior(2.0), doc="weight of a shortfall")
    sensitivity = _sensitivity()
    rate = Real(0.1, low=0, high=1, prior=Prior(0.1), doc="how fast the norm moves")
    first_norm = Real(50.0, low=0, high=100, fitted=False, doc="the norm at the start")

    def start(self, game: Fields) -> Norm:
        return Norm(self.first_norm)

    def choose(self, state: Norm, situation: Fields) -> Value:
        return logistic(self.sensitivity * less_envy(self, situation.offer, state.norm))

    def utility(self, state: Norm, situation: Fields) -> Value:
        return less_envy(self, situation.offer, state.norm)

    def prediction_error(self, state: Norm, situation: Fields, outcome: Fields) -> Value:
        return situation.offer - state.norm

    def learn(self, state: Norm, situation: Fields, outcome: Fields) -> Norm:
        return Norm(state.norm + self.rate * (situation.offer - state.norm))


class WeighedNorm(NamedTuple):
    norm: Value
    weight: Value


def with_offer(state: WeighedNorm, offer: Value) -> Value:
    return state.norm + (offer - state.norm) / (state.weight + 1)


def less_deviation(rule: Any, offer: Value, norm: Value) -> Value:
    return less_envy(rule, offer, norm) - rule.guilt * maximum(offer - norm, 0.0)


class BayesianNorm(Rule):
    """Dislike offers on either side of a norm, which is the mean of the offers so far."""

    source = "Xiang, Lohrenz and Montague 2013, as hBayesDM's ug_bayes has it"
    decision = ACCEPT
    envy = Real(1.0, low=0, fit_over=UNCAPPED, prior=Prior(2.0), doc="weight of a shortfall")
    guilt = Real(0.25, low=0, fit_over=UNCAPPED, prior=Prior(0.5), doc="weight of an excess")
    sensitivity = _sensitivity()
    first_norm = Real(50.0, low=0, high=100, fitted=False, doc="the norm at the start")
    first_weight = Real(
        4.0, low=0, fit_over=UNCAPPED, prior=Prior(4.0), fitted=False, doc="of that norm, in offers"
    )

    def start(self, game: Fields) -> WeighedNorm:
        return WeighedNorm(self.first_norm, self.first_weight)

    def choose(self, state: WeighedNorm, situation: Fields) -> Value:
        gain = less_deviation(self, situation.offer, with_offer(state, situation.offer))
        return logistic(self.sensitivity * gain)

    def utility(self, state: WeighedNorm, situation: Fields) -> Value:
        return less_deviation(self, situation.offer, with_offer(state, situation.offer))

    def prediction_error(self, state: WeighedNorm, situation: Fields, outcome: Fields) -> Value:
        return situation.offer - state.norm

    def learn(self, state: WeighedNorm, situation: Fields, outcome: Fields) -> WeighedNorm:
        return WeighedNorm(with_offer(state, situation.offer), state.weight + 1)


class FehrSchmidt(Rule):
    """Accept when my share outweighs my dislike of unequal shares."""

    source = "Fehr and Schmidt 1999"
    decision = ACCEPT
    envy = Real(
        0.5, low=0, fit_over=UNCAPPED, prior=Prior(0.7), centred=True, doc="weight of getting less"
    )
    guilt = Real(0.25, low=0, high=1, prior=Prior(0.25), doc="weight of getting more")
    sensitivity = _sensitivity()

    def choose(self, state: NoState, situation: Fields) -> Value:
        return logistic(self.sensitivity * less_inequity(self, situation.offer))

    def utility(self, state: NoState, situation: Fields) -> Value:
        return less_inequity(self, situation.offer)


class Logit(Rule):
    """Care for my own payoff alone, with noise: P = L(τx)."""

    decision = ACCEPT
    sensitivity = _sensitivity()

    def choose(self, state: NoState, situation: Fields) -> Value:
        return logistic(self.sensitivity * situation.offer)

    def utility(self, state: NoState, situation: Fields) -> Value:
        return situation.offer


class MinimumOffer(Rule):
    """Accept any offer of at least `minimum`."""

    decision = ACCEPT
    minimum = Discrete(30, low=0, high=100, fit_over=range(0, 55, 5), doc="the lowest accepted")

    def choose(self, state: NoState, situation: Fields) -> Value:
        return at_most(self.minimum, situation.offer)
