"""Games in which both ends of a link cooperate or defect."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...agents.casting import Indices
from ...agents.decisions import COOPERATE, Decision, Fields
from ...agents.errors import InputError
from ...agents.ops import Value, entries
from ...agents.parameters import Option, Real
from .base import Game, Moves, payoff_facts

if TYPE_CHECKING:
    from ..engine.play import Play


class CooperationGame(Game):
    decisions = (COOPERATE,)

    def term_names(self, decision: Decision) -> tuple[str, ...]:
        return tuple(self.opening())

    def statistics(self, play: "Play") -> dict[str, Callable[[], Value]]:
        return {"cooperation": lambda: play.own}


def matrix_payoff(own: Value, other: Value, R: Value, S: Value, T: Value, P: Value) -> Value:
    return own * (other * (R - S - T + P) + (S - P)) + other * (T - P) + P


class MatrixGame(CooperationGame):
    formula = staticmethod(matrix_payoff)

    def matrix(self) -> tuple[Value, Value, Value, Value]:
        """R, S, T and P: my payoff after CC, CD, DC and DD."""
        raise NotImplementedError

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        return self.formula(own, other, *self.matrix())

    def setting_fields(self) -> dict[str, Any]:
        fields = super().setting_fields()
        matrix = {name: lambda n=n: self.matrix()[n] for n, name in enumerate("RSTP")}
        return matrix | fields | ({"delta": self._delta} if "continuation" in fields else {})

    def _delta(self) -> Value:
        """Δ: how far the continuation exceeds the one at which cooperating is risk dominant."""
        R, S, T, P = self.matrix()
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.continuation - np.divide(T - R + P - S, T - S)

    def accelerated(self, jit: Callable[[Any], Any]) -> Self:
        return self.with_values(formula=jit(matrix_payoff))


class Dilemma(MatrixGame):
    """Any symmetric 2 × 2 game; by default, Axelrod's prisoner's dilemma."""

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


class PublicGoods(CooperationGame):
    """Each cooperator pays `c` into a pot, which is multiplied by `r` and shared equally.

    Every player hosts a group of their neighbours and themselves, and earns the mean over the
    groups that they are in. In fixed groups, those are all the same group.
    """

    n = Option(None, int | None, doc="group size; by default the structure's, or else 4")
    r = Real(1.5, low=0, doc="multiplication factor")
    c = Real(1.0, low=0, doc="contribution")
    moves = Option("one", Moves, doc="always one")

    def prepare(self) -> None:
        if self.moves != "one" or (self.n is not None and self.n < 2):
            raise InputError("The public goods game needs moves=one, and n of at least 2.")
        self.coplayers = None if self.n is None else self.n - 1

    @property
    def group_size(self) -> int:
        return self.n or 4

    def check_degrees(self, degrees: Indices) -> None:
        sizes = set(np.unique(degrees[degrees > 0]) + 1)
        if self.n is not None and sizes - {self.n}:
            raise InputError(
                f"The game has n={self.n}, but the structure makes groups of "
                f"{min(sizes - {self.n})}. Leave n out, or set the degree to {self.n - 1}."
            )

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        """In one fixed group, where `other` is the share of co-players who cooperate."""
        return self.pot_share(own, other, self.group_size) - self.c * own

    def pot_share(self, own: Value, others: Value, size: Value) -> Value:
        return self.r * self.c * (own + others * (size - 1)) / size

    def facts(self, decision: Decision) -> dict[str, Value]:
        if self.n is not None:
            return super().facts(decision)
        # Bounds that hold in groups of any size, so that rules behave alike at any degree.
        gain, cost = self.r * self.c, self.c
        return {
            "mean_payoff": (abs(gain - cost) + gain + cost) / 4,
            "lowest_payoff": -cost,
            "highest_payoff": gain,
        }

    def outcome_fields(self, play: "Play") -> dict[str, Callable[[], Value]]:
        game = self.with_values(r=play.per_row(self.r), c=play.per_row(self.c))

        def over_my_groups(hosted: Value) -> Value:
            size = play.coplayers + 1
            return (hosted + (size - 1) * play.per_row(play.of_peers(hosted))) / size

        def payoff() -> Value:
            hosted = game.pot_share(play.own, play.outcome.others, play.coplayers + 1)
            return over_my_groups(hosted) - game.c * play.own

        def foregone() -> Value:
            own_return = over_my_groups(game.pot_share(1.0, 0.0, play.coplayers + 1)) - game.c
            return play.outcome.payoff + (entries(2) - play.own) * own_return

        return super().outcome_fields(play) | {"payoff": payoff, "foregone": foregone}
