"""How a fit's variables make each row's parameters, and each participant's prior shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.ops import Value
from ..likelihood.arrays import Cells, distinct
from ..likelihood.preparing import PERSON
from .formulas import Formula, GroupTerm, text_of
from .priors import RealPrior, SharePrior

# By name. The first axis is the draws.
type Variables = Mapping[str, Value]

# The PyMC model has variables or dimensions of these names.
TAKEN = {"action", "trial", "participant", "population", "chain", "draw", "correlation"}


def variable_name(key: str, part: str, term: GroupTerm | None = None) -> str:
    # netCDF takes a slash for a path.
    return (f"{key}.{part}" + (f"[{term.name}]" if term else "")).replace("/", "÷")


def level_keys(frame: pd.DataFrame, factor: Sequence[str]) -> list[tuple[str, ...]]:
    return list(zip(*(map(text_of, frame[name].tolist()) for name in factor), strict=True))


@dataclass(frozen=True)
class Sample:
    """The covariates of every row, and whose it is."""

    frame: pd.DataFrame
    person: Indices
    # Each participant's population: the number of their value of `by`.
    population: Indices

    @cached_property
    def weights(self) -> Floats:
        """Row weights that count each participant once."""
        return 1 / np.bincount(self.person)[self.person]

    @cached_property
    def first_rows(self) -> Indices:
        return np.unique(self.person, return_index=True)[1]

    def varies_within(self, column: str) -> bool:
        return len(distinct(self.person, self.frame[column].to_numpy())[0]) > len(self.population)


class Effects:
    """A group term laid over a predictor's cells. Each population has levels of its own."""

    def __init__(self, key: str, term: GroupTerm, cells: pd.DataFrame, population: Indices) -> None:
        self.key, self.term = key, term
        # Whether its levels are the participants.
        self.of_people = list(term.factor) == PERSON
        self.effect, self.sd = (variable_name(key, part, term) for part in ("effect", "sd"))
        self.first, self.level = distinct(
            population, *(cells[factor].to_numpy() for factor in term.factor)
        )
        self.population = population[self.first]
        self.keys = level_keys(cells.iloc[self.first], term.factor)
        self.loading = term.loading(cells)

    def at_cells(self, variables: Variables) -> Value:
        values = variables[self.effect]
        if not self.term.is_own_level or len(self.first) < len(self.level):
            values = values.take(self.level, axis=-1)
        return values * self.loading if self.term.terms else values


class Predictor:
    """A linear predictor, computed once for each cell: the rows that agree on all that it reads."""

    def __init__(
        self, key: str, formula: Formula, prior: Any, sample: Sample, pooled: bool = True
    ) -> None:
        self.key, self.formula, self.prior, self.sample = key, formula, prior, sample
        self.intercept = variable_name(key, "intercept") if isinstance(prior, RealPrior) else None
        # The variable that holds the typical value in the parameter's own units.
        self.typical = f"{key}.typical" if key in TAKEN else key.replace("/", "÷")
        self.slopes = variable_name(key, "slopes") if formula.common.names else None
        # Whether participants' intercepts come from an estimated population.
        self.pooled = pooled
        population = sample.population[sample.person]
        columns = (sample.frame[name].to_numpy() for name in formula.variables)
        self.first, self.cell = distinct(population, *columns)
        self.cells = sample.frame.iloc[self.first][formula.variables]
        self.population = population[self.first]
        self.design = formula.common.matrix(self.cells)
        self.groups = [Effects(key, group, self.cells, self.population) for group in formula.groups]

    @property
    def personal(self) -> list[Effects]:
        return [group for group in self.groups if group.term.personal]

    @property
    def own_level(self) -> Effects | None:
        return next((group for group in self.groups if group.term.is_own_level), None)

    def common(self, variables: Variables) -> Value:
        linear: Value = 0.0
        if self.intercept:
            linear = variables[self.intercept].take(self.population, axis=-1)
        for column, values in enumerate(self.design.T):
            slope = variables[str(self.slopes)][..., column].take(self.population, axis=-1)
            linear = linear + slope * values
        return linear

    def linear(self, variables: Variables) -> Value:
        effects = (group.at_cells(variables) for group in self.groups)
        return sum(effects, self.common(variables))

    def values(self, variables: Variables) -> Cells:
        return Cells(self.prior.value(self.linear(variables)), self.cell)

    def averaging(self, index: Indices, rows: Any = slice(None)) -> Any:
        """A sparse matrix that averages over the cells of the rows with each value of `index`."""
        from scipy import sparse

        weights = self.sample.weights[rows]
        weights = weights / np.bincount(index, weights)[index]
        shape = len(self.first), index.max() + 1
        return sparse.csr_array((weights, (self.cell[rows], index)), shape=shape)

    def by_person(self, variables: Variables) -> Floats:
        """Each participant's linear predictor, averaged over their rows."""
        return self.linear(variables) @ self.averaging(self.sample.person)


class Shares:
    """A population's shares of some options: rules, or the values of a discrete parameter."""

    def __init__(
        self,
        key: str,
        options: Sequence[str],
        formula: Formula,
        prior: SharePrior,
        sample: Sample,
    ) -> None:
        self.key, self.options, self.prior, self.sample = key, list(options), prior, sample
        self.name = variable_name(key, "share") if key != "share" else key
        shifted = options[1:] if formula.variables else []
        self.shifts = [Predictor(f"{key}[{cell}]", formula, prior, sample) for cell in shifted]

    def log_weights(self, variables: Variables, people: Any = slice(None)) -> Value:
        """Options × participants, after any draws."""
        logs = np.log(variables[self.name].mT).take(self.sample.population[people], axis=-1)
        if not self.shifts:
            return logs
        rows = self.sample.first_rows[people]
        shifts = [shift.linear(variables).take(shift.cell[rows], axis=-1) for shift in self.shifts]
        logs = logs + np.stack([0 * shifts[0], *shifts], axis=-2)
        return logs - np.logaddexp.reduce(logs, axis=-2, keepdims=True)
