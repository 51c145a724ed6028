"""Reciprocity utility: the other's payoff counts for more the better I have been treated."""

from typing import Any, NamedTuple

from ..decisions import ACCEPT, PROPOSE, Fields
from ..ops import Value, at_most, entries, equal, logistic, maximum, push, total, vector, where
from ..parameters import UNCAPPED, Discrete, Prior, Real
from ..rule import NoState, Rule

SOURCE = "Shaw et al. 2018, after Cox, Friedman and Gjerstad 2007"
LONGEST_WINDOW = 73


def regard_for(rule: Any, received: Value) -> Value:
    """θ, the weight of the other's payoff."""
    return rule.alpha * (received - rule.reference)


def acceptance(regard: Value, offer: Value) -> Value:
    """P(accept) when the proposer's payoff has the weight `regard` plus logistic noise."""
    return logistic(regard + offer / maximum(100 - offer, 1e-9))


class CoxResponder(Rule):
    """Accept when my share outweighs my ill will: P = L(α(x − x0) + x/(100 − x))."""

    source = SOURCE
    decision = ACCEPT
    alpha = Real(0.41, low=0, fit_over=UNCAPPED, prior=Prior(0.3), doc="reciprocity, α")
    reference = Real(30.0, low=0, high=100, prior=Prior(30), centred=True, doc="a fair offer, x0")

    def choose(self, state: NoState, situation: Fields) -> Value:
        return acceptance(regard_for(self, situation.offer), situation.offer)

    def utility(self, state: NoState, situation: Fields) -> Value:
        return situation.offer + regard_for(self, situation.offer) * (100 - situation.offer)


class Experience(NamedTuple):
    earned: Value
    offers: Value
    accepted: Value


def believed_acceptance(state: Experience, offer: Value, window: Value) -> Value:
    made = equal(state.offers, offer) * at_most(entries(LONGEST_WINDOW) + 1, window)
    return (total(made * state.accepted) + 1) / (total(made) + 2)


def stakes(state: Experience, situation: Fields, window: Value) -> tuple[Value, Value]:
    """What I expect the other to gain, and myself to lose, by the generous division."""
    generous, selfish = situation.generous, situation.selfish
    if_generous = believed_acceptance(state, generous, window)
    if_selfish = believed_acceptance(state, selfish, window)
    their_gain = if_generous * generous - if_selfish * selfish
    my_loss = if_selfish * (100 - selfish) - if_generous * (100 - generous)
    return their_gain, my_loss


def generosity(regard: Value, state: Experience, situation: Fields, window: Value) -> Value:
    """P(the generous division has the higher expected utility)."""
    their_gain, my_loss = stakes(state, situation, window)
    no_gain = equal(their_gain, 0.0)
    margin = regard - my_loss / where(no_gain, 1.0, their_gain)
    # With nothing for them to gain, my own expected payoff decides.
    return where(
        no_gain,
        1 - at_most(0.0, my_loss),
        logistic(margin * (1 - 2 * at_most(their_gain, 0.0))),
    )


class LearnsAcceptance(Rule):
    window = Discrete(
        LONGEST_WINDOW,
        low=1,
        high=LONGEST_WINDOW,
        fitted=False,
        fit_over=(1, 2, 5, 10, 20, 40, 73),
        doc="rounds that a proposer remembers",
    )

    def start(self, game: Fields) -> Experience | NoState:
        if self.decision != PROPOSE:
            return NoState()
        return Experience(50.0, vector(-1.0, LONGEST_WINDOW), vector(0.0, LONGEST_WINDOW))

    def learn(self, state: Experience, situation: Fields, outcome: Fields) -> Experience:
        if self.decision != PROPOSE:
            return state
        offer = where(outcome.own, situation.generous, situation.selfish)
        return Experience(
            outcome.others * (100 - offer),
            push(state.offers, offer),
            push(state.accepted, outcome.others),
        )


class CoxProposer(LearnsAcceptance):
    """Offer the division with the higher expected utility, given what has been accepted."""

    source = SOURCE
    reconstruction = (
        "A division's believed acceptance is (accepted + 1)/(offered + 2) within the window. The "
        "weight on the other's payoff is α(x − x0), where x is what I earned in the last round "
        "(50 at the start)."
    )
    decision = PROPOSE
    alpha = Real(0.06, low=0, fit_over=UNCAPPED, prior=Prior(0.1), doc="reciprocity, α")
    reference = Real(30.0, low=0, high=100, prior=Prior(30), doc="fair earnings, x0")

    def choose(self, state: Experience, situation: Fields) -> Value:
        return generosity(regard_for(self, state.earned), state, situation, self.window)

    def utility(self, state: Experience, situation: Fields) -> Value:
        their_gain, my_loss = stakes(state, situation, self.window)
        return regard_for(self, state.earned) * their_gain - my_loss

    def prediction_error(self, state: Experience, situation: Fields, outcome: Fields) -> Value:
        offer = where(outcome.own, situation.generous, situation.selfish)
        return outcome.others - believed_acceptance(state, offer, self.window)


class SelfRegarding(LearnsAcceptance):
    """The Cox rules with α = 0. As a responder it still rejects up to half of low offers."""

    source = "Shaw et al. 2018"
    reconstruction = "A proposer's beliefs are those of cox-proposer."
    decision = (ACCEPT, PROPOSE)

    def choose(self, state: Experience, situation: Fields) -> Value:
        if self.decision == PROPOSE:
            return generosity(0.0, state, situation, self.window)
        return acceptance(0.0, situation.offer)

    def utility(self, state: Experience, situation: Fields) -> Value:
        if self.decision == PROPOSE:
            return -stakes(state, situation, self.window)[1]
        return situation.offer
