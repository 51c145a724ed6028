"""The public goods game: yes or no, or with an endowment, and then perhaps with punishment."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...agents.assignment import Indices
from ...agents.decisions import CONTRIBUTE, PUNISH, Decision, Fields
from ...agents.ops import Value, at_most, entries
from ...agents.parameters import Column, Option, Real
from ...runtime.errors import InputError, unknown
from .base import Deal
from .dilemmas import CooperationGame
from .play import Play
from .stages import Moves, Stage

# Rules give every amount a probability of its own.
MAX_TOKENS = 1000


class Endowment(Real):
    """One number, a column, or a list whose items go to the players in turn."""

    def parse(self, value: Any, owner: str) -> Any:
        items = value.split("|") if isinstance(value, str) else value
        if isinstance(items, list | tuple) and len(items) > 1:
            return tuple(self._whole(Real.parse(self, item, owner), 1) for item in items)
        parsed = super().parse(value, owner)
        return self._whole(parsed, 0) if isinstance(parsed, float) else parsed

    def _whole(self, tokens: Any, least: int) -> float:
        if not isinstance(tokens, float) or tokens % 1 or not least <= tokens <= MAX_TOKENS:
            raise InputError(
                f"An endowment is {f'{tokens:g}' if isinstance(tokens, float) else tokens}. Give a "
                f"whole number of tokens from 1 to {MAX_TOKENS:,}, in another unit if need be."
            )
        return tokens


class PublicGoods(CooperationGame):
    """What players pay into a pot is multiplied by `r` and shared equally.

    Each pays `c` or nothing or, with an `endowment`, any number of its tokens. With `punishment`,
    each then sees what the others gave, and may give them points. Every player hosts a group of
    their neighbours and themselves, and earns the mean over the groups that they are in. In fixed
    groups, those are all the same group.
    """

    n = Option(None, int | None, doc="group size; by default the structure's, or else 4")
    r = Real(1.5, low=0, doc="multiplication factor")
    c = Real(1.0, low=0, doc="contribution, where it is yes or no")
    endowment = Endowment(0.0, low=0, doc="tokens to keep or contribute each round; 0: yes or no")
    punishment = Real(0.0, low=0, doc="the target's loss per point; 0: nobody can punish")
    points = Option(10, int, doc="the most points that one player can give another, at 1 each")
    moves = Option("one", Moves, doc="always one")
    personal_terms = ("endowment",)
    stakes = ("r",)

    def prepare(self) -> None:
        if self.moves != "one" or (self.n is not None and self.n < 2):
            raise InputError("The public goods game needs moves=one, and n of at least 2.")
        self.coplayers = None if self.n is None else self.n - 1
        self._handed_out: tuple[float, ...] = ()
        if isinstance(self.endowment, tuple):
            self._handed_out, self.endowment = self.endowment, Column("endowment")
        self._punishes = self.punishment != 0
        if "points" in self.given and not ("punishment" in self.given and self.points > 0):
            raise InputError("points takes a number from 1, and `punishment`. Add it, or drop it.")
        if self.endowment == 0:
            if self._punishes:
                raise InputError("punishment needs an endowment. For yes or no, set endowment=1.")
            return
        if "c" in self.given:
            raise InputError("With an endowment, players choose what they pay. Drop c.")
        # For a column, the log will say.
        fixed = isinstance(self.endowment, float)
        self._set_stages(self.endowment if fixed else max(self._handed_out, default=MAX_TOKENS))

    def _set_stages(self, most: float) -> None:
        contribute = replace(
            CONTRIBUTE,
            options=int(most) + 1,
            outcome=CONTRIBUTE.outcome if self._punishes else (),
            limit="endowment" if isinstance(self.endowment, Column) else None,
        )
        stages = [Stage(contribute)]
        punish = replace(PUNISH, options=self.points + 1)
        if self._punishes:
            stages.append(Stage(punish, moves="per-link", sees=(contribute,), summed=True))
        elif "punishment" in self.given:
            self.dormant = (*self.dormant, punish)
        self.stages = (*stages, *(stage for stage in self.stages if stage.rewires))

    def columns(self) -> dict[str, str]:
        return super().columns() | ({"endowment": "endowment"} if self._handed_out else {})

    def for_log(self, log: Any) -> Self:
        if not isinstance(self.endowment, Column):
            return self
        column = self.endowment.name
        if column not in log:
            raise unknown("column", column, log.columns, f"in {self.label}")
        tokens = log[column].dropna().unique()
        if not len(tokens) or tokens.dtype.kind not in "iuf":
            raise InputError(f"The column `{column}` must hold endowments. Correct the log.")
        game = self.with_values()
        game._set_stages(max(type(self).endowment._whole(float(token), 1) for token in tokens))
        return game

    def changed(self, **values: Any) -> Self:
        game = super().changed(**values)
        if isinstance(game.endowment, Column) and "endowment" not in values:
            game._set_stages(self.decisions[0].options - 1)
        return game

    def deal(self, deal: Deal) -> dict[str, Value]:
        if not self._handed_out:
            return {}
        return {"endowment": np.array(self._handed_out)[deal.player % len(self._handed_out)]}

    @property
    def deals(self) -> bool:
        return bool(self._handed_out) or type(self).deal is not PublicGoods.deal

    @property
    def group_size(self) -> int:
        return self.n or 4

    def check_degrees(self, degrees: Indices) -> None:
        if self.n is None:
            return
        if self.stages[-1].rewires:
            raise InputError("Groups change in size when players choose their links. Leave n out.")
        if sizes := set(np.unique(degrees[degrees > 0]) + 1) - {self.n}:
            raise InputError(
                f"The game has n={self.n}, but the structure makes groups of "
                f"{min(sizes)}. Leave n out, or set the degree to {self.n - 1}."
            )

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        """In one fixed group and before any points, where `other` is the co-players' mean."""
        if decision.name == PUNISH.name:
            return 0.0 - own
        return self.endowment + self.pot_share(own, other, self.group_size) - self.c * own

    def pot_share(self, own: Value, others: Value, size: Value) -> Value:
        return self.r * self.c * (own + others * (size - 1)) / size

    def facts(self, decision: Decision) -> dict[str, Value]:
        if decision.name == PUNISH.name:
            most = float(self.points)
            return {"mean_payoff": most / 2, "lowest_payoff": -most, "highest_payoff": 0.0}
        if self.stage(decision).rewires or (self.n is not None and decision.name != "contribute"):
            return super().facts(decision)
        # Bounds that hold in groups of any size, so that rules behave alike at any degree.
        if decision.name == CONTRIBUTE.name:
            tokens = decision.options - 1
            return {
                "mean_payoff": tokens * (1 + self.r) / 2,
                "lowest_payoff": -self.punishment * self.points * (self.group_size - 1),
                "highest_payoff": tokens * (1 + self.r),
            }
        gain, cost = self.r * self.c, self.c
        return {
            "mean_payoff": (abs(gain - cost) + gain + cost) / 4,
            "lowest_payoff": -cost,
            "highest_payoff": gain,
        }

    def lacks(self, decision: Decision) -> set[str]:
        # Foregone payoffs take the points received as given.
        given = {"foregone"} if decision == self.decisions[0] else {"deviation"}
        return super().lacks(decision) - given

    def payoff_fields(self) -> set[str]:
        return super().payoff_fields() - {"endowment"}

    def situation_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        fields = super().situation_fields(play)
        if self._punishes and play.decision == self.decisions[0]:
            most = play.per_row(self.punishment) * self.points
            fields["lowest_payoff"] = lambda: -most * play.coplayers
        if play.decision.name == PUNISH.name:
            fields["deviation"] = lambda: play.moves.their_contribute - play.moves.my_contribute
        return fields

    def outcome_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        if play.decision != self.decisions[0]:
            return super().outcome_fields(play)
        game = self.with_values(r=play.per_row(self.r), c=play.per_row(self.c))

        def over_my_groups(hosted: Value) -> Value:
            size = play.coplayers + 1
            return (hosted + (size - 1) * play.per_row(play.of_peers(hosted))) / size

        def payoff() -> Value:
            hosted = game.pot_share(play.own, play.outcome.others, play.coplayers + 1)
            earned = over_my_groups(hosted) - game.c * play.own
            if self._punishes:
                earned -= play.per_row(self.punishment) * play.outcome.received
            return earned + play.per_row(self.endowment) if "endowment" in self.given else earned

        def foregone() -> Value:
            own_return = over_my_groups(game.pot_share(1.0, 0.0, play.coplayers + 1)) - game.c
            amounts = np.minimum(entries(play.decision.options), play.largest)
            return play.outcome.payoff + (amounts - play.own) * own_return

        fields = {"payoff": payoff, "foregone": foregone}
        if self._punishes:
            fields["received"] = lambda: play.reduce(np.add, play.moves.their_punish)
        return super().outcome_fields(play) | fields

    def statistics(self, play: Play) -> dict[str, Callable[[], Value]]:
        if play.decision.name == CONTRIBUTE.name:
            return {"contribution": lambda: play.own}
        if play.decision.name != PUNISH.name:
            return super().statistics(play)

        def antisocial() -> Value:
            deviation = play.situation.deviation
            return np.where(np.isnan(deviation), np.nan, play.own * at_most(0.0, deviation))

        return {"punishment": lambda: play.own, "antisocial": antisocial}
