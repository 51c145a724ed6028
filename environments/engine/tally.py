"""Statistics of a run, gathered round by round without keeping a log."""

import operator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...runtime.errors import InputError, check_whole
from ..games.play import Round, Ties
from .engine import Engine


class GroupSums:
    """Sums values into cells, one for each group of each replicate."""

    def __init__(self, cells: Indices, shape: tuple[int, int]) -> None:
        self.shape = shape
        # Neighbouring rows mostly share a cell, and adding up such runs first is much faster.
        runs = np.append(0, np.flatnonzero(cells[1:] != cells[:-1]) + 1)
        self._runs = runs if 8 * len(runs) < len(cells) else None
        self._cells = cells if self._runs is None else cells[runs]
        lengths = np.ones(len(cells)) if self._runs is None else np.diff(runs, append=len(cells))
        self.counts = self._into_cells(lengths)

    def sums(self, values: Floats) -> Floats:
        return self._into_cells(
            values if self._runs is None else np.add.reduceat(values, self._runs)
        )

    def _into_cells(self, values: Any) -> Floats:
        return np.bincount(self._cells, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def of_known(self, values: Floats) -> tuple[Floats, Floats]:
        """Sums and counts, without the values that are NaN, such as a share of nothing."""
        if not np.isnan(sums := self.sums(values)).any():
            return sums, self.counts
        return self.sums(np.nan_to_num(values)), self.sums(1.0 - np.isnan(values))


class Stretch(NamedTuple):
    """Rounds of one match that all replicates played in one go, up to the engine's last."""

    # For how many rounds each record holds.
    lengths: Indices
    # Per statistic: sums and counts, each records × replicates × groups, or one for all records.
    sums: dict[str, tuple[Floats, Floats]]
    # Per player, over all these rounds: the payoff, the moves that said yes, and all moves.
    earned: Floats
    yes: Floats
    moves: Floats


class Tally:
    """Means per replicate and group of players, each round and over the `last` rounds.

    A decision's statistics average its moves. `payoff` averages the players who played, and
    `gini` compares their mean payoffs. Where groups can change, `share` is a group's share. Where
    links can, or with `links`, `degree` is a player's links, and `isolated` the share of players
    who have none.
    """

    def __init__(self, engine: Engine, last: int | None = None, links: bool = False) -> None:
        if last is not None:
            check_whole("last", last, 1)
        self.engine, self.links = engine, links or engine.design.rewires
        self._own = {"payoff", "gini"} | ({"degree", "isolated"} if self.links else set())
        self._own |= {"share"} if engine.design.regroups else set()
        self._to_go = engine.lengths.sum(axis=1)
        self._last = last or int(self._to_go.max())
        # Per record: its match, its first round, and for how many rounds it holds.
        self._clock: list[Any] = []
        self._counted: list[Any] = []
        # Per statistic, and per round or stretch: sums and counts, as in a `Stretch`.
        self._sums: dict[str, list[tuple[Floats, Floats]]] = {}
        self._laid_out: tuple[Any, ...] = ()
        self._grouped: tuple[Any, int] = None, 0
        # For `gini`: each player's earnings and rounds. Earnings wait by row while rows stay put.
        self._earned = np.zeros(engine.size * engine.replicates)
        self._played = np.zeros(len(self._earned))
        self._waiting: list[tuple[Ties, Floats]] = []
        self._rounds_waiting = np.zeros(engine.replicates)

    def add(self, played: Round) -> None:
        engine = self.engine
        counted = engine.playing & (self._to_go <= self._last)
        self._to_go = self._to_go - engine.playing
        self._clock.append([(played.match, played.round, 1)])
        self._counted.append(counted)
        self._locate(played)
        sums, payoffs = {}, np.zeros(self._members.shape)
        for play, cells, (ties, waiting) in zip(
            played.plays.values(), self._cells, self._waiting, strict=True
        ):
            for name, values in play.game.statistics(play).items():
                if name in self._own:
                    raise InputError(
                        f"The game reports '{name}', and this run has a statistic of that name "
                        "already. Rename the decision, or its statistic in `Game.statistics`."
                    )
                sums[name] = cells.of_known(values())
            weighted = play.outcome.payoff * play.row_weight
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
        if self.links:
            present = self._members * engine.playing[:, None]
            sums |= {"degree": (self._degrees, present)}
            sums |= {"isolated": (present - self._players_active, present)}
        for name, pair in sums.items():
            self._sums.setdefault(name, []).append(pair)

    def rounds_alike(self) -> int:
        """How many of the coming rounds all count, or all do not, in each replicate."""
        before = self._to_go - self._last
        return int(np.where(before > 0, before, self._to_go).min())

    def extend(self, stretch: Stretch) -> None:
        engine, rounds = self.engine, stretch.lengths.sum()
        counted = self._to_go <= self._last
        self._to_go = self._to_go - rounds
        first = engine.round - rounds + 1 + np.cumsum(stretch.lengths) - stretch.lengths
        self._clock.append(np.column_stack([0 * first + engine.match, first, stretch.lengths]))
        self._counted.append(counted)
        players = np.repeat(counted, engine.size)
        self._earned += stretch.earned * players
        self._played += rounds * (stretch.moves > 0) * players
        for name, pair in stretch.sums.items():
            self._sums[name].append(pair)

    def _locate(self, played: Round) -> None:
        current = (played.group, *(play.ties for play in played.plays.values()))
        if self._laid_out and all(map(operator.is_, current, self._laid_out)):
            return
        self._settle_earnings()
        engine, self._laid_out = self.engine, current
        if self._grouped[0] is not played.group or self._grouped[1] != engine.roster.version:
            self._grouped = played.group, engine.roster.version
            self._cell, shape = cells_of(engine, played.group)
            self._players = GroupSums(self._cell, shape)
            self._members = self._players.sums(engine.roster.present.astype(float))
        players, plays = self._players, played.plays.values()
        self._cells = [GroupSums(self._cell[play.ties.player], players.shape) for play in plays]
        self._waiting = [(play.ties, np.zeros(len(play.own))) for play in plays]
        self._active = played.active.astype(float)
        self._players_active = players.sums(self._active)
        if self.links:
            self._degrees = players.sums(degrees(played).astype(float))

    def _settle_earnings(self) -> None:
        if self._rounds_waiting.any():
            self._played += self._active * np.repeat(self._rounds_waiting, self.engine.size)
            self._rounds_waiting[:] = 0
            for ties, waiting in self._waiting:
                self._earned += np.bincount(ties.player, waiting, ties.players)
                waiting[:] = 0

    def _stacked(self, statistic: str, summed: bool = False) -> Floats:
        """(sums, counts) × records × replicates × (the groups, then all).

        If `summed`, a whole stretch is one record.
        """
        groups = len(self.engine.roster.group_names)
        of_groups = statistic == "share" and statistic in self._own
        records = len(self._clock) if summed else sum(map(len, self._clock))
        values, at = np.zeros((2, records, self.engine.replicates, groups + 1)), 0
        for clock, (sums, counts) in zip(self._clock, self._sums[statistic], strict=True):
            if summed and sums.ndim == 3:
                lengths = clock[:, 2].astype(float)
                sums, counts = (
                    np.einsum("t,trg->rg", lengths, total)
                    if total.ndim == 3
                    else total * lengths.sum()
                    for total in (sums, counts)
                )
            span = slice(at, at := at + (1 if summed else len(clock)))
            values[0, span, :, : sums.shape[-1]] = sums
            values[1, span, :, : groups if of_groups else sums.shape[-1]] = counts
        for group in range(0 if of_groups else groups):
            values[..., -1] += values[..., group]
        return values

    def _table(self, means: dict[str, Floats], *axes: str, **more: Floats) -> pd.DataFrame:
        """A row for each value that is not NaN. `more` has further columns, by statistic."""
        names = [*self.engine.roster.group_names, "all"]
        values = np.stack(list(means.values()))
        # A lone group that is called `all` needs no second row.
        values[..., : int(names[0] == "all")] = np.nan
        statistic, *places, group = kept = np.nonzero(~np.isnan(values))
        columns: dict[str, Any] = dict(zip(axes, places, strict=True))
        if "step" in columns:
            clock = np.concatenate(self._clock)
            first = np.repeat(clock[:, 1] - np.cumsum(clock[:, 2]) + clock[:, 2], clock[:, 2])
            step = columns.pop("step")
            columns |= {"match": np.repeat(clock[:, 0], clock[:, 2])[step]}
            columns |= {"round": first[step] + step}
        columns["players"] = pd.array(names, dtype="str").take(group)
        columns["statistic"] = pd.array(list(means), dtype="str").take(statistic)
        columns |= {name: value[kept] for name, value in ({"value": values} | more).items()}
        return pd.DataFrame(columns, copy=False)

    @np.errstate(invalid="ignore")
    def _round_means(self) -> dict[str, Floats]:
        lengths = np.concatenate(self._clock)[:, 2]
        return {
            name: np.repeat(np.divide(*self._stacked(name)), lengths, axis=0) for name in self._sums
        }

    def rounds(self) -> pd.DataFrame:
        """`replicate` (from 0), `match`, `round`, `players`, `statistic` and `value`."""
        return self._table(self._round_means(), "step", "replicate")

    def round_sums(self) -> pd.DataFrame:
        """`rounds`, summed over the replicates: `value`, its `squares`, and how many have one."""
        means = self._round_means()
        values = np.stack(list(means.values()))
        counts = (~np.isnan(values)).sum(axis=2)
        sums = np.where(counts > 0, np.nansum(values, axis=2), np.nan)
        more = {"squares": np.nansum(values**2, axis=2), "replicates": counts}
        return self._table(dict(zip(means, sums, strict=True)), "step", **more)

    def absences(self) -> pd.DataFrame:
        """Per group, over all replicates: its `size`, those `absent` from all of the last rounds,
        and the sum of the shares of those rounds that each `missed`."""
        self._settle_earnings()
        engine, roster = self.engine, self.engine.roster
        rounds = np.minimum(engine.lengths.sum(axis=1), self._last).repeat(engine.size)
        counts = {"size": None, "absent": self._played == 0, "missed": 1 - self._played / rounds}
        groups = len(roster.group_names)
        sums = {name: np.bincount(roster.group, count, groups) for name, count in counts.items()}
        return pd.DataFrame({"players": roster.group_names} | sums)

    @np.errstate(invalid="ignore")
    def totals(self) -> pd.DataFrame:
        """`replicate` (from 0), `players`, `statistic` and `value`, over the last rounds.

        Where matches end at random, `weight` is the number of rounds that a mean is over.
        """
        self._settle_earnings()
        counted = np.array(self._counted)[..., None]
        means = {
            name: np.divide(*(self._stacked(name, summed=True) * counted).sum(axis=1))
            for name in self._sums
        }
        payoffs = (self._earned / self._played).reshape(-1, self.engine.size)
        group = self.engine.roster.group.reshape(payoffs.shape)
        members = [group == number for number in range(len(self.engine.roster.group_names))]
        means["gini"] = np.column_stack(
            [gini(np.where(member, payoffs, np.nan)) for member in (*members, True)]
        )
        table = self._table(means, "replicate")
        if self.engine.design.continuation:
            rounds = np.minimum(self.engine.lengths.sum(axis=1), self._last)
            table["weight"] = np.where(table.statistic == "gini", 1, rounds[table.replicate])
        return table


def cells_of(engine: Engine, group: Indices) -> tuple[Indices, tuple[int, int]]:
    """Each player's place in a table of replicates × groups, and its shape."""
    shape = engine.replicates, len(engine.roster.group_names)
    return np.repeat(np.arange(shape[0]) * shape[1], engine.size) + group, shape


def degrees(played: Round) -> Any:
    """On how many links each player played."""
    every = [play.ties for play in played.plays.values() if not play.stage.rewires]
    return np.max([np.bincount(ties.link_player, minlength=ties.players) for ties in every], axis=0)


def gini(values: Floats) -> Floats:
    """The Gini coefficient of each row, leaving NaN out. It is NaN if any value is negative."""
    ordered = np.sort(values, axis=-1)
    count = np.isfinite(ordered).sum(axis=-1, keepdims=True)
    ranks = np.arange(1, ordered.shape[-1] + 1)
    spread = np.nansum((2 * ranks - count - 1) * ordered, axis=-1)
    total = count[..., 0] * np.nansum(ordered, axis=-1)
    return np.where(ordered[..., 0] >= 0, spread / np.where(total > 0, total, 1), np.nan)
