"""The few array steps of a likelihood that differ between NumPy and PyTensor, here in NumPy."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from ...agents.assignment import Indices
from ...agents.ops import Value
from ...agents.rule import State

# A rule's step: the state, the rows that it reads and its parameters there, to the next state.
type Advance = Callable[[State, Indices, Mapping[str, Value]], State]


@dataclass(frozen=True)
class Cells:
    """A parameter's distinct values, on the last axis after any draws, and each row's cell."""

    values: Value
    index: Indices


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


class Arrays:
    library: Any = np

    def data(self, array: Any) -> Value:
        """An array that comes from the log."""
        return array

    def lift(self, value: Value, rows: int) -> Value:
        """An expression into which a rule has worked arrays from that many rows of the log."""
        return value

    def take(self, values: Value, index: Indices) -> Value:
        return np.take(values, index, axis=-1)

    def at(self, cells: Cells, rows: Indices) -> Value:
        """A parameter at these rows, as rules take it."""
        values = cells.values
        if values.shape[-1] > 1:
            values = self.take(values, cells.index[rows])
        return values[:, None, :] if values.ndim == 2 else values

    def sum_by(self, values: Value, index: Indices, length: int) -> Value:
        ones = np.ones(len(index)), (index, np.arange(len(index)))
        return (sparse.csr_array(ones, shape=(length, len(index))) @ values.T).T

    def logsumexp(self, values: Value, axis: int) -> Value:
        return special.logsumexp(values, axis=axis, keepdims=True)

    def pool(self, values: Value, leader: Indices) -> Value:
        """The sum over each person's lanes, in every one of them."""
        first, person = np.unique(leader, return_inverse=True)
        return np.add.reduceat(values, first, axis=-1)[..., person]

    def recur(
        self,
        advance: Advance,
        state: State,
        lanes: Lanes,
        cells: Mapping[str, Cells],
        rows: Indices,
        personal: Collection[str] = (),
    ) -> State:
        """The state that each of these rows meets, given each lane's first."""
        history = [state]
        for before, running in zip(lanes.grid, lanes.running[1:], strict=False):
            now = before[:running]
            state = type(state)(
                *(field[..., :running] if np.ndim(field) else field for field in state)
            )
            state = advance(
                state, now, {name: self.at(value, now) for name, value in cells.items()}
            )
            if lanes.leader is not None:
                pooled = {
                    name: self.pool(getattr(state, name), lanes.leader[:running])
                    for name in personal
                }
                state = state._replace(**pooled)
            history.append(state)
        slots = ((np.cumsum(lanes.running) - lanes.running)[lanes.step] + lanes.lane)[rows]

        def joined(steps: tuple[Value, ...]) -> Value:
            lead = np.broadcast_shapes(*(np.shape(step)[:-1] for step in steps))
            widths = zip(steps, lanes.running, strict=True)
            parts = [np.broadcast_to(name, (*lead, int(width))) for name, width in widths]
            return self.take(np.concatenate(parts, axis=-1), slots)

        return type(state)(*map(joined, zip(*history, strict=True)))


NUMPY = Arrays()


def distinct(*columns: Any) -> tuple[Indices, Indices]:
    """The first row of each combination of values, and each row's combination."""
    table = pd.DataFrame(dict(enumerate(columns)))
    codes = table.groupby(list(table), sort=False, dropna=False).ngroup().to_numpy()
    return np.unique(codes, return_index=True)[1], codes
