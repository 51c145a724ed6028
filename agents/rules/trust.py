"""Investors and trustees. Parameters are in per cent, so that they carry to another endowment."""

from dataclasses import replace
from typing import Any, NamedTuple

from ..decisions import RETURN, SEND, Fields
from ..ops import Value, at_most, entries, maximum, softmax, where
from ..parameters import UNCAPPED, Prior, Real
from ..rule import NoState, Rule
from .amounts import censored_normal
from .cox import regard_for

# Half of the fall at the end comes in the last 7% of a match.
LATENESS = 10


def _per_cent(default: float, doc: str, shared: bool = True) -> Real:
    """An effect of either sign. Its prior has a standard deviation of about 50 points."""
    prior = Prior(0.0, width=0.25, spread=0.25)
    return Real(default, fit_over=(-400, 400), prior=prior, shared=shared, doc=doc)


def _anonymity(default: float) -> Real:
    """Within one treatment it cannot be told from the level, so it needs a collection's prior.

    The default is the estimate of `lab-people`.
    """
    doc = "points taken off where no partner will know me again"
    return replace(_per_cent(default, doc), prior=Prior(0.0, width=0.06, spread=0.06), fitted=False)


def _rate(default: float, doc: str) -> Real:
    return Real(default, low=0, high=1, prior=Prior(0.3), shared=True, doc=doc)


class AimsAtShare(Rule):
    """An aim in per cent, which is lower among strangers and falls toward a known end."""

    anonymity: Any
    ending = _per_cent(15.0, "points taken off over the last rounds, if the end is known")
    spread = Real(
        20.0,
        low=0,
        fit_over=(1, 1000),
        prior=Prior(20, width=1.0),
        centred=True,
        doc="noise in the aim",
    )
    # The normal already allows every amount.
    lapse = replace(Rule.lapse, fitted=False)

    def amounts(self, aim: Value, whole: Value, situation: Fields) -> Value:
        """Each amount's chance, for an aim in per cent of the `whole`."""
        aim = aim - self.anonymity * situation.anonymous
        aim = aim - self.ending * situation.progress**LATENESS
        return censored_normal(aim * whole / 100, self.spread * whole / 100, self.options, whole)

    def limited(self, chances: Value, limit: Value) -> Value:
        # The whole is the limit, so `amounts` has seen to it.
        return chances


class Expectations(NamedTuple):
    of_people: Value
    of_partner: Value


class TrustLearner(AimsAtShare):
    """Send the more, the more I expect back from this partner, or else from people in general.

    of_people: the tokens that I expect a new partner to return for each that I send
    of_partner: the same for this partner
    """

    reconstruction = "The formula is ours. Sending nothing teaches nothing."
    decision = SEND
    personal = ("of_people",)
    trust = replace(
        _per_cent(50.0, "per cent of the endowment sent when I expect to break even", shared=False),
        prior=Prior(50.0, width=0.25, spread=0.25),
        centred=True,
    )
    responsiveness = _per_cent(40.0, "points added for each further token expected back", False)
    anonymity = _anonymity(7.0)
    general_rate = _rate(0.1, "how fast I learn what people return")
    partner_rate = _rate(0.5, "how fast I learn what one partner returns")

    def start(self, game: Fields) -> Expectations:
        return Expectations(1.0, 1.0)

    def expected(self, state: Expectations, situation: Fields) -> Value:
        return where(situation.new_partners, state.of_people, state.of_partner)

    def choose(self, state: Expectations, situation: Fields) -> Value:
        aim = self.trust + self.responsiveness * (self.expected(state, situation) - 1)
        return self.amounts(aim, situation.endowment, situation)

    def prediction_error(self, state: Expectations, situation: Fields, outcome: Fields) -> Value:
        return outcome.others - self.expected(state, situation) * outcome.own

    def learn(self, state: Expectations, situation: Fields, outcome: Fields) -> Expectations:
        repaid, tried = outcome.others / maximum(outcome.own, 1.0), at_most(1.0, outcome.own)
        expected = self.expected(state, situation)
        return Expectations(
            state.of_people + tried * self.general_rate * (repaid - state.of_people),
            expected + tried * self.partner_rate * (repaid - expected),
        )


def trust_shown(situation: Fields) -> Value:
    """The per cent of the endowment that was sent."""
    return 100 * situation.sent / situation.endowment


class Treatment(NamedTuple):
    usual: Value


class ShareReturner(AimsAtShare):
    """Return a share of what arrived, which grows with the amount and with earlier trust in me.

    usual: the per cent of the endowment that I expect to be sent
    """

    reconstruction = "The formula is ours."
    decision = RETURN
    repayment = replace(
        _per_cent(25.0, "per cent returned of what arrived, if half is sent, as usual", False),
        prior=Prior(30.0, width=0.25, spread=0.25),
        centred=True,
    )
    generosity = _per_cent(20.0, "points more when all is sent than when nothing is", False)
    gratitude = _per_cent(10.0, "points more when all is usually sent than when nothing is")
    decline = _per_cent(10.0, "points taken off steadily over a match, if its end is known")
    anonymity = _anonymity(5.5)
    # Were it free to be slow, `gratitude` could pass for a `decline`.
    rate = replace(_rate(0.5, "how fast I learn what is usually sent"), fitted=False)

    def start(self, game: Fields) -> Treatment:
        return Treatment(50.0)

    def choose(self, state: Treatment, situation: Fields) -> Value:
        now, earlier = trust_shown(situation) - 50, state.usual - 50
        aim = self.repayment + (self.generosity * now + self.gratitude * earlier) / 100
        return self.amounts(aim - self.decline * situation.progress, situation.pot, situation)

    def prediction_error(self, state: Treatment, situation: Fields, outcome: Fields) -> Value:
        return situation.sent - state.usual * situation.endowment / 100

    def learn(self, state: Treatment, situation: Fields, outcome: Fields) -> Treatment:
        return Treatment(state.usual + self.rate * (trust_shown(situation) - state.usual))


def divisions(rule: Any, situation: Fields) -> tuple[Value, Value]:
    """For each amount returned, my payoff and the investor's, in per cent of the endowment."""
    returned, unit = entries(rule.options), 100 / situation.endowment
    mine = situation.trustee_endowment + situation.multiplier * situation.sent - returned
    return unit * maximum(mine, 0.0), unit * (situation.endowment - situation.sent + returned)


def _sensitivity() -> Real:
    return Real(0.1, low=0, fit_over=UNCAPPED, prior=Prior(0.1), doc="inverse temperature, τ")


def among_allowed(rule: Any, utilities: Value, situation: Fields) -> Value:
    """A softmax that no amount above the limit can swamp."""
    allowed = at_most(entries(rule.options), situation.pot)
    return softmax(where(allowed, utilities, -1e30))


class CoxTrustee(Rule):
    """Weigh the investor's payoff by θ = α(x − x0), where x is the per cent that they sent."""

    source = "after Cox, Friedman and Gjerstad 2007"
    reconstruction = (
        "θ is that of cox-responder. The utility is (mine^ρ + θ·theirs^ρ)/ρ with ρ = 1/2, and the "
        "choice is a softmax."
    )
    decision = RETURN
    alpha = Real(0.005, low=0, fit_over=UNCAPPED, prior=Prior(0.005), doc="reciprocity, α")
    reference = Real(
        0.0,
        fit_over=(-1000, 1000),
        prior=Prior(0.0, width=0.25, spread=0.25),
        doc="x0: the per cent sent at which I neither wish them well nor ill",
    )
    sensitivity = replace(_sensitivity(), default=1.0, prior=Prior(1.0), centred=True)

    def choose(self, state: NoState, situation: Fields) -> Value:
        mine, theirs = divisions(self, situation)
        utilities = 2 * (mine**0.5 + regard_for(self, trust_shown(situation)) * theirs**0.5)
        return among_allowed(self, self.sensitivity * utilities, situation)

    def prediction_error(self, state: NoState, situation: Fields, outcome: Fields) -> Value:
        return situation.sent - self.reference * situation.endowment / 100


class FehrSchmidtTrustee(Rule):
    """Return what best balances my payoff against my dislike of unequal payoffs."""

    source = "Fehr and Schmidt 1999"
    reconstruction = (
        "The choice is a softmax. The rule expects nothing, so its prediction error is taken from "
        "the amount sent that would leave the two equal."
    )
    decision = RETURN
    # Choices show one slope on each side of equality, which leaves room for two parameters.
    envy = Real(
        0.5, low=0, fit_over=UNCAPPED, prior=Prior(0.5), fitted=False, doc="weight of getting less"
    )
    guilt = Real(0.5, low=0, high=1, prior=Prior(0.4), centred=True, doc="weight of getting more")
    sensitivity = _sensitivity()

    def choose(self, state: NoState, situation: Fields) -> Value:
        mine, theirs = divisions(self, situation)
        dislike = self.envy * maximum(theirs - mine, 0.0) + self.guilt * maximum(mine - theirs, 0.0)
        return among_allowed(self, self.sensitivity * (mine - dislike), situation)

    def prediction_error(self, state: NoState, situation: Fields, outcome: Fields) -> Value:
        even = (situation.endowment - situation.trustee_endowment) / (1 + situation.multiplier)
        return situation.sent - even
