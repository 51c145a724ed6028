"""Rules that keep a running account of the whole match."""

from typing import NamedTuple

from ..decisions import COOPERATE, Fields
from ..ops import Value, at_most
from ..parameters import Discrete, Real
from ..rule import Rule


class Gap(NamedTuple):
    gap: Value


class Cure(Rule):
    """Cooperate while the others have defected at most `tolerance` times more than I have."""

    source = "Li et al. 2022"
    decision = COOPERATE
    tolerance = Discrete(1, low=0, fit_over=range(11), doc="the largest gap that is forgiven")
    discount = Real(1.0, low=0, high=1, fitted=False, doc="weight of the gap so far")

    def start(self, game: Fields) -> Gap:
        return Gap(0.0)

    def choose(self, state: Gap, situation: Fields) -> Value:
        return at_most(state.gap, self.tolerance)

    def learn(self, state: Gap, situation: Fields, outcome: Fields) -> Gap:
        return Gap(self.discount * state.gap + outcome.own - outcome.others)


class Lead(NamedTuple):
    lead: Value


class SoftMajority(Rule):
    """Cooperate while the others have cooperated at least as often as they have defected."""

    source = "as in Mittal and Deb 2009"
    decision = COOPERATE

    def start(self, game: Fields) -> Lead:
        return Lead(0.0)

    def choose(self, state: Lead, situation: Fields) -> Value:
        return at_most(0.0, state.lead)

    def learn(self, state: Lead, situation: Fields, outcome: Fields) -> Lead:
        return Lead(state.lead + 2 * outcome.others - 1)


class HardMajority(SoftMajority):
    """Cooperate while the others have cooperated more often than they have defected."""

    def choose(self, state: Lead, situation: Fields) -> Value:
        return 1 - at_most(state.lead, 0.0)
