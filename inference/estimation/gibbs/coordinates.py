"""A model's unknowns as the sampler holds them: shared numbers, and effects for each person."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from ....agents.assignment import Floats, Indices
from ...model.compiled import CompiledLikelihood
from ...model.predictors import Effects, Predictor

MAX_DENSE = 200_000
# The work of a move grows with the cube of a vector's length.
MAX_VECTOR = 10


@dataclass(eq=False)
class Dimension:
    """One effect of every person: their intercept, a slope, or one of their levels of a factor."""

    key: str
    group: Effects
    # Each person's level of the group term, or −1 for a placeholder that the log never reads.
    level: Indices
    # How much of the effect each cell gets, or None for all of it.
    loading: Floats | None
    # Coefficients × people: the part of each coefficient that this effect can make up for.
    anchor: Any = field(init=False)
    vector: "EffectVector" = field(init=False)
    row: int = field(init=False)


@dataclass(eq=False)
class EffectVector:
    """The effects that move together. Their values are dimensions × chains × people."""

    dimensions: list[Dimension]
    # Dimensions × populations: where the logs of their standard deviations are.
    log_sd: Indices
    # Correlated dimensions, and where their partial correlations are, as populations × pairs.
    blocks: list[tuple[Indices, Indices]]


@dataclass(eq=False)
class Line:
    """A parameter's linear predictor: its coefficients' places and design, and its dimensions."""

    key: str
    number: int
    places: Indices
    design: Any
    dimensions: list[Dimension]


class Coordinates:
    """The *shared* numbers are coefficients, effects of groups, logs of standard deviations,
    Fisher's z of partial correlations, and logs of the gamma variables that make up shares."""

    def __init__(self, likelihood: CompiledLikelihood) -> None:
        self.model = model = likelihood.model
        self._likelihood = likelihood
        shapes = {name: tuple(map(len, axes.values())) for name, axes in model.axes.items()}
        shapes |= {block.cholesky: (len(model.populations), block.pairs) for block in model.blocks}
        personal = {group.effect for line in model.linear for group in line.personal}
        self.places: dict[str, Indices] = {}
        self.size = 0
        for name in (name for name in shapes if name not in personal):
            self.places[name] = self.size + np.arange(np.prod(shapes[name])).reshape(shapes[name])
            self.size += self.places[name].size
        self.population = np.zeros(self.size, dtype=np.intp)
        for places in self.places.values():
            self.population[places.T] = np.arange(len(places))
        # The key of the parameter or shares that each belongs to.
        self.owner = np.empty(self.size, dtype=object)
        # For a group's effect, where the log of its standard deviation is. Otherwise −1.
        self.log_sd = np.full(self.size, -1)
        self.is_sd = np.zeros(self.size, dtype=bool)
        for key, shares in model.shares.items():
            self.owner[self.places[shares.name]] = key
            for shift in shares.shifts:
                self._describe(shift, key)
        for key, predictor in model.predictors.items():
            self._describe(predictor, key)
        self.effects = np.flatnonzero(self.log_sd >= 0)
        self.lines = {key: self._line(n, key) for n, key in enumerate(model.predictors)}
        self.vectors = list(self._vectors())

    def variables(self, shared: Floats, effects: Mapping[EffectVector, Floats] = {}) -> Any:
        """The model's variables by name. The last axis of `shared` becomes each one's own."""
        variables = {name: shared[..., places] for name, places in self.places.items()}
        for shares in self.model.shares.values():
            variables[shares.name] = softmax(variables[shares.name], axis=-1)
        for name in (group.sd for line in self.model.linear for group in line.groups):
            variables[name] = np.exp(variables[name])
        for block in self.model.blocks:
            variables[block.cholesky] = cholesky_of(variables[block.cholesky], len(block.groups))
        for vector, rows in effects.items():
            for dimension, values in zip(vector.dimensions, rows, strict=True):
                group, real = dimension.group, dimension.level >= 0
                if group.effect not in variables:
                    variables[group.effect] = np.empty((*values.shape[:-1], len(group.first)))
                variables[group.effect][..., dimension.level[real]] = values[..., real]
        return variables

    def walked(self, shared: Floats) -> Floats:
        """The shared numbers, with standard deviations in place of their logs."""
        return np.exp(shared, out=shared.copy(), where=self.is_sd)

    def _describe(self, predictor: Predictor, owner: str) -> None:
        places = self.places
        for group in predictor.groups:
            self.is_sd[places[group.sd]] = True
            if not group.term.personal:
                self.log_sd[places[group.effect]] = places[group.sd][group.population]
                self.population[places[group.effect]] = group.population
        names = [name for group in predictor.groups for name in (group.sd, group.effect)]
        for name in {predictor.intercept, predictor.slopes, *names} & places.keys():
            self.owner[places[str(name)]] = owner

    def _vectors(self) -> Iterator[EffectVector]:
        """One for each rule, and more where a person has effects for many levels of a factor."""
        by_rules: dict[Any, list[Dimension]] = {}
        for key, line in self.lines.items():
            by_rules.setdefault(self.model.estimated[key].rules, []).extend(line.dimensions)
        for dimensions in by_rules.values():
            dimensions.sort(key=lambda dimension: not dimension.group.of_people)
            size = max(MAX_VECTOR, sum(dimension.group.of_people for dimension in dimensions))
            for some in map(list, batched(dimensions, size)):
                groups = [dimension.group for dimension in some]
                blocks = [
                    (np.array([*map(groups.index, block.groups)]), self.places[block.cholesky])
                    for block in self.model.blocks
                    if block.groups[0] in groups
                ]
                log_sd = np.array([self.places[group.sd] for group in groups])
                vector = EffectVector(some, log_sd, blocks)
                for row, dimension in enumerate(some):
                    dimension.vector, dimension.row = vector, row
                yield vector

    def _line(self, number: int, key: str) -> Line:
        predictor = self.model.predictors[key]
        cell = predictor.cell[self._likelihood.first]
        every = self.design_of(predictor)
        places = np.flatnonzero(np.diff(every.indptr))
        design = every[places][:, cell]
        dimensions = [
            dimension
            for group in predictor.personal
            for dimension in self._dimensions(key, group, cell)
        ]
        if dimensions:
            for dimension, anchor in zip(
                dimensions, self._anchors(design, dimensions), strict=True
            ):
                dimension.anchor = _handy(anchor)
        return Line(key, number, places, _handy(design), dimensions)

    def design_of(self, predictor: Predictor) -> Any:
        """Shared numbers × the predictor's cells."""
        population, places = predictor.population, self.places
        parts: list[Any] = (
            [(places[predictor.intercept][population], 1.0)] if predictor.intercept else []
        )
        for column, values in enumerate(predictor.design.T):
            parts.append((places[str(predictor.slopes)][population, column], values))
        for group in predictor.groups:
            if not group.term.personal:
                parts.append((places[group.effect][group.level], group.loading))
        cells, shape = np.arange(len(population)), (self.size, len(population))
        each = [
            sparse.csr_array((part + 0.0 * cells, (at, cells)), shape=shape) for at, part in parts
        ]
        return sum(each[1:], each[0])

    def _dimensions(self, key: str, group: Effects, cell: Indices) -> list[Dimension]:
        sample = self.model.sample
        owner = np.empty(len(group.first), dtype=np.intp)
        owner[group.level[cell]] = self._likelihood.person
        slot = pd.Series(owner).groupby(owner).cumcount().to_numpy()
        dimensions = []
        for number in range(slot.max() + 1):
            level = np.full(len(sample.population), -1)
            level[owner[slot == number]] = np.flatnonzero(slot == number)
            loading = group.loading[cell] * (slot[group.level[cell]] == number)
            dimensions.append(
                Dimension(key, group, level, None if (loading == 1).all() else loading)
            )
        return dimensions

    def loadings(self, dimension: Dimension) -> Any:
        """People × cells."""
        person = self._likelihood.person
        values = np.ones(len(person)) if dimension.loading is None else dimension.loading
        return sparse.csr_array((values, (person, np.arange(len(person)))))

    def _anchors(self, design: Any, dimensions: list[Dimension]) -> list[Any]:
        """Each coefficient's column, regressed on each person's own effects."""
        rows = sparse.diags_array(np.bincount(self._likelihood.cell).astype(float))
        loadings = [self.loadings(dimension) for dimension in dimensions]
        gram = np.array([[(a @ rows @ b.T).diagonal() for a in loadings] for b in loadings])
        inverse = np.linalg.pinv(gram.T, rcond=1e-10, hermitian=True)
        products = [design @ rows @ loading.T for loading in loadings]
        return [
            sum(
                product @ sparse.diags_array(inverse[:, row, n])
                for n, product in enumerate(products)
            )
            for row in range(len(loadings))
        ]


def _handy(matrix: Any) -> Any:
    """Dense where that is small, since products with it then cost less."""
    return matrix.toarray() if np.prod(matrix.shape) <= MAX_DENSE else sparse.csc_array(matrix)


def cholesky_of(partial: Floats, size: int) -> Floats:
    """A correlation matrix's Cholesky factor, from Fisher's z of its partial correlations.

    They are those of the canonical vine (Lewandowski, Kurowicka and Joe 2009), row by row.
    """
    below = np.zeros((*partial.shape[:-1], size, size))
    below[..., np.tri(size, k=-1, dtype=bool)] = partial
    kept = 1 / np.cosh(below)
    return (np.tanh(below) + np.eye(size)) * np.cumprod(kept, axis=-1) / kept
