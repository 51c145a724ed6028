"""A rule's likelihood as a compiled loop over each participant's rows."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.ops import Value, logistic, where
from ...agents.rule import State, with_lapse
from ...agents.tracing import Term, as_term
from ...runtime.errors import ResultWarning
from ...runtime.machine_code import compiled_module
from .arrays import NUMPY, Arrays, Cells, distinct
from .loop_source import LoopSource
from .scorer import Scorer


class Link(NamedTuple):
    """Where a parameter's linear predictor is found, and the range that it is mapped to."""

    key: int
    low: float
    high: float


class _Traced(Arrays):
    def at(self, cells: Cells, rows: Indices) -> Value:
        return cells.values


class Loop:
    """Each participant's log-likelihood of their rows in `scored`, at many points at once.

    `links` has the scorer's varied parameters, and the lapse if that varies. Each row has a
    `person` and a `cell`, within which all parameters are the same.
    """

    def __init__(
        self, scorer: Scorer, links: Mapping[str, Link], person: Indices, cell: Indices, scored: Any
    ) -> None:
        self._scorer = scorer
        self._values = {name: Term("parameter", content=n) for n, name in enumerate(links)}
        self._lapse = self._values.pop("lapse", scorer.rule.lapse)
        if scorer.fixed_state is None:
            rows, counts, seats = self._along_histories(person, scored)
        else:
            rows, counts, seats = self._row_by_row(person, cell, scored)
        table = self._source.table(len(rows))
        self.cost = table.size + 8 * len(rows) + self._source.work_size * len(rows) // 8
        self._seats = int(np.max(seats, initial=0)) + 1, self._source.seat_size
        self._data = (
            np.array([link.key for link in links.values()], dtype=np.int64),
            np.array([(link.low, link.high - link.low) for link in links.values()], float).reshape(
                -1, 2
            ),
            np.searchsorted(person[rows], np.arange(person.max() + 2)).astype(np.int64),
            np.column_stack([cell[rows], counts, seats]).astype(np.int32, order="C"),
            table,
            self._source.constants,
        )
        self.function = compiled_module(self._source.text).loop
        self._work_size = self._source.work_size
        del self._source

    def __call__(self, linear: Floats, people: Indices, out: Floats) -> None:
        """From points × keys × cells, fill in these people's part of points × participants."""
        scratch = np.zeros(self._work_size), np.zeros(self._seats)
        self.function(linear, people, out, *scratch, *self._data)

    def _row_by_row(self, person: Indices, cell: Indices, scored: Any) -> tuple[Indices, ...]:
        """No parameter reaches the state, so rows that must agree are scored once, and counted."""
        scorer, rows = self._scorer, np.flatnonzero(scored)
        if not self._values:
            columns = [scorer.likelihood({}, rows) + np.zeros(len(rows))]
        else:
            columns = [column[rows] for column in scorer.signature() or [np.arange(scorer.size)]]
        first, kind = distinct(person[rows], cell[rows], *columns)
        rows = rows[first]
        self._write(scorer.state({}, rows), rows, [], 0)
        return rows, np.bincount(kind), np.zeros(len(rows), dtype=np.intp)

    def _along_histories(self, person: Indices, scored: Any) -> tuple[Indices, ...]:
        scorer, histories = self._scorer, self._scorer.histories
        personal = histories.personal
        rows = np.lexsort([histories.turn if personal else histories.sequence, person])
        rows = rows[np.isin(person[rows], person[scored])]
        first = scorer.start(rows, self._values)
        lengths = {name: as_term(value).length for name, value in first._asdict().items()}
        # A personal field has a second place, in which the rows of a turn add up its next value.
        names = [*(length for length in lengths if length not in personal), *personal, *personal]
        places = np.cumsum([0, *(max(lengths[name], 1) for name in names)]).tolist()
        read = [Term("state", (), lengths[name], places[n]) for n, name in enumerate(names)]
        before = type(first)(**dict(zip(names[: len(lengths)], read, strict=False)))
        fresh = {name: histories.fresh(name)[rows] for name in lengths}
        state = scorer.arriving(before, rows, self._values, fresh)
        after = scorer.learned(state, rows, self._values, scorer.learns[rows])._asdict()
        sums = []
        for name, so_far in zip(personal, read[len(lengths) :], strict=True):
            closes = np.diff(histories.turn[rows], append=-1) != 0
            total = so_far + histories.weights(scorer.learns)[rows] * after[name]
            after[name] = where(closes, total, getattr(state, name))
            sums.append(where(closes, 0.0, total))
        written = [*(after[name] for name in names[: len(lengths)]), *sums]
        pairs = [(old, as_term(new)) for old, new in zip(read, written, strict=True)]
        self._write(state, rows, pairs, len(lengths) - len(personal) if personal else 0)
        return rows, scored[rows], histories.seat[rows]

    def _write(
        self, state: State, rows: Indices, after: list[tuple[Term, Term]], seated: int
    ) -> None:
        scorer = self._scorer
        cells = {name: Cells(value, rows) for name, value in self._values.items()}
        likely = scorer.observed(scorer.chances(state, cells, rows, _Traced()), rows)
        likely = as_term(with_lapse(as_term(likely), as_term(self._lapse), scorer.options(rows)))
        count = len(self._values) + isinstance(self._lapse, Term)
        self._source = LoopSource(likely, after, count, seated)


class PlainLoop:
    """A `Loop` in NumPy, many times slower, for a rule that goes beyond what can be traced."""

    def __init__(
        self, scorer: Scorer, links: Mapping[str, Link], person: Indices, cell: Indices, scored: Any
    ) -> None:
        self._scorer, self._links, self._cell = scorer, links, cell
        self._rows, self._person = np.flatnonzero(scored), person[scored]
        self.cost = 500 * scorer.size

    def __call__(self, linear: Floats, people: Indices, out: Floats) -> None:
        rule, rows = self._scorer.rule, self._rows
        cells = {
            name: Cells(low + (high - low) * logistic(linear[:, key]), self._cell)
            for name, (key, low, high) in self._links.items()
        }
        lapse = cells.pop("lapse").values[:, self._cell[rows]] if "lapse" in cells else rule.lapse
        likely = with_lapse(self._scorer.likelihood(cells, rows), lapse, rule.options)
        logs = np.log(np.fmax(likely, 1e-300))
        out[:, people] = NUMPY.sum_by(logs, self._person, out.shape[1])[..., people]


def loop_of(scorer: Scorer, *arguments: Any) -> Loop | PlainLoop:
    try:
        return Loop(scorer, *arguments)
    except (TypeError, AttributeError) as error:
        warnings.warn(
            f"{scorer.rule.label} cannot be compiled ({error}), so its fit is slow. Keep to "
            "arithmetic and `ops`.",
            ResultWarning,
            stacklevel=2,
        )
        return PlainLoop(scorer, *arguments)
