"""Each participant's likelihood under each component, in NumPy, which needs no compiler."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.ops import Value
from ...agents.rule import with_lapse
from ..likelihood.arrays import Cells, distinct, sum_by
from .hierarchy import Component, Hierarchy
from .predictors import Variables

# An impossible move must leave the sum over components finite.
FLOOR = 1e-300
# About how many numbers an array holds when NumPy scores many draws.
BATCH = 400_000


class Likelihood:
    """The likelihood of the rows in `mask`. Rows that must agree are scored once, and counted."""

    def __init__(self, model: Hierarchy, mask: Any) -> None:
        self.model, self.people = model, len(model.people)
        self.rows = np.flatnonzero(mask)
        fixed: dict[Any, list[int]] = {}
        self._blocks: list[tuple[list[int], Indices, Floats, Indices, Floats | None]] = []
        for number, component in enumerate(model.components):
            if component.scorer.varied:
                self._blocks.append(([number], *self._collapsed(component), None))
            else:
                lapse = model.keys(component.rule).get("lapse", component.scorer.rule.lapse)
                fixed.setdefault(lapse, []).append(number)
        self._blocks += [(numbers, *self._counted(numbers)) for numbers in fixed.values()]
        self._order = np.argsort([number for block in self._blocks for number in block[0]])

    def by_component(self, variables: Variables) -> Value:
        """Log-likelihoods, as components × participants after any draws."""
        parts = []
        for count, logs, slot in self._terms(variables):
            sums = sum_by(logs, slot, count * self.people)
            parts.append(sums.reshape((*sums.shape[:-1], count, self.people)))
        if len(parts) == 1:
            return parts[0]
        lead = np.broadcast_shapes(*(part.shape[:-2] for part in parts))
        parts = [np.broadcast_to(part, (*lead, *part.shape[-2:])) for part in parts]
        return np.concatenate(parts, axis=-2)[..., self._order, :]

    def joint(self, variables: Variables) -> Value:
        return self.by_component(variables) + self.model.log_weights(variables)

    def by_person(self, variables: Variables) -> Value:
        return np.logaddexp.reduce(self.joint(variables), axis=-2)

    def _terms(self, variables: Variables) -> Iterator[tuple[int, Value, Indices]]:
        cells = self.model.cells(variables)
        for numbers, rows, counts, slot, chances in self._blocks:
            component = self.model.components[numbers[0]]
            own, lapse = self.model.parameters(component, cells)
            if chances is None:
                likely = component.scorer.likelihood(own, rows)
                logs = log_with_lapse(likely, component, lapse, rows)
            else:
                # Automata give few distinct probabilities, so few logarithms are needed.
                first, kind = distinct(chances, *([lapse.index[rows]] if lapse else []))
                likely = chances[first]
                logs = log_with_lapse(likely, component, lapse, rows[first])
                logs = logs.take(kind, axis=-1)
            yield len(numbers), logs * counts, slot

    def _collapsed(self, component: Component) -> tuple[Indices, Floats, Indices]:
        rows, person = self.rows, self.model.sample.person
        counts = np.ones(len(rows))
        if (signature := component.scorer.signature()) is not None:
            columns = [person, *signature, *self._cell_columns(component)]
            first, kind = distinct(*(column[rows] for column in columns))
            rows, counts = rows[first], np.bincount(kind).astype(float)
        return rows, counts, person[rows]

    def _counted(self, numbers: list[int]) -> tuple[Indices, Floats, Indices, Floats]:
        components = [self.model.components[number] for number in numbers]
        chances = np.concatenate(
            [component.scorer.likelihood({}, self.rows) for component in components]
        )
        rows = np.tile(self.rows, len(numbers))
        slot = np.repeat(np.arange(len(numbers)), len(self.rows)) * self.people
        slot += self.model.sample.person[rows]
        first, kind = distinct(
            slot, chances, *(column[rows] for column in self._cell_columns(components[0]))
        )
        return rows[first], np.bincount(kind).astype(float), slot[first], chances[first]

    def _cell_columns(self, component: Component) -> list[Indices]:
        keys, predictors = self.model.keys(component.rule), self.model.predictors
        return [predictors[key].cell for key in keys.values() if key in predictors]


def lapse_at(component: Component, lapse: Cells | None, rows: Indices) -> Value:
    if lapse is None:
        return component.scorer.rule.lapse
    values = lapse.at(rows)
    return values[:, 0] if values.ndim == 3 else values


def log_with_lapse(
    likely: Value, component: Component, lapse: Cells | None, rows: Indices
) -> Value:
    rate = lapse_at(component, lapse, rows)
    likely = with_lapse(likely, rate, component.scorer.options(rows))
    return np.log(likely + FLOOR if lapse else np.maximum(likely, FLOOR))


def count_draws(variables: Variables) -> int:
    return max(map(len, variables.values()), default=1)


def some_draws(variables: Variables, draws: Any) -> dict[str, Floats]:
    return {name: values[draws] for name, values in variables.items()}


def spaced(total: int, wanted: int) -> Indices:
    """At most `wanted` of the draws, evenly through all chains."""
    return np.linspace(0, total - 1, min(wanted, total)).round().astype(np.intp)


def batches(
    model: Hierarchy, variables: Variables, rows: int = 0
) -> Iterator[tuple[slice, Mapping[str, Floats]]]:
    """The draws, a few at a time, so that memory stays small. `rows` is how many are scored."""
    options = model.replay.decision.options
    width = (rows or len(model.scored)) * (1 if options == 2 else options)
    size, total = max(BATCH // width, 8 if options == 2 else 1), count_draws(variables)
    for start in range(0, total, size):
        span = slice(start, min(start + size, total))
        yield span, some_draws(variables, span)
