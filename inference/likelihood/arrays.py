"""The arrays on which NumPy runs a rule along a log."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...agents.assignment import Indices
from ...agents.ops import Value
from ...agents.rule import State


@dataclass(frozen=True)
class Cells:
    """A parameter's distinct values, on the last axis after any draws, and each row's cell."""

    values: Value
    index: Indices

    def at(self, rows: Indices) -> Value:
        """Its values at these rows, as rules take them."""
        values = self.values
        if values.shape[-1] > 1:
            values = values.take(self.index[rows], axis=-1)
        return values[:, None, :] if values.ndim == 2 else values


def values_at(cells: Mapping[str, Cells], rows: Indices) -> dict[str, Value]:
    return {name: parameter.at(rows) for name, parameter in cells.items()}


class Lanes:
    """Rows that share a state, side by side. `grid` is steps × lanes, the longest lane first.

    A lane that has ended repeats its last row. Lanes of one `leader` belong to one person, are
    equally long, and share their personal fields.
    """

    def __init__(self, lane: Indices, step: Indices, leader: Indices | None = None) -> None:
        lengths = np.bincount(lane)
        place = np.argsort(np.argsort(-lengths, kind="stable"))
        self.lane, self.step = place[lane], step
        grid = np.zeros((lengths.max(), len(lengths)), dtype=np.intp)
        grid[self.step, self.lane] = np.arange(len(lane))
        self.leader = None if leader is None else place[leader[grid[0]]]
        ends = np.sort(lengths)[::-1] - 1
        self.grid = np.take_along_axis(grid, np.minimum(np.arange(len(grid))[:, None], ends), 0)
        self.running = np.bincount(self.step)

    def only(self, rows: Indices) -> "Lanes":
        """The lanes that these rows need. `lane` then holds for those alone."""
        leader = np.arange(self.grid.shape[1]) if self.leader is None else self.leader
        kept = np.bincount(leader[self.lane[rows]], minlength=len(leader))[leader] > 0
        if kept.all() or not kept.any():
            return self
        some, place = copy.copy(self), np.cumsum(kept) - 1
        running = place[self.running - 1] + 1
        some.running, some.lane = running[running > 0], place[self.lane]
        some.step = np.minimum(self.step, len(some.running) - 1)
        some.grid = self.grid[: len(some.running), kept]
        some.leader = None if self.leader is None else place[leader[kept]]
        return some

    def run(
        self,
        advance: Callable[[State, Indices], State],
        state: State,
        rows: Indices,
        personal: Collection[str],
    ) -> State:
        """The state that each of these rows meets, given each lane's first."""
        history = [state]
        for before, running in zip(self.grid, self.running[1:], strict=False):
            state = type(state)(*(each[..., :running] if np.ndim(each) else each for each in state))
            state = advance(state, before[:running])
            if self.leader is not None:
                first, person = np.unique(self.leader[:running], return_inverse=True)
                sums = {name: np.add.reduceat(getattr(state, name), first, -1) for name in personal}
                state = state._replace(**{name: sums[name][..., person] for name in personal})
            history.append(state)
        slots = ((np.cumsum(self.running) - self.running)[self.step] + self.lane)[rows]

        def joined(steps: tuple[Value, ...]) -> Value:
            lead = np.broadcast_shapes(*(np.shape(step)[:-1] for step in steps))
            widths = zip(steps, self.running, strict=True)
            parts = [np.broadcast_to(step, (*lead, int(width))) for step, width in widths]
            return np.concatenate(parts, axis=-1).take(slots, axis=-1)

        return type(state)(*map(joined, zip(*history, strict=True)))


def sum_by(values: Value, index: Indices, length: int) -> Value:
    """`np.bincount` along the last axis."""
    ones = np.ones(len(index)), (index, np.arange(len(index)))
    return (sparse.csr_array(ones, shape=(length, len(index))) @ values.T).T


def distinct(*columns: Any) -> tuple[Indices, Indices]:
    """The first row of each combination of values, and each row's combination."""
    table = pd.DataFrame(dict(enumerate(columns)))
    codes = table.groupby(list(table), sort=False, dropna=False).ngroup().to_numpy()
    return np.unique(codes, return_index=True)[1], codes
