"""The public goods game: yes or no, or with an endowment, and then perhaps with sanctions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...agents.assignment import Indices
from ...agents.decisions import CONTRIBUTE, PUNISH, REWARD, Decision, Fields
from ...agents.ops import Value, at_most, entries
from ...agents.parameters import Column, Option, Real
from ...runtime.errors import InputError, unknown
from .base import Deal
from .dilemmas import CooperationGame
from .play import Play
from .sanctions import SANCTIONS, outcome_fields, sanction_of
from .stages import MAX_AMOUNT, Moves, Stage

FLAGS = ("all_or_nothing", "chat", "opt_out", "earnings_shown", "punisher_shown", "rewarder_shown")


class Endowment(Real):
    """One number, a column, or a list whose items go to the players in turn."""

    def parse(self, value: Any, owner: str) -> Any:
        items = value.split("|") if isinstance(value, str) else value
        if isinstance(items, list | tuple) and len(items) > 1:
            return tuple(self._whole(Real.parse(self, item, owner), 1) for item in items)
        parsed = super().parse(value, owner)
        return self._whole(parsed, 0) if isinstance(parsed, float) else parsed

    def _whole(self, tokens: Any, least: int) -> float:
        if not isinstance(tokens, float) or tokens % 1 or not least <= tokens <= MAX_AMOUNT:
            raise InputError(
                f"An endowment is {f'{tokens:g}' if isinstance(tokens, float) else tokens}. Give a "
                f"whole number of tokens from 1 to {MAX_AMOUNT:,}, in another unit if need be."
            )
        return tokens


class Flag(Real):
    """True or false, or a column of them. Rules read it as 1 or 0."""

    def parse(self, value: Any, owner: str) -> Any:
        if isinstance(value, Column) or str(value).startswith("@"):
            return super().parse(value, owner)
        if (flag := str(value).lower()) not in ("true", "1", "1.0", "false", "0", "0.0"):
            raise InputError(f"{self.name} of {owner} is {value}. Give true or false.")
        return float(flag in ("true", "1", "1.0"))


class PublicGoods(CooperationGame):
    """What players pay into a pot is multiplied by `r` and shared equally.

    Each pays `c` or nothing or, with an `endowment`, any number of its tokens. With `punishment` or
    `reward`, each then sees what the others gave, and may give them points. Every player hosts a
    group of their neighbours and themselves, and earns the mean over the groups that they are in.
    In fixed groups, those are all the same group.
    """

    n = Option(None, int | None, doc="group size; by default the structure's, or else 4")
    r = Real(1.5, low=0, doc="multiplication factor")
    c = Real(1.0, low=0, doc="contribution, where it is yes or no")
    endowment = Endowment(0.0, low=0, doc="tokens to keep or contribute each round; 0: yes or no")
    punishment = Real(0.0, low=0, doc="the target's loss per point; 0: nobody can punish")
    punishment_cost = Real(1.0, low=0, doc="what a point of punishment costs its giver")
    reward = Real(0.0, low=0, doc="the target's gain per point; 0: nobody can reward")
    reward_cost = Real(1.0, low=0, doc="what a point of reward costs its giver")
    points = Option(10, int, doc="the most points of a kind that one player can give another")
    all_or_nothing = Flag(0.0, low=0, high=1, doc="players give their whole endowment, or none")
    chat = Flag(0.0, low=0, high=1, doc="players can chat; it changes no payoff")
    opt_out = Flag(0.0, low=0, high=1, doc="tokens start in the pot; it changes no payoff")
    earnings_shown = Flag(0.0, low=0, high=1, doc="players see each other's earnings")
    punisher_shown = Flag(0.0, low=0, high=1, doc="players see who punished them")
    rewarder_shown = Flag(0.0, low=0, high=1, doc="players see who rewarded them")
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
        self._sanctions = tuple(each for each in SANCTIONS if getattr(self, each.effect) != 0)
        self._check_sanctions()
        if self.endowment == 0:
            names = (*(each.effect for each in SANCTIONS), *FLAGS)
            if idle := [name for name in names if getattr(self, name) != 0]:
                raise InputError(f"{idle[0]} needs an endowment. For yes or no, set endowment=1.")
            return
        if "c" in self.given:
            raise InputError("With an endowment, players choose what they pay. Drop c.")
        # For a column, the log will say.
        fixed = isinstance(self.endowment, float)
        self._set_stages(self.endowment if fixed else max(self._handed_out, default=MAX_AMOUNT))

    def _check_sanctions(self) -> None:
        named = [each for each in SANCTIONS if each.effect in self.given]
        if "points" in self.given and not named:
            raise InputError("points needs `punishment` or `reward`. Add one, or drop it.")
        if not 1 <= self.points <= MAX_AMOUNT:
            raise InputError(f"points is {self.points:,}. Give a number from 1 to {MAX_AMOUNT:,}.")
        for each in SANCTIONS:
            if each not in named and (idle := self.given.keys() & {each.cost, each.shown}):
                raise InputError(f"{min(idle)} needs `{each.effect}`. Add that, or drop it.")

    def _set_stages(self, most: float) -> None:
        absent = {each.points for each in SANCTIONS if each not in self._sanctions}
        ends_only = self.all_or_nothing != 0 and most > 1
        contribute = replace(
            CONTRIBUTE,
            options=int(most) + 1,
            outcome=tuple(name for name in CONTRIBUTE.outcome if name not in absent),
            limit="endowment" if ends_only or isinstance(self.endowment, Column) else None,
            ends_only="all_or_nothing" if ends_only else None,
        )
        stages = [Stage(contribute)]
        for each in SANCTIONS:
            decision = replace(each.decision, options=self.points + 1)
            if isinstance(getattr(self, each.effect), Column):
                # The column may switch the sanction off in some of a log's conditions.
                fields = (*decision.situation, "most_points")
                decision = replace(decision, situation=fields, limit="most_points")
            if each in self._sanctions:
                stages.append(Stage(decision, moves="per-link", sees=(contribute,), summed=True))
            elif each.effect in self.given:
                self.dormant = (*self.dormant, decision)
        self.stages = (*stages, *(stage for stage in self.stages if stage.rewires))

    def columns(self) -> dict[str, str]:
        return super().columns() | ({"endowment": "endowment"} if self._handed_out else {})

    def for_log(self, log: Any) -> Self:
        for name, column in self.columns().items():
            if name in FLAGS and column in log and not log[column].dropna().isin([0, 1]).all():
                raise InputError(f"The column `{column}` must hold 1 or 0. Correct the log.")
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
        if sanction := sanction_of(decision):
            return 0.0 - getattr(self, sanction.cost) * own
        return self.endowment + self.pot_share(own, other, self.group_size) - self.c * own

    def pot_share(self, own: Value, others: Value, size: Value) -> Value:
        return self.r * self.c * (own + others * (size - 1)) / size

    def facts(self, decision: Decision) -> dict[str, Value]:
        if sanction := sanction_of(decision):
            most = self.points * getattr(self, sanction.cost)
            return {"mean_payoff": most / 2, "lowest_payoff": -most, "highest_payoff": 0.0}
        if self.stage(decision).rewires or (self.n is not None and decision.name != "contribute"):
            return super().facts(decision)
        # Bounds that hold in groups of any size, so that rules behave alike at any degree.
        if decision.name == CONTRIBUTE.name:
            tokens, points = decision.options - 1, self.points * (self.group_size - 1)
            return {
                "mean_payoff": tokens * (1 + self.r) / 2,
                "lowest_payoff": -self.punishment * points,
                "highest_payoff": tokens * (1 + self.r) + self.reward * points,
            }
        gain, cost = self.r * self.c, self.c
        return {
            "mean_payoff": (abs(gain - cost) + gain + cost) / 4,
            "lowest_payoff": -cost,
            "highest_payoff": gain,
        }

    def lacks(self, decision: Decision) -> set[str]:
        # Foregone payoffs take the points received as given.
        given = {"foregone"} if decision == self.decisions[0] else set()
        given |= set(decision.situation) if sanction_of(decision) else set()
        return super().lacks(decision) - given

    def payoff_fields(self) -> set[str]:
        return super().payoff_fields() - {"endowment", *FLAGS}

    def situation_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        fields = super().situation_fields(play)
        if self._sanctions and play.decision == self.decisions[0]:
            tokens = play.decision.options - 1

            def most(effect: Value) -> Value:
                return play.per_row(effect) * self.points * play.coplayers

            fields["lowest_payoff"] = lambda: -most(self.punishment)
            fields["highest_payoff"] = lambda: (
                tokens * (1 + play.per_row(self.r)) + most(self.reward)
            )
        if sanction := sanction_of(play.decision):
            fields |= sanction.situation_fields(play)
        return fields

    def outcome_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        if play.decision != self.decisions[0]:
            return super().outcome_fields(play)

        def foregone() -> Value:
            own_return = self._from_pots(play, 1.0, 0.0) - play.per_row(self.c)
            amounts = np.minimum(entries(play.decision.options), play.largest)
            return play.outcome.payoff + (amounts - play.own) * own_return

        fields = {"payoff": lambda: self._earned(play), "foregone": foregone}
        if play.decision.name == CONTRIBUTE.name:
            fields |= outcome_fields(play, self._sanctions)
        return super().outcome_fields(play) | fields

    def _from_pots(self, play: Play, own: Value, others: Value) -> Value:
        """My share of the pot, as the mean over the groups that I am in."""
        game = self.with_values(r=play.per_row(self.r), c=play.per_row(self.c))
        hosted = game.pot_share(own, others, play.coplayers + 1)
        visited = play.per_row(play.of_peers(hosted))
        return (hosted + play.coplayers * visited) / (play.coplayers + 1)

    def _earned(self, play: Play) -> Value:
        """A round's earnings, but for the cost of the points that I give."""
        earned = self._from_pots(play, play.own, play.outcome.others)
        earned -= play.per_row(self.c) * play.own
        for each in self._sanctions:
            earned += each.sign * play.outcome[each.tokens]
        return earned + play.per_row(self.endowment) if "endowment" in self.given else earned

    def _efficiency(self, play: Play) -> Value:
        tokens = play.situation.endowment
        full = play.situation.r * tokens
        if np.ndim(tokens):
            full = self._from_pots(play, tokens, play.per_row(play.of_peers(tokens)))
        # A log's recorded payoffs may or may not hold the cost of points, and its r may be unknown.
        full = np.where(play.situation.r > 0, full, np.nan)
        return (self._earned(play) - play.outcome.spent) / full

    def statistics(self, play: Play) -> dict[str, Callable[[], Value]]:
        if play.decision.name == CONTRIBUTE.name:
            return {"contribution": lambda: play.own, "efficiency": lambda: self._efficiency(play)}
        if play.decision.name == REWARD.name:
            return {"reward": lambda: play.own}
        if play.decision.name != PUNISH.name:
            return super().statistics(play)

        def antisocial() -> Value:
            deviation = play.situation.deviation
            return np.where(np.isnan(deviation), np.nan, play.own * at_most(0.0, deviation))

        return {"punishment": lambda: play.own, "antisocial": antisocial}
