"""Statistics of a run, gathered round by round without keeping a log."""

import operator
from typing import Any

import numpy as np
import pandas as pd

from ..agents.casting import Floats, Indices
from .engine import Engine
from .play import Round


class Tally:
    """Means per replicate and group of players, each round and over the `last` rounds.

    A decision's statistics average its moves. `payoff` averages the players who played, and
    `gini` compares their mean payoffs. `share` is a group's share, given where that changes.
    """

    def __init__(self, engine: Engine, last: int | None = None) -> None:
        self.engine = engine
        self._to_go = engine.lengths.sum(axis=1)
        self._last = last or int(self._to_go.max())
        # Per round: match, round, who was counted, and (sums, counts) by statistic.
        self._rounds: list[tuple[int, int, Any, dict[str, tuple[Floats, Floats]]]] = []
        self._earned = np.zeros(engine.size * engine.replicates)
        self._played = np.zeros(len(self._earned))
        self._first_group = engine.roster.group
        self._cells_for: tuple[Any, ...] = ()

    def add(self, played: Round) -> None:
        engine = self.engine
        counted = engine.playing & (self._to_go <= self._last)
        self._to_go = self._to_go - engine.playing
        self._locate(played)
        sums = {}
        for play, (cells, counts) in zip(played.plays.values(), self._row_cells, strict=True):
            for name, values in play.game.statistics(play).items():
                sums[name] = self._sum(cells, values()), counts
        sums["payoff"] = self._sum(self._cells, played.payoffs), self._active
        present = engine.playing[:, None]
        sums["share"] = (
            self._members * present,
            np.broadcast_to(engine.size * present, self._members.shape),
        )
        self._rounds.append((played.match, played.round, counted, sums))
        if counted.all():
            self._earned += played.payoffs
            self._played += self._is_active
        elif counted.any():
            weight = np.repeat(counted, engine.size)
            self._earned += played.payoffs * weight
            self._played += self._is_active * weight

    def _locate(self, played: Round) -> None:
        """Find each row's cell, which is a replicate's group, when rows or groups have changed."""
        current = (played.group, *(play.ties for play in played.plays.values()))
        if len(current) == len(self._cells_for) and all(
            map(operator.is_, current, self._cells_for)
        ):
            return
        engine, self._cells_for = self.engine, current
        self._groups = len(engine.roster.group_names)
        self._cells = (
            np.repeat(np.arange(engine.replicates) * self._groups, engine.size) + played.group
        )
        cells = [self._cells[play.ties.player] for play in played.plays.values()]
        self._row_cells = [(it, self._sum(it, None)) for it in cells]
        self._is_active = played.active
        self._active = self._sum(self._cells, played.active)
        self._members = self._sum(self._cells, None)

    def _sum(self, cells: Indices, values: Any) -> Floats:
        return np.bincount(cells, values, self.engine.replicates * self._groups).reshape(
            -1, self._groups
        )

    def _stacked(self) -> dict[str, Floats]:
        """Per statistic: (sums, counts) × rounds × replicates × (the groups, then all)."""
        names = self.engine.roster.group_names
        regrouped = not np.array_equal(self._first_group, self.engine.roster.group)
        stacked = {}
        for statistic in self._rounds[0][3]:
            values = np.zeros((2, len(self._rounds), self.engine.replicates, len(names) + 1))
            for step, (*_, sums) in enumerate(self._rounds):
                values[:, step, :, : sums[statistic][0].shape[1]] = sums[statistic]
            if statistic != "share":
                values[..., -1] = values.sum(axis=-1)
                stacked[statistic] = values
            elif regrouped or self.engine.design.regroups:
                values[1, ..., :-1] = values[1, ..., :1]
                stacked[statistic] = values
        return stacked

    def _table(self, means: dict[str, Floats], **axes: Any) -> pd.DataFrame:
        names = [*self.engine.roster.group_names, "all"]
        # A lone group that is called `all` needs no second row.
        shown = slice(1, None) if names[0] == "all" else slice(None)
        index = pd.MultiIndex.from_product(
            [list(means), *axes.values(), names[shown]], names=["statistic", *axes, "players"]
        )
        values = np.stack([it[..., shown] for it in means.values()]).ravel()
        table = pd.Series(values, index, name="value").dropna().reset_index()
        return table[[*axes, "players", "statistic", "value"]]

    def rounds(self) -> pd.DataFrame:
        """`replicate` (from 0), `match`, `round`, `players`, `statistic` and `value`."""
        with np.errstate(invalid="ignore"):
            means = {name: sums / counts for name, (sums, counts) in self._stacked().items()}
        steps, replicates = range(len(self._rounds)), range(self.engine.replicates)
        table = self._table(means, step=steps, replicate=replicates)
        clock = np.array([it[:2] for it in self._rounds])[table.pop("step")]
        table.insert(1, "match", clock[:, 0])
        table.insert(2, "round", clock[:, 1])
        return table

    def totals(self) -> pd.DataFrame:
        """`replicate` (from 0), `players`, `statistic` and `value`, over the last rounds."""
        counted = np.array([it[2] for it in self._rounds])[..., None]
        with np.errstate(invalid="ignore"):
            windows = {name: (it * counted).sum(axis=1) for name, it in self._stacked().items()}
            means = {name: sums / counts for name, (sums, counts) in windows.items()}
            payoffs = (self._earned / self._played).reshape(-1, self.engine.size)
        group = self.engine.roster.group.reshape(payoffs.shape)
        members = [group == number for number in range(len(self.engine.roster.group_names))]
        means["gini"] = np.column_stack(
            [gini(np.where(it, payoffs, np.nan)) for it in (*members, True)]
        )
        return self._table(means, replicate=range(self.engine.replicates))


def gini(values: Floats) -> Floats:
    """The Gini coefficient of each row, leaving NaN out. It is NaN if any value is negative."""
    ordered = np.sort(values, axis=-1)
    count = np.isfinite(ordered).sum(axis=-1, keepdims=True)
    ranks = np.arange(1, ordered.shape[-1] + 1)
    spread = np.nansum((2 * ranks - count - 1) * ordered, axis=-1)
    total = count[..., 0] * np.nansum(ordered, axis=-1)
    return np.where(ordered[..., 0] >= 0, spread / np.where(total > 0, total, 1), np.nan)
