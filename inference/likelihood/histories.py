"""Which state each row of a log reads, and where each of its fields starts afresh."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.rule import Rule
from ...environments.logs.replay import Replay
from .arrays import Lanes, distinct
from .preparing import PERSON

# Short histories share a lane once a lane for each would be this many times the rows.
MAX_PADDING = 4


class Visits(NamedTuple):
    """Rows laid out in lanes. While a partner is away, their lane idles on another's row."""

    lanes: Lanes
    # Each visit's row, and whether it is that row's own visit. Then each row's own visit.
    row: Indices
    own: Any
    of_row: Indices


class Histories:
    """A *sequence* is the rows that share the fields that are not personal, in time order.

    A *turn* is a person's rows of one round. They read the same personal fields.
    """

    def __init__(self, replay: Replay, rule: Rule) -> None:
        self._log, self._rule = replay.log, rule
        self.personal = rule.personal
        self.sequence = replay.sequences(rule)
        self._match = replay.matches(rule)
        self._later: dict[str, Any] | None = None

    def fresh(self, field: str) -> Any:
        """The rows at which a field takes its starting value."""
        kept = self._rule.keeps(field)
        if field not in self.personal:
            return self._opens if kept else self._opens_match
        within = self.person if kept else distinct(self.person, self._match)[1]
        return self.turn == self.turn[np.unique(within, return_index=True)[1]][within]

    def later_starts(self, fields: tuple[str, ...]) -> dict[str, Any]:
        """For each field that starts afresh partway along a lane, the visits at which it does."""
        if self._later is None:
            lanes, row, own, _ = self.visits
            self._later = {}
            for field in fields:
                starts = self.fresh(field)[row] & (own | (field in self.personal))
                if starts[lanes.step > 0].any():
                    self._later[field] = starts
        return self._later

    @property
    def restarts_itself(self) -> bool:
        return type(self._rule).restart is not Rule.restart

    @cached_property
    def restarts(self) -> Any:
        """The rows at which a sequence goes on into a new match."""
        return self._opens_match & ~self._opens

    @property
    def last(self) -> Any:
        """The rows after which nothing reads the state."""
        history = pd.Series(self.person if self.personal else self.sequence)
        return ~history.duplicated("last").to_numpy()

    @cached_property
    def person(self) -> Indices:
        return distinct(*(self._log[name] for name in PERSON))[1]

    @cached_property
    def turn(self) -> Indices:
        when = self.person, self._log["match"].to_numpy(), self._log["round"].to_numpy()
        # One memory for several partners meets them one after another.
        return distinct(*when, _counted(distinct(self.sequence, *when)[1]))[1]

    @cached_property
    def seat(self) -> Indices:
        """A small number for each sequence, unlike that of the person's others at the time."""
        if not self.personal:
            return np.zeros(len(self.sequence), dtype=np.intp)
        within = self.person if self.restarts.any() else distinct(self.person, self._match)[1]
        return _counted(within[self._opens])[distinct(self.sequence)[1]]

    def weights(self, learns: Any) -> Floats:
        """Each row's weight in the personal fields that its turn leaves."""
        counted = learns | (np.bincount(self.turn, learns) == 0)[self.turn]
        return counted / np.bincount(self.turn, counted)[self.turn]

    @cached_property
    def visits(self) -> Visits:
        rows = np.arange(len(self.sequence))
        if not self.seat.any():
            lanes = _packed(self.person if self.personal else self.sequence)
            return Visits(lanes, rows, np.ones(len(rows), dtype=bool), rows)
        first = np.unique(self.turn, return_index=True)[1]
        seats = pd.Series(self.seat).groupby(self.person).max().to_numpy() + 1
        widths = seats[self.person[first]]
        row = np.repeat(first, widths)
        of_row = (np.cumsum(widths) - widths)[self.turn] + self.seat
        leader = (np.cumsum(seats) - seats)[self.person[row]]
        lanes = Lanes(leader + _counted(row), _counted(self.person[first])[self.turn[row]], leader)
        row[of_row] = rows
        return Visits(lanes, row, np.isin(np.arange(len(row)), of_row), of_row)

    @cached_property
    def _opens(self) -> Any:
        return _counted(self.sequence) == 0

    @cached_property
    def _opens_match(self) -> Any:
        return _counted(distinct(self.sequence, self._match)[1]) == 0


def _counted(groups: Indices) -> Indices:
    """How many earlier entries are in the same group."""
    return pd.Series(groups).groupby(groups).cumcount().to_numpy()


def _packed(history: Indices) -> Lanes:
    """A lane for each history, unless a few long ones would make padding of most of the grid."""
    lengths, step = np.bincount(history), _counted(history)
    if lengths.max() * len(lengths) <= MAX_PADDING * len(history):
        return Lanes(history, step)
    begins = np.cumsum(lengths) - lengths
    _, first, lane = np.unique(begins // lengths.max(), return_index=True, return_inverse=True)
    return Lanes(lane[history], (begins - begins[first][lane])[history] + step)
