"""The density of the shared numbers, as the PyMC model has it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from ....agents.assignment import Floats, Indices
from ...model.evaluation import constant_parameters, log_densities
from ...model.named import INTERCEPTS, named_values
from .coordinates import Coordinates

# In place of the log of 0, so that a chain that starts out of bounds can wander into them.
IMPOSSIBLE = -1e30


class SharedPrior:
    """Normal, half-normal, log-normal, Dirichlet and LKJ variables are read into closed forms.

    Any other gets a stand-in of about its place and width, for which the moves are designed. The
    *remainder* is what PyMC's density has beyond these, potentials and further data included.
    """

    def __init__(self, space: Coordinates, model: pm.Model) -> None:
        self._space = space
        # Each number's density is normal, half-normal, gamma or beta, by which of these is not 0.
        self.precision, self.spread, self.concentration, self._beta = np.zeros((4, space.size))
        self.centre, self.held = np.zeros(space.size), np.zeros(space.size, dtype=bool)
        # Of a joint normal: its places, and its precision matrix without the diagonal.
        self._ties: tuple[Indices, Floats] | None = None
        self._hierarchy = hierarchy = space.model
        self._sds = {group.sd for line in hierarchy.linear for group in line.groups}
        effects = {group.effect for line in hierarchy.linear for group in line.groups}
        variables = [variable for variable in model.free_RVs if variable.name not in effects]
        self._others = [
            variable
            for variable, parameters in zip(variables, constant_parameters(variables), strict=True)
            if not (parameters and self._read(variable, *parameters))
        ]
        self._stood_in = np.hstack([np.empty(0, dtype=np.intp), *self._stand_ins()])
        added = [*model.potentials, *(rv for rv in model.observed_RVs if rv.name != "action")]
        names = [variable.name for variable in (*self._others, *added)]
        self._exact = log_densities(model, names) if names else None
        # The places on which the remainder depends.
        self.in_remainder = self._places_behind([*self._others, *added], model)
        self._gamma, self._half = self.concentration > 0, self.spread > 0
        self._grows = self._gamma | self._half
        self._linear_term = self.concentration + self._half
        self._square_term = self._half / (2 * np.where(self._half, self.spread, 1) ** 2)

    def log_density(self, shared: Floats) -> Floats:
        """Number by number and up to a constant, with groups' effects in standard deviations."""
        grown = np.exp(shared * self._grows)
        logs = self._linear_term * shared - grown * (self._gamma + self._square_term * grown)
        if self._hierarchy.blocks:
            logs -= 2 * self._beta * np.logaddexp(shared, -shared)
        return logs + 0.5 * self.pull(shared) * (shared - self.centre)

    def precisions(self, shared: Floats) -> Floats:
        """Of the numbers whose prior is normal, each given the others."""
        effects = self._space.effects
        if not len(effects):
            return self.precision[None]
        precisions = np.tile(self.precision, (len(shared), 1))
        precisions[:, effects] = np.exp(-2 * shared[:, self._space.log_sd[effects]])
        return precisions

    def pull(self, shared: Floats) -> Floats:
        """The slope of the normal part of the log density."""
        apart = self.centre - shared
        pull = self.precisions(shared) * apart
        if self._ties:
            places, ties = self._ties
            pull[:, places] += apart[:, places] @ ties
        return pull

    def with_ties(self, marked: Any) -> Any:
        """Marks on the last axis, and on the numbers whose part of the density they change."""
        marked = marked.copy()
        if self._ties:
            marked[..., self._ties[0]] |= marked[..., self._ties[0]].any(axis=-1, keepdims=True)
        return marked

    def remainder(self, shared: Floats) -> Floats:
        """For each chain."""
        if self._exact is None:
            return np.zeros(len(shared))
        values = named_values(self._hierarchy, self._space.variables(shared))
        each = [{name: value[n] for name, value in values.items()} for n in range(len(shared))]
        logs = np.array([sum(self._exact(point).values()) for point in each])
        logs += self._jacobian(shared) - self.log_density(shared)[:, self._stood_in].sum(axis=1)
        return np.where(np.isfinite(logs), logs, IMPOSSIBLE)

    def start(self, chains: int, rng: np.random.Generator) -> Floats:
        """Scattered around the priors' centres, so that R-hat can tell."""
        width = np.maximum(self.precision, 1) ** -0.5 * np.where(self._beta > 0, 0.3, ~self.held)
        shared = self.centre + width * rng.uniform(-1, 1, (chains, len(width)))
        shared[:, self._half] += np.log(self.spread[self._half]) - 0.5
        return shared

    def _read(self, variable: Any, *parameters: Floats) -> bool:
        """Whether its distribution is one with a closed form here."""
        family, name = variable.owner.op, variable.name
        if name == INTERCEPTS and isinstance(family, pm.MvNormal):
            joined = [self._hierarchy.predictors[key].intercept for key in self._hierarchy.joined]
            places = np.column_stack([self._space.places[str(each)] for each in joined])
            precision = np.linalg.inv(np.squeeze(parameters[1]))
            self.centre[places], self.precision[places] = parameters[0], precision.diagonal()
            self._ties = places, precision - np.diag(precision.diagonal())
            return True
        if name not in self._space.places:
            return False
        places = self._space.places[name]
        if isinstance(family, pm.LogNormal if name in self._sds else pm.Normal):
            self.centre[places], self.precision[places] = parameters[0], parameters[1] ** -2.0
        elif name in self._sds and isinstance(family, pm.HalfNormal) and not parameters[0].any():
            self.spread[places] = parameters[1]
        elif isinstance(family, pm.Dirichlet):
            self.concentration[places] = parameters[0]
        elif isinstance(family, pm.LKJCorr):
            size, eta = (parameter.item() for parameter in parameters[-2:])
            self._beta[places] = eta + (size - 2 - np.tril_indices(int(size), -1)[1]) / 2
        else:
            return False
        return True

    def _places_behind(self, variables: list[Any], model: pm.Model) -> Indices:
        read = {each.name for each in ancestors(variables) if each in model.free_RVs}
        for line in self._hierarchy.predictors.values():
            if line.typical in read or (INTERCEPTS in read and line.key in self._hierarchy.joined):
                read.add(line.intercept)
        places = (at.ravel() for name, at in self._space.places.items() if name in read)
        return np.hstack([np.empty(0, dtype=np.intp), *places])

    def _stand_ins(self) -> Iterator[Indices]:
        """Describe the numbers that are held or were not read, and give the latter's places."""
        places, unread = self._space.places, {variable.name for variable in self._others}
        for line in self._hierarchy.linear:
            prior = line.prior
            if line.intercept and not line.pooled:
                held = np.array([places[line.intercept], places[line.groups[-1].sd]])
                self.centre[held], self.held[held] = [[prior.location], [np.log(prior.width)]], True
            elif line.intercept and unread & {line.intercept, line.typical}:
                own = places[line.intercept]
                self.centre[own], self.precision[own] = prior.location, prior.width**-2
                yield own
            if line.slopes in unread:
                self.precision[own := places[str(line.slopes)]] = prior.effect**-2
                yield own.ravel()
            for name in unread & {group.sd for group in line.groups}:
                self.spread[places[name]] = prior.spread
                yield places[name]

    def _jacobian(self, shared: Floats) -> Floats:
        """Of the map from the numbers to the variables that were not read."""
        places, logs = self._space.places, np.zeros(len(shared))
        intercepts = {line.typical: line.intercept for line in self._hierarchy.linear}
        for name in (variable.name for variable in self._others):
            if name in self._sds:
                logs += shared[:, places[name]].sum(axis=1)
            elif name in intercepts:
                linear = shared[:, places[str(intercepts[name])]]
                logs -= 2 * np.logaddexp(linear / 2, -linear / 2).sum(axis=1)
        return logs
