"""Proposers who name an amount. Parameters are in per cent, so that they carry to another pie."""

from dataclasses import replace
from typing import NamedTuple

from ..decisions import OFFER, Fields
from ..ops import Value, at_most, entries, equal, logistic, normal_below, softmax
from ..parameters import UNCAPPED, Prior, Real
from ..rule import Rule
from .amounts import censored_normal
from .cox import regard_for


def _step(default: float, doc: str, shared: bool = False) -> Real:
    prior = Prior(0.0, width=0.25, spread=0.25)
    return Real(default, fit_over=(-200, 200), prior=prior, shared=shared, doc=doc)


def _chance(default: float, doc: str) -> Real:
    return Real(default, low=0, high=1, shared=True, doc=doc)


class LastOffer(NamedTuple):
    played: Value
    offer: Value
    accepted: Value


class OfferAdjuster(Rule):
    """Offer more after a rejection and less after an acceptance, around my usual offer.

    played: 1 once I have made an offer
    offer: my last offer, in per cent of the pie
    accepted: 1 if it was accepted
    """

    reconstruction = "The formula is ours."
    decision = OFFER
    usual = Real(
        40.0,
        fit_over=(-100, 200),
        prior=Prior(40, width=0.3, spread=0.3),
        centred=True,
        doc="my first aim, to which later ones return",
    )
    inertia = Real(
        0.5, low=0, high=1, shared=True, doc="how far my aim follows my last offer from there"
    )
    rise = _step(5.0, "points added after a rejection")
    fall = _step(2.0, "points taken off after an acceptance")
    spread = Real(
        10.0,
        low=0,
        fit_over=(0.5, 500),
        prior=Prior(10, width=1.0),
        centred=True,
        doc="noise in the aim",
    )
    repeat = _chance(0.2, "chance of just repeating an accepted offer")
    cap = _chance(0.9, "chance that an aim above half becomes the even split")
    token = _chance(0.5, "chance that an aim of nothing becomes one step")
    # The normal already allows every amount.
    lapse = replace(Rule.lapse, fitted=False)

    def start(self, game: Fields) -> LastOffer:
        return LastOffer(0.0, 0.0, 0.0)

    def choose(self, state: LastOffer, situation: Fields) -> Value:
        step = self.rise - (self.rise + self.fall) * state.accepted
        aim = self.usual + state.played * (self.inertia * (state.offer - self.usual) + step)
        pie = self.options - 1
        anew = self._amounts(aim * pie / 100, self.spread * pie / 100 + 1e-3)
        repeats = self.repeat * state.accepted
        return (
            repeats * equal(entries(self.options), state.offer * pie / 100) + (1 - repeats) * anew
        )

    def _amounts(self, aim: Value, spread: Value) -> Value:
        amounts, half = entries(self.options), self.options // 2
        above_half = normal_below((aim - half - 0.5) / spread)
        nothing = normal_below((0.5 - aim) / spread)
        kept = 1 - self.cap * at_most(half + 1, amounts) - self.token * equal(amounts, 0.0)
        moved = self.cap * above_half * equal(amounts, half)
        moved = moved + self.token * nothing * equal(amounts, 1.0)
        return kept * censored_normal(aim, spread, self.options) + moved

    def learn(self, state: LastOffer, situation: Fields, outcome: Fields) -> LastOffer:
        return LastOffer(1.0, 100 * outcome.own / (self.options - 1), outcome.others)


class Belief(NamedTuple):
    threshold: Value
    earned: Value


class OfferOptimiser(Rule):
    """Offer, with noise, what I expect to earn most by, and learn what gets accepted.

    threshold: the offer that I believe is accepted half of the time, in per cent of the pie
    earned: what I earned by my last offer, likewise
    """

    reconstruction = (
        "The rule is ours. Believed acceptance is a logistic curve, which each answer shifts by "
        "its prediction error."
    )
    decision = OFFER
    threshold = Real(
        30.0,
        fit_over=(-100, 200),
        prior=Prior(30, width=0.3, spread=0.3),
        centred=True,
        doc="the offer that I first believe is accepted half of the time",
    )
    width = Real(
        8.0,
        low=0.1,
        fit_over=(0.1, 1000),
        prior=Prior(8.0, width=1.0),
        shared=True,
        doc="points that add 1 to the believed log odds of acceptance",
    )
    rate = Real(
        10.0,
        low=0,
        fit_over=UNCAPPED,
        prior=Prior(10.0),
        shared=True,
        doc="points by which a complete surprise shifts the threshold",
    )
    sensitivity = Real(
        0.2, low=0, fit_over=UNCAPPED, prior=Prior(0.2), centred=True, doc="inverse temperature, τ"
    )

    def start(self, game: Fields) -> Belief:
        return Belief(self.threshold, 50.0)

    def regard(self, state: Belief) -> Value:
        """The weight of the responder's payoff."""
        return 0.0

    def choose(self, state: Belief, situation: Fields) -> Value:
        offers = self._per_cent(entries(self.options))
        utilities = self._believed(state, offers) * (100 - offers + self.regard(state) * offers)
        return softmax(self.sensitivity * utilities)

    def prediction_error(self, state: Belief, situation: Fields, outcome: Fields) -> Value:
        return outcome.others - self._believed(state, self._per_cent(outcome.own))

    def learn(self, state: Belief, situation: Fields, outcome: Fields) -> Belief:
        surprise = self.prediction_error(state, situation, outcome)
        earned = outcome.others * (100 - self._per_cent(outcome.own))
        return Belief(state.threshold - self.rate * surprise, earned)

    def _per_cent(self, amount: Value) -> Value:
        return amount * (100 / (self.options - 1))

    def _believed(self, state: Belief, offer: Value) -> Value:
        return logistic((offer - state.threshold) / self.width)


class CoxOfferer(OfferOptimiser):
    """Like offer-optimiser, but weigh the responder's payoff by θ = α(x − x0)."""

    source = "after Cox, Friedman and Gjerstad 2007"
    reconstruction = (
        "Beliefs are those of offer-optimiser. As in cox-proposer, x is what I earned by my last "
        "offer, and 50 at the start."
    )
    alpha = Real(0.005, low=0, fit_over=UNCAPPED, prior=Prior(0.005), doc="reciprocity, α")
    reference = Real(
        30.0,
        fit_over=(-1000, 1000),
        prior=Prior(30, width=0.25, spread=0.25),
        shared=True,
        doc="fair earnings, x0",
    )

    def regard(self, state: Belief) -> Value:
        return regard_for(self, state.earned)
