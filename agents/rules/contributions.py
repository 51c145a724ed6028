"""Rules for the public goods game with an endowment: how much to give, and whom to punish."""

from dataclasses import replace
from typing import NamedTuple

from ..decisions import CONTRIBUTE, PUNISH, REWARD, Fields
from ..ops import Value, at_most, maximum, one_hot, where
from ..parameters import Prior, Real
from ..rule import NoState, Rule
from .amounts import Amount, AmountRule, censored_normal


def _weight(
    default: float, low: float, high: float, typical: float, doc: str, shared: bool = False
) -> Real:
    prior = Prior(typical, spread=0.5)
    return Real(default, fit_over=(low, high), prior=prior, shared=shared, doc=doc)


def _held_lapse() -> Real:
    # The normal already allows every amount, and a lapse would pull agents toward the middle one.
    return replace(Rule.lapse, fitted=False)


def _spread(default: float, doc: str) -> Amount:
    return Amount(default, low=0, fit_over=(1, 200), prior=Prior(25), doc=doc)


class LastContribution(NamedTuple):
    played: Value
    mine: Value
    others: Value
    received: Value


class ConditionalContributor(AmountRule):
    """Move from my last contribution toward the others' mean, and answer punishment."""

    source = "after Fischbacher and Gächter 2010"
    reconstruction = (
        "The formula is ours. The paper has people match their belief imperfectly; here the "
        "others' last mean stands for the belief. `fatigue` describes a decline, and does not "
        "explain it."
    )
    decision = CONTRIBUTE
    first = Amount(10.0, fit_over=(-150, 250), prior=Prior(50), doc="aim in the first round")
    base = Amount(
        0.0,
        fit_over=(-100, 100),
        prior=Prior(0, spread=0.5),
        shared=True,
        doc="added to later aims",
    )
    inertia = _weight(1.0, -1, 3, 1, "weight of my last contribution", shared=True)
    rise = _weight(0.3, -1.5, 2.5, 0.4, "per token that the others gave more than I")
    fall = _weight(0.6, -1.5, 2.5, 0.4, "taken off per token that they gave less")
    amends = _weight(
        0.5, -5, 5, 0, "per point received, after giving less than the others", shared=True
    )
    defiance = _weight(
        0.0, -5, 5, 0, "taken off per point received, after giving no less", shared=True
    )
    spread = _spread(3.0, "noise in the contribution")
    fatigue = _weight(0.0, -0.5, 0.5, 0, "spreads taken off per round played", shared=True)
    repeat = Real(
        0.0,
        low=0,
        high=1,
        prior=Prior(0.3),
        shared=True,
        doc="chance of just giving the same again",
    )
    lapse = _held_lapse()

    @property
    def _punishable(self) -> bool:
        return "received" in self.decision.outcome

    def free_parameters(self) -> list[str]:
        unused = set() if self._punishable else {"amends", "defiance"}
        return [name for name in super().free_parameters() if name not in unused]

    def start(self, game: Fields) -> LastContribution:
        return LastContribution(0.0, 0.0, 0.0, 0.0)

    def choose(self, state: LastContribution, situation: Fields) -> Value:
        lead = state.mine - state.others
        per_point = where(at_most(0.0, lead), -self.defiance, self.amends)
        aim = (
            self.base
            + self.inertia * state.mine
            + self.rise * maximum(-lead, 0.0)
            - self.fall * maximum(lead, 0.0)
            + per_point * state.received
            - self.fatigue * self.spread * state.played
        )
        anew = censored_normal(where(state.played, aim, self.first), self.spread, self.options)
        repeats = where(state.played, self.repeat, 0.0)
        return repeats * one_hot(state.mine, self.options) + (1 - repeats) * anew

    def learn(
        self, state: LastContribution, situation: Fields, outcome: Fields
    ) -> LastContribution:
        received = outcome.received if self._punishable else 0.0
        return LastContribution(state.played + 1, outcome.own, outcome.others, received)


class Punisher(AmountRule):
    """Give a co-player points by how far their contribution is below or above mine."""

    source = "after Herrmann, Thöni and Gächter 2008"
    reconstruction = "The formula is ours."
    decision = PUNISH
    base = Amount(-3.0, fit_over=(-400, 150), prior=Prior(-40, spread=0.5), doc="aim among equals")
    social = _weight(0.5, -2, 3, 0.3, "points per token that they gave less than I")
    antisocial = _weight(0.0, -2, 2, 0, "points per token that they gave more than I")
    standing = _weight(0.0, -2, 2, 0, "points per token of my own contribution", shared=True)
    spread = _spread(2.0, "noise in the points")
    lapse = _held_lapse()

    def choose(self, state: NoState, situation: Fields) -> Value:
        lead = -situation.deviation
        aim = (
            self.base
            + self.social * maximum(lead, 0.0)
            + self.antisocial * maximum(-lead, 0.0)
            + self.standing * situation.my_contribute
        )
        return censored_normal(aim, self.spread, self.options)


class FreeRider(Rule):
    """Contribute nothing, and give nobody any points."""

    decision = (CONTRIBUTE, PUNISH, REWARD)

    def choose(self, state: NoState, situation: Fields) -> Value:
        return one_hot(0.0, self.options)
