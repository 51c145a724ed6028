"""Many small normal distributions at once. Matrices lie on the first two axes."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....agents.assignment import Floats, Indices
from ....runtime.machine_code import compiled_module
from .coordinates import EffectVector, cholesky_of


class Population:
    """The distribution of a vector of effects. `population` is each person's, or one for all."""

    def __init__(self, vector: EffectVector, shared: Floats, population: Indices) -> None:
        log_sd = shared[:, vector.log_sd].swapaxes(0, 1)
        log_scale, self._population = log_sd.sum(axis=0), population
        self._sd = np.exp(log_sd)
        # Correlated dimensions, with their Cholesky factor and its inverse.
        self._blocks = []
        for rows, places in vector.blocks:
            root = cholesky_of(shared[:, places], len(rows)).transpose(2, 3, 0, 1)
            self._blocks.append((rows, root, inverse(root)))
            log_scale += log_diagonal(root)
        self._log_scale = log_scale[..., population]

    @cached_property
    def precision(self) -> Floats:
        precision = np.eye(len(self._sd))[..., None, None] / self._sd**2
        for rows, _, inverted in self._blocks:
            scaled = inverted / self._sd[rows]
            precision[rows[:, None], rows] = np.einsum("ki...,kj...->ij...", scaled, scaled)
        return np.ascontiguousarray(precision[..., self._population])

    def standardised(self, effects: Floats) -> Floats:
        standard = effects * (1 / self._sd)[..., self._population]
        for rows, _, inverted in self._blocks:
            standard[rows] = times(inverted[..., self._population], standard[rows])
        return standard

    def effects(self, standard: Floats) -> Floats:
        standard = standard.copy()
        for rows, root, _ in self._blocks:
            standard[rows] = times(root[..., self._population], standard[rows])
        return standard * self._sd[..., self._population]

    def log_density(self, effects: Floats) -> Floats:
        return -0.5 * squared(self.standardised(effects)) - self._log_scale


class Standing(NamedTuple):
    """People's effects as standard values of a `Conditional`."""

    standard: Floats
    # The log of the population's density of those.
    log_density: Floats


class Conditional:
    """The population times a likelihood whose log has the slope tilt − bend·(effects + anchors).

    Further `anchors`, beyond one for each effect, have further columns of `bend`.
    """

    def __init__(self, population: Population, bend: Floats, tilt: Floats, anchors: Floats) -> None:
        self.population, self._terms = population, (bend, tilt, anchors, population.precision)

    def standing(self, effects: Floats) -> Standing:
        standard, log_scale = self._transformed(effects, whiten=True)
        return Standing(standard, self.population.log_density(effects) + log_scale)

    def effects(self, standard: Floats) -> tuple[Floats, Floats]:
        """With the `log_density` of a `Standing` there."""
        effects, log_scale = self._transformed(standard, whiten=False)
        return effects, self.population.log_density(effects) + log_scale

    def _transformed(self, values: Floats, whiten: bool) -> tuple[Floats, Floats]:
        values, scale = np.array(values, order="C"), np.ones(values.shape[1:])
        work = np.empty((len(values), len(values) + 1, values.shape[-1]))
        _transform()(*self._terms, values, whiten, work, scale)
        return values, np.log(scale)


@cache
def _transform() -> Any:
    source = Path(__file__).with_name("whitening.py").read_text(encoding="utf-8")
    return compiled_module(source).transform


def times(matrix: Floats, vector: Floats) -> Floats:
    return np.einsum("ij...,j...->i...", matrix, vector)


def squared(vector: Floats) -> Floats:
    return np.einsum("i...,i...->...", vector, vector)


def log_diagonal(matrix: Floats) -> Floats:
    return np.log(matrix.diagonal().prod(axis=-1))


def inverse(lower: Floats) -> Floats:
    """Of triangular matrices. NumPy's own raises where a proposal is wild."""
    result = np.zeros(lower.shape)
    for j in range(len(lower)):
        result[j, j] = 1
        result[j] -= np.einsum("k...,kj...->j...", lower[j, :j], result[:j])
        result[j] /= lower[j, j]
    return result
