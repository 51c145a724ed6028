"""A rule's likelihood as a compiled loop over each participant's rows."""

import warnings
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...agents.assignment import Floats, Indices
from ...agents.compile.emitter import Emitter, block
from ...agents.compile.tracer import UNTRACEABLE, Term, as_term, variable
from ...agents.ops import Value, logistic, where
from ...agents.rule import State, with_lapse
from ...runtime.errors import ResultWarning
from ...runtime.machine_code import compiled_module
from .arrays import Cells, sum_by
from .merging import merge_rows
from .scorer import Scorer

# Points of the parameter space that are scored side by side, in one vector register.
WIDTH = 4
# The first places of the work array hold each point's sums. Parameters and states follow.
RESERVED = 4
# An impossible move must leave sums of logarithms finite.
FLOOR = 1e-300
# How many points NumPy scores at a time.
PLAIN_POINTS = 64
TEMPLATE = Path(__file__).with_name("templates") / "loop.txt"
RANGE = "low{0}, span{0} = ranges[{0}, 0], ranges[{0}, 1]"
INVERSE_LINK = "{1} = low{0} + span{0} / (1.0 + exp(-{1}))"
_NOWHERE = np.empty((0, 0))


class Link(NamedTuple):
    """Where a parameter's linear predictor is found, and the range that it is mapped to."""

    key: int
    low: float
    high: float


class Span(NamedTuple):
    """Some participants in a row, with their cells and their places among the scored rows."""

    people: slice
    cells: slice
    scored: slice


class Loop:
    """Each participant's log-likelihood of their rows in `scored`, at many points at once.

    `links` has the scorer's varied parameters, and the lapse if that varies. Each row has a
    `person` and a `cell`, within which all parameters are the same.
    """

    def __init__(
        self, scorer: Scorer, links: Mapping[str, Link], person: Indices, cell: Indices, scored: Any
    ) -> None:
        histories, rule = scorer.histories, scorer.rule
        personal = [name for name in scorer.reached if name in rule.personal]
        rows = np.flatnonzero(np.isin(person, person[scored]) if scorer.reached else scored)
        order = histories.turn if personal else histories.sequence
        rows = rows[np.lexsort([order[rows], person[rows]])]
        # As arrays, held values are data, so that one compiled loop serves for all of them.
        values: dict[str, Value] = {
            name: np.full(1, getattr(rule, name), float) for name in rule.parameters()
        }
        values |= {name: _slot(RESERVED + number) for number, name in enumerate(links)}
        lapse, self._used = values.pop("lapse", rule.lapse), RESERVED + len(links)
        first_state = self._used
        state, updates, seat_size = self._step(scorer, rows, values, personal)
        likely = scorer.observed(scorer.chosen(state, rows, values), rows)
        likely = as_term(with_lapse(likely, lapse, scorer.options(rows)))

        emitter = Emitter()
        chance = emitter.value(likely)
        emitter.assign(updates, _slot(self._used).content)
        self._work_size = WIDTH * (2 * self._used - first_state)
        inverses = [
            INVERSE_LINK.format(number, _slot(RESERVED + number).content.format(0))
            for number in range(len(links))
        ]
        text = TEMPLATE.read_text(encoding="utf-8").format(
            width=WIDTH,
            work_rows=self._work_size // WIDTH,
            parameters=len(links),
            ranges=block(1, map(RANGE.format, range(len(links)))),
            links=block(6, inverses),
            first_parameter=RESERVED,
            first_state=WIDTH * first_state,
            seat_size=seat_size,
            loads=block(4, emitter.loads),
            step=block(5, emitter.lines),
            chance=chance,
            **_erfc_series(),
        )
        self.function = compiled_module(text).loop

        kept, stand_in = merge_rows(likely, updates, [person[rows], cell[rows]], scored[rows])
        counts = np.bincount(stand_in[scored[rows]], minlength=len(kept))
        # For each scored row, in the log's order, the row of the loop that has its chance.
        self._stand_in = stand_in[scored[rows]][np.argsort(rows[scored[rows]])]
        table, rows = emitter.table(kept), rows[kept]
        seats = histories.seat[rows] if seat_size else np.zeros(len(rows), dtype=np.intp)
        self._seats = int(np.max(seats, initial=0)) + 1, seat_size
        self.cost = table.size + 8 * len(rows) + self._work_size * len(rows) // 8
        self._data = (
            np.array([link.key for link in links.values()], dtype=np.int64),
            np.array([(low, high - low) for _, low, high in links.values()], float).reshape(-1, 2),
            np.searchsorted(person[rows], np.arange(person.max() + 2)).astype(np.int64),
            np.column_stack([cell[rows], counts, seats]).astype(np.int32, order="C"),
            table,
            emitter.constants,
        )

    def __call__(self, linear: Floats, people: Indices, out: Floats) -> None:
        """From points × keys × cells, fill in these people's part of points × participants."""
        self.function(linear, people, out, _NOWHERE, *self._scratch(), *self._data)

    def chances(self, linear: Floats, span: Span) -> tuple[Floats, Indices]:
        """Points × distinct rows: the probability of the move. And each scored row's column."""
        keys, ranges, starts, rows, table, constants = self._data
        starts = starts[span.people.start : span.people.stop + 1]
        own = slice(starts[0], starts[-1])
        rows = rows[own] - np.array([span.cells.start, 0, 0], dtype=rows.dtype)
        each, sums = (np.empty((len(linear), size)) for size in (len(rows), len(starts) - 1))
        data = keys, ranges, starts - own.start, rows, table[own], constants
        self.function(linear, np.arange(len(starts) - 1), sums, each, *self._scratch(), *data)
        return each, self._stand_in[span.scored] - own.start

    def _scratch(self) -> tuple[Floats, Floats]:
        return np.zeros(self._work_size), np.zeros(self._seats)

    def _step(
        self, scorer: Scorer, rows: Indices, values: Mapping[str, Value], personal: list[str]
    ) -> tuple[State, list[tuple[Term, Term]], int]:
        """The state that a row meets, each variable's next value, and the size of a seat.

        A seat holds the fields that are kept apart for each of a person's partners.
        """
        histories, first, begun = scorer.histories, scorer.start(rows, values), self._used
        lengths = {name: as_term(getattr(first, name)).length for name in scorer.reached}
        held = {name: self._place(lengths[name]) for name in lengths if name not in personal}
        seat_size = WIDTH * (self._used - begun) if personal else 0
        held |= {name: self._place(lengths[name]) for name in personal}
        fixed = [name for name in first._fields if name not in held]
        known = {name: getattr(scorer.held_state, name)[..., rows] for name in fixed}
        state = type(first)(**known, **held)
        if not held:
            return state, [], 0
        fresh = {name: histories.fresh(name)[rows] for name in held}
        state = scorer.arriving(state, rows, values, fresh)
        after = scorer.learned(state, rows, values, scorer.learns[rows])._asdict()
        updates = []
        closes = np.diff(histories.turn[rows], append=-1) != 0 if personal else np.True_
        for name in personal if not closes.all() else ():
            # The rows of a turn add up the field's next value in a second place.
            so_far = self._place(lengths[name])
            total = so_far + histories.weights(scorer.learns)[rows] * after[name]
            after[name] = where(closes, total, getattr(state, name))
            updates.append((so_far, as_term(where(closes, 0.0, total))))
        return state, updates + [(held[name], as_term(after[name])) for name in held], seat_size

    def _place(self, length: int) -> Term:
        self._used += max(length, 1)
        return _slot(self._used - max(length, 1), length)


class PlainLoop:
    """A `Loop` in NumPy, many times slower, for a rule that goes beyond what can be traced."""

    def __init__(
        self, scorer: Scorer, links: Mapping[str, Link], person: Indices, cell: Indices, scored: Any
    ) -> None:
        self._scorer, self._links, self._cell = scorer, links, cell
        self._rows, self._person = np.flatnonzero(scored), person[scored]
        self.cost = 500 * scorer.size

    def __call__(self, linear: Floats, people: Indices, out: Floats) -> None:
        logs = np.log(self.chances(linear, Span(*[slice(0, None)] * 3))[0])
        out[:, people] = sum_by(logs, self._person, out.shape[1])[..., people]

    def chances(self, linear: Floats, span: Span) -> tuple[Floats, Indices]:
        scorer, rows = self._scorer, self._rows[span.scored]
        # Other people's rows may take any cell, since nothing of theirs is returned.
        cell = np.clip(self._cell - span.cells.start, 0, linear.shape[-1] - 1)
        each = np.empty((len(linear), len(rows)))
        for start in range(0, len(linear), PLAIN_POINTS):
            some = slice(start, start + PLAIN_POINTS)
            cells = {
                name: Cells(low + (high - low) * logistic(linear[some, key]), cell)
                for name, (key, low, high) in self._links.items()
            }
            own = cells.pop("lapse", None)
            lapse = scorer.rule.lapse if own is None else own.values[:, cell[rows]]
            each[some] = with_lapse(scorer.likelihood(cells, rows), lapse, scorer.options(rows))
        return np.fmax(each, FLOOR), np.arange(len(rows))


def loop_of(scorer: Scorer, *arguments: Any) -> Loop | PlainLoop:
    try:
        return Loop(scorer, *arguments)
    except UNTRACEABLE as error:
        warnings.warn(
            f"{scorer.rule.label} cannot be compiled ({error}), so its fit is slow. Keep to "
            "arithmetic and `ops`.",
            ResultWarning,
            stacklevel=2,
        )
        return PlainLoop(scorer, *arguments)


def _slot(place: int, length: int = 0) -> Term:
    return variable(f"work[{WIDTH} * ({place} + {{}}) + point]", length)


@cache
def _erfc_series() -> dict[str, str]:
    """The even and odd powers of the template's series, each by Horner's rule. Good to 1e-13."""

    def smooth(q: Floats) -> Floats:
        z = 4 * (1 + q) / (1 - q)
        return (1 + 2 * z) * special.erfcx(z)

    series = np.polynomial.Chebyshev.interpolate(smooth, 17, domain=(-1, 22 / 30))
    powers = [f"{value:.15e}" for value in series.convert(kind=np.polynomial.Polynomial).coef]
    return {
        name: " + q2 * (".join(half) + ")" * (len(half) - 1)
        for name, half in (("erfc_even", powers[::2]), ("erfc_odd", powers[1::2]))
    }
