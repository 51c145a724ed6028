"""Punishment and reward: the points that players give each other after contributing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...agents.decisions import PUNISH, REWARD, Decision
from ...agents.ops import Value
from .play import Play


class Sanction(NamedTuple):
    """A kind of points, with the names of its settings and of its fields."""

    decision: Decision
    # The settings: tokens per point, for its target and for its giver.
    effect: str
    cost: str
    # The setting that says whether its target sees who gave it.
    shown: str
    # The outcome fields of a contribution: what I got from all co-players together.
    points: str
    tokens: str
    sign: float

    def situation_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        ties, moves = play.ties, play.moves

        def norm() -> Value:
            theirs = np.bincount(ties.player, moves.their_contribute, ties.players)[ties.player]
            rest = moves.my_contribute + theirs - moves.their_contribute
            return rest / (play.situation.group_size - 1)

        return {
            "deviation": lambda: moves.their_contribute - moves.my_contribute,
            "group_size": lambda: ties.rows_per_player[ties.player] + 1.0,
            "norm": norm,
            "most_points": lambda: (
                np.sign(play.situation[self.effect]) * (play.decision.options - 1)
            ),
        }

    def points_received(self, play: Play) -> Value:
        points, effect = self._counted(play), play.situation[self.effect]
        if self.tokens in play.recorded:
            points = _or(points, play.recorded[self.tokens] / np.where(effect > 0, effect, 1.0))
        return self._where_offered(play, points)

    def tokens_received(self, play: Play) -> Value:
        tokens = self._counted(play) * play.situation[self.effect]
        return self._where_offered(play, _or(tokens, play.recorded.get(self.tokens)))

    def tokens_spent(self, play: Play) -> Value:
        points = play.reduce(np.add, play.moves[f"my_{self.decision}"])
        return np.where(play.situation[self.effect] == 0, 0.0, points * play.situation[self.cost])

    def _counted(self, play: Play) -> Value:
        points = play.reduce(np.add, play.moves[f"their_{self.decision}"])
        return _or(points, play.recorded.get(self.points))

    def _where_offered(self, play: Play, amounts: Value) -> Value:
        """0 where a column switches the sanction off, unless that is all that would be known."""
        off = play.situation[self.effect] == 0
        if np.ndim(off) == 0:
            return amounts
        if not off.all() and np.isnan(amounts[~off]).all():
            return np.full(len(amounts), np.nan)
        return np.where(off, 0.0, amounts)


SANCTIONS = (
    Sanction(PUNISH, "punishment", "punishment_cost", "punisher_shown", "received", "lost", -1.0),
    Sanction(REWARD, "reward", "reward_cost", "rewarder_shown", "rewarded", "gained", 1.0),
)


def sanction_of(decision: Decision | str) -> Sanction | None:
    return next((each for each in SANCTIONS if each.decision.name == str(decision)), None)


def outcome_fields(play: Play, offered: Sequence[Sanction]) -> dict[str, Callable[[], Value]]:
    """What points did to each contributor. A log's totals stand in for rows that it lacks."""

    def nothing() -> Value:
        return np.zeros(len(play.own))

    def spent() -> Value:
        tokens = sum((each.tokens_spent(play) for each in offered), nothing())
        return _or(tokens, play.recorded.get("spent"))

    fields: dict[str, Callable[[], Value]] = {each.tokens: nothing for each in SANCTIONS}
    for each in offered:
        fields[each.points] = partial(each.points_received, play)
        fields[each.tokens] = partial(each.tokens_received, play)
    return fields | {"spent": spent}


def _or(values: Value, recorded: Value | None) -> Value:
    return values if recorded is None else np.where(np.isnan(values), recorded, values)
