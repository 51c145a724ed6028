"""A model's unknowns as the sampler holds them: shared numbers, and effects for each person."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from ....agents.assignment import Floats, Indices
from ...model.compiled import CompiledLikelihood
from ...model.predictors import Effects, Predictor

MAX_DENSE = 200_000


@dataclass(eq=False)
class Dimension:
    """One effect of every person: their intercept, a slope, or one of their levels of a factor."""

    group: Effects
    # Each person's level of the group term, or −1 for a placeholder that the log never reads.
    level: Indices
    # How much of the effect each cell gets, or None for all of it.
    loading: Floats | None
    # Where the log of the effect's standard deviation is: for each person, or once for all.
    log_sd: Indices
    # Coefficients × people: the part of each coefficient that this effect can make up for.
    anchor: Any = None


@dataclass(eq=False)
class Line:
    """A parameter's linear predictor: its coefficients' places and design, and its dimensions."""

    key: str
    number: int
    places: Indices
    design: Any
    dimensions: list[Dimension]


class Coordinates:
    """The *shared* numbers are coefficients, effects of groups, logs of standard deviations, and
    logs of the gamma variables whose proportions are shares."""

    def __init__(self, likelihood: CompiledLikelihood) -> None:
        self.model = model = likelihood.model
        self._likelihood = likelihood
        personal = {group.effect for line in model.linear for group in line.personal}
        self.places: dict[str, Indices] = {}
        self.size = 0
        for name, axes in model.axes.items():
            if name not in personal:
                shape = tuple(map(len, axes.values()))
                self.places[name] = self.size + np.arange(np.prod(shape)).reshape(shape)
                self.size += self.places[name].size
        self.population = np.zeros(self.size, dtype=np.intp)
        for places in self.places.values():
            self.population[places.T] = np.arange(len(places))
        # The key of the parameter or shares that each belongs to.
        self.owner = np.empty(self.size, dtype=object)
        self.held = np.zeros(self.size, dtype=bool)
        # The prior is normal, half-normal or gamma, by which of these is not 0.
        self.centre, self.precision, self.spread, self.concentration = np.zeros((4, self.size))
        # For a group's effect, where the log of its standard deviation is. Otherwise −1.
        self.log_sd = np.full(self.size, -1)
        for key, shares in model.shares.items():
            self.concentration[self.places[shares.name]] = shares.prior.concentration
            self.owner[self.places[shares.name]] = key
            for shift in shares.shifts:
                self._describe(shift, key)
        for key, predictor in model.predictors.items():
            self._describe(predictor, key)
        self.effects = np.flatnonzero(self.log_sd >= 0)
        self.lines = {key: self._line(n, key) for n, key in enumerate(model.predictors)}
        self.dimensions = [
            dimension for line in self.lines.values() for dimension in line.dimensions
        ]
        self._gamma, self._half = self.concentration > 0, self.spread > 0
        self._linear_term = self.concentration + self._half
        self._square_term = self._half / (2 * np.where(self._half, self.spread, 1) ** 2)

    def log_prior(self, shared: Floats) -> Floats:
        """Of each number, up to a constant, with the groups' effects in standard deviations."""
        grown = np.exp(shared * (self._gamma | self._half))
        logs = self._linear_term * shared - grown * (self._gamma + self._square_term * grown)
        return logs - 0.5 * self.precisions(shared) * (shared - self.centre) ** 2

    def precisions(self, shared: Floats) -> Floats:
        """Of the numbers whose prior is normal."""
        if not len(self.effects):
            return self.precision[None]
        precisions = np.tile(self.precision, (len(shared), 1))
        precisions[:, self.effects] = np.exp(-2 * shared[:, self.log_sd[self.effects]])
        return precisions

    def start(self, chains: int, rng: np.random.Generator) -> Floats:
        """Scattered around the priors' centres, so that R-hat can tell."""
        shared = self.centre + ~self.held * rng.uniform(-1, 1, (chains, self.size))
        shared[:, self._half] += np.log(self.spread[self._half]) - 0.5
        return shared

    def variables(self, shared: Floats, effects: dict[Dimension, Floats] | None = None) -> Any:
        """The model's variables by name. The last axis of `shared` becomes each one's own."""
        variables = {name: shared[..., places] for name, places in self.places.items()}
        for shares in self.model.shares.values():
            variables[shares.name] = softmax(variables[shares.name], axis=-1)
        for name in (group.sd for line in self.model.linear for group in line.groups):
            variables[name] = np.exp(variables[name])
        for dimension, values in (effects or {}).items():
            group, real = dimension.group, dimension.level >= 0
            if group.effect not in variables:
                variables[group.effect] = np.empty((*values.shape[:-1], len(group.first)))
            variables[group.effect][..., dimension.level[real]] = values[..., real]
        return variables

    def _describe(self, predictor: Predictor, owner: str) -> None:
        prior, places = predictor.prior, self.places
        if name := predictor.intercept:
            self.centre[places[name]], self.held[places[name]] = (
                prior.location,
                not predictor.pooled,
            )
            self.precision[places[name]] = prior.width**-2
        if name := predictor.slopes:
            self.precision[places[name]] = prior.effect**-2
        for group in predictor.groups:
            sd = places[group.sd]
            if group.term.is_own_level and not predictor.pooled:
                self.centre[sd], self.held[sd] = np.log(prior.width), True
            else:
                self.spread[sd] = prior.spread
            if not group.term.personal:
                self.log_sd[places[group.effect]] = sd[group.population]
                self.population[places[group.effect]] = group.population
        names = [name for group in predictor.groups for name in (group.sd, group.effect)]
        for name in {predictor.intercept, predictor.slopes, *names} & places.keys():
            self.owner[places[str(name)]] = owner

    def _line(self, number: int, key: str) -> Line:
        predictor = self.model.predictors[key]
        cell = predictor.cell[self._likelihood.first]
        every = self.design_of(predictor)
        places = np.flatnonzero(np.diff(every.indptr))
        design = every[places][:, cell]
        dimensions = [
            dimension for group in predictor.personal for dimension in self._dimensions(group, cell)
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

    def _dimensions(self, group: Effects, cell: Indices) -> list[Dimension]:
        sample = self.model.sample
        owner = np.empty(len(group.first), dtype=np.intp)
        owner[group.level[cell]] = self._likelihood.person
        slot = pd.Series(owner).groupby(owner).cumcount().to_numpy()
        log_sd = self.places[group.sd]
        dimensions = []
        for number in range(slot.max() + 1):
            level = np.full(len(sample.population), -1)
            level[owner[slot == number]] = np.flatnonzero(slot == number)
            loading = group.loading[cell] * (slot[group.level[cell]] == number)
            dimensions.append(
                Dimension(
                    group,
                    level,
                    None if (loading == 1).all() else loading,
                    log_sd if len(log_sd) == 1 else log_sd[sample.population],
                )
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
