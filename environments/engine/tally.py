"""Statistics of a run, gathered round by round without keeping a log."""

import operator
from typing import Any

import numpy as np
import pandas as pd

from ...agents.casting import Floats, Indices
from ...agents.errors import check_whole
from .engine import Engine
from .play import Round, Ties


class GroupSums:
    """Sums values into cells, one for each group of each replicate."""

    def __init__(self, cells: Indices, shape: tuple[int, int]) -> None:
        self.shape = shape
        # Neighbouring rows mostly share a cell, and adding up such runs first is much faster.
        runs = np.flatnonzero(np.diff(cells, prepend=-1))
        self._runs = runs if 0 < 8 * len(runs) < len(cells) else None
        self._cells = cells if self._runs is None else cells[runs]
        self.counts = self.sums(np.ones(len(cells)))

    def sums(self, values: Floats) -> Floats:
        if self._runs is not None:
            values = np.add.reduceat(values, self._runs)
        return np.bincount(self._cells, values, self.shape[0] * self.shape[1]).reshape(self.shape)


class Tally:
    """Means per replicate and group of players, each round and over the `last` rounds.

    A decision's statistics average its moves. `payoff` averages the players who played, and
    `gini` compares their mean payoffs. `share` is a group's share, given where that can change.
    """

    def __init__(self, engine: Engine, last: int | None = None) -> None:
        if last is not None:
            check_whole("last", last, 1)
        self.engine = engine
        self._to_go = engine.lengths.sum(axis=1)
        self._last = last or int(self._to_go.max())
        self._clock: list[tuple[int, int]] = []
        self._counted: list[Any] = []
        # Per statistic and round: sums and counts, each replicates × groups.
        self._sums: dict[str, list[tuple[Floats, Floats]]] = {}
        self._laid_out: tuple[Any, ...] = ()
        # For `gini`: each player's earnings and rounds. Earnings wait by row while rows stay put.
        self._earned = np.zeros(engine.size * engine.replicates)
        self._played = np.zeros(len(self._earned))
        self._waiting: list[tuple[Ties, Floats]] = []
        self._rounds_waiting = np.zeros(engine.replicates)

    def add(self, played: Round) -> None:
        engine = self.engine
        counted = engine.playing & (self._to_go <= self._last)
        self._to_go = self._to_go - engine.playing
        self._clock.append((played.match, played.round))
        self._counted.append(counted)
        self._locate(played)
        sums, payoffs = {}, np.zeros_like(self._members)
        for play, cells, (ties, waiting) in zip(
            played.plays.values(), self._cells, self._waiting, strict=True
        ):
            for name, values in play.game.statistics(play).items():
                sums[name] = cells.sums(values()), cells.counts
            weighted = play.outcome.payoff * ties.row_weight
            payoffs += cells.sums(weighted)
            if counted.any():
                waiting += (
                    weighted if counted.all() else weighted * counted[ties.player // engine.size]
                )
        self._rounds_waiting += counted
        sums["payoff"] = payoffs, self._players_active
        if engine.design.regroups:
            members = self._members * engine.playing[:, None]
            sums["share"] = members, members.sum(axis=1, keepdims=True)
        for name, pair in sums.items():
            self._sums.setdefault(name, []).append(pair)

    def _locate(self, played: Round) -> None:
        current = (played.group, *(play.ties for play in played.plays.values()))
        if self._laid_out and all(map(operator.is_, current, self._laid_out)):
            return
        self._settle_earnings()
        engine, self._laid_out = self.engine, current
        shape = engine.replicates, len(engine.roster.group_names)
        cell = np.repeat(np.arange(shape[0]) * shape[1], engine.size) + played.group
        self._cells = [GroupSums(cell[play.ties.player], shape) for play in played.plays.values()]
        self._waiting = [(play.ties, np.zeros(len(play.own))) for play in played.plays.values()]
        players = GroupSums(cell, shape)
        self._active = played.active.astype(float)
        self._members, self._players_active = players.counts, players.sums(self._active)

    def _settle_earnings(self) -> None:
        if self._rounds_waiting.any():
            self._played += self._active * np.repeat(self._rounds_waiting, self.engine.size)
            self._rounds_waiting[:] = 0
            for ties, waiting in self._waiting:
                self._earned += np.bincount(ties.player, waiting, ties.players)
                waiting[:] = 0

    def _stacked(self, statistic: str) -> Floats:
        """(sums, counts) × rounds × replicates × (the groups, then all)."""
        groups = len(self.engine.roster.group_names)
        values = np.zeros((2, len(self._clock), self.engine.replicates, groups + 1))
        for step, (sums, counts) in enumerate(self._sums[statistic]):
            values[0, step, :, : sums.shape[1]] = sums
            values[1, step, :, : groups if statistic == "share" else sums.shape[1]] = counts
        if statistic != "share":
            values[..., -1] = values.sum(axis=-1)
        return values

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

    @np.errstate(invalid="ignore")
    def rounds(self) -> pd.DataFrame:
        """`replicate` (from 0), `match`, `round`, `players`, `statistic` and `value`."""
        means = {name: np.divide(*self._stacked(name)) for name in self._sums}
        steps, replicates = range(len(self._clock)), range(self.engine.replicates)
        table = self._table(means, step=steps, replicate=replicates)
        clock = np.array(self._clock)[table.pop("step")]
        table.insert(1, "match", clock[:, 0])
        table.insert(2, "round", clock[:, 1])
        return table

    @np.errstate(invalid="ignore")
    def totals(self) -> pd.DataFrame:
        """`replicate` (from 0), `players`, `statistic` and `value`, over the last rounds."""
        self._settle_earnings()
        counted = np.array(self._counted)[..., None]
        means = {
            name: np.divide(*(self._stacked(name) * counted).sum(axis=1)) for name in self._sums
        }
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
