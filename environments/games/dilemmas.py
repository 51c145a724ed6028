"""Games in which both ends of a link cooperate or defect."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...agents.decisions import COOPERATE, LINK, Decision, Fields
from ...agents.ops import Value
from ...agents.parameters import Real
from .base import Game
from .payoff_bounds import payoff_facts
from .play import Play
from .stages import Stage


class CooperationGame(Game):
    stages: tuple[Stage, ...] = (Stage(COOPERATE),)
    review = Real(0.0, low=0, high=1, doc="share of pairs whose link is decided on after a round")

    def _all_stages(self) -> tuple[Stage, ...]:
        if self.review != 0:
            return (*super()._all_stages(), Stage(LINK))
        if "review" in self.given:
            self.dormant = (*self.dormant, LINK)
        return super()._all_stages()

    def term_names(self, decision: Decision) -> tuple[str, ...]:
        if self.stage(decision).rewires:
            return LINK.situation
        return tuple(self.opening())

    def statistics(self, play: Play) -> dict[str, Callable[[], Value]]:
        return super().statistics(play) if play.stage.rewires else {"cooperation": lambda: play.own}


class MatrixGame(CooperationGame):
    def matrix(self) -> tuple[Value, Value, Value, Value]:
        """R, S, T and P: my payoff after CC, CD, DC and DD."""
        raise NotImplementedError

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        R, S, T, P = self.matrix()
        return own * (other * (R - S - T + P) + (S - P)) + other * (T - P) + P

    def setting_fields(self) -> dict[str, Any]:
        fields = super().setting_fields()
        matrix = {name: lambda n=n: self.matrix()[n] for n, name in enumerate("RSTP")}
        return matrix | fields | ({"delta": self._delta} if "continuation" in fields else {})

    def _delta(self) -> Value:
        """Δ: how far the continuation exceeds the one at which cooperating is risk dominant."""
        R, S, T, P = self.matrix()
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.continuation - np.divide(T - R + P - S, T - S)


class Dilemma(MatrixGame):
    """Any symmetric 2 × 2 game; by default, Axelrod's prisoner's dilemma."""

    stakes = ("R", "S", "T", "P")
    R = Real(3.0, doc="both cooperate")
    S = Real(0.0, doc="only I cooperate")
    T = Real(5.0, doc="only the other cooperates")
    P = Real(1.0, doc="both defect")

    def matrix(self) -> tuple[Value, Value, Value, Value]:
        return self.R, self.S, self.T, self.P


class StagHunt(Dilemma):
    """Cooperating pays best, but only if the other does too."""

    R = Real(4.0, doc="both hunt the stag")
    T = Real(3.0, doc="only the other hunts it")
    P = Real(3.0, doc="neither does")


class Donation(MatrixGame):
    """A cooperator pays `c` for the other to gain `b`."""

    stakes = ("b", "c")
    b = Real(3.0, doc="benefit")
    c = Real(1.0, doc="cost")

    def matrix(self) -> tuple[Value, Value, Value, Value]:
        return self.b - self.c, -self.c, self.b, 0.0


class Snowdrift(Donation):
    """Both gain `b` if either cooperates, and the cooperators share the cost `c`."""

    def matrix(self) -> tuple[Value, Value, Value, Value]:
        return self.b - self.c / 2, self.b - self.c, self.b, 0.0


class Stochastic(CooperationGame):
    """A donation game whose benefit is `b1` at first and after mutual cooperation, else `b2`."""

    stakes = ("b1", "b2", "c")
    b1 = Real(1.5, doc="benefit in the good state")
    b2 = Real(1.01, doc="benefit in the bad state")
    c = Real(1.0, doc="cost")

    def opening(self) -> dict[str, Value]:
        return {"benefit": self.b1}

    def carry(self, own: Value, other: Value) -> dict[str, Value]:
        return {"benefit": self.b2 + (self.b1 - self.b2) * own * other}

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        return terms.benefit * other - self.c * own

    def facts(self, decision: Decision) -> dict[str, Value]:
        payoffs = [
            np.atleast_1d(self.payoff(decision, own, other, Fields({"benefit": benefit})))
            for benefit in (self.b1, self.b2)
            for own in (0, 1)
            for other in (0, 1)
        ]
        return payoff_facts(np.array(np.broadcast_arrays(*payoffs)))
