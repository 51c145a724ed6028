"""Many small normal distributions at once. Matrices lie on the first two axes."""

from functools import cached_property

import numpy as np

from ....agents.assignment import Floats, Indices
from .coordinates import EffectVector, cholesky_of


class Population:
    """The distribution of a vector of effects. `population` is each person's, or one for all."""

    def __init__(self, vector: EffectVector, shared: Floats, population: Indices) -> None:
        log_sd = shared[:, vector.log_sd].swapaxes(0, 1)
        identity, sd = np.eye(len(log_sd))[..., None, None], np.exp(log_sd)
        self._root, self._population = identity * sd, population
        for rows, places in vector.blocks:
            factor = cholesky_of(shared[:, places], len(rows)).transpose(2, 3, 0, 1)
            self._root[rows[:, None], rows] = factor * sd[rows, None]
        self._inverse = solve(self._root, identity) if vector.blocks else identity / sd
        self._log_scale = log_diagonal(self._root)[..., population]

    @cached_property
    def precision(self) -> Floats:
        return np.einsum("ki...,kj...->ij...", self._inverse, self._inverse)[..., self._population]

    def standardised(self, effects: Floats) -> Floats:
        return times(self._inverse[..., self._population], effects)

    def effects(self, standard: Floats) -> Floats:
        return times(self._root[..., self._population], standard)

    def log_density(self, effects: Floats) -> Floats:
        return -0.5 * squared(self.standardised(effects)) - self._log_scale


class Normal:
    """From a precision matrix, and that matrix times the mean."""

    def __init__(self, precision: Floats, pull: Floats) -> None:
        self._root = cholesky(precision)
        self._shift = solve(self._root, pull)
        self.log_scale = -log_diagonal(self._root)

    def standardised(self, values: Floats) -> Floats:
        return times(self._root.swapaxes(0, 1), values) - self._shift

    def values(self, standard: Floats) -> Floats:
        backwards = self._root.swapaxes(0, 1)[::-1, ::-1]
        return solve(backwards, (standard + self._shift)[::-1])[::-1]


def times(matrix: Floats, vector: Floats) -> Floats:
    return np.einsum("ij...,j...->i...", matrix, vector)


def squared(vector: Floats) -> Floats:
    return np.einsum("i...,i...->...", vector, vector)


def log_diagonal(matrix: Floats) -> Floats:
    return np.log(matrix.diagonal().T.prod(axis=0).T)


def cholesky(matrix: Floats) -> Floats:
    """NumPy's own goes through small matrices one by one, and raises where a proposal is wild."""
    root = np.zeros(matrix.shape)
    for j in range(len(matrix)):
        column = matrix[j:, j] - times(root[j:, :j], root[j, :j]) if j else matrix[:, 0]
        root[j:, j] = column / np.sqrt(column[0])
    return root


def solve(lower: Floats, right: Floats) -> Floats:
    first = right[0] / lower[0, 0]
    result = np.empty((len(right), *first.shape))
    result[0] = first
    for j in range(1, len(right)):
        result[j] = (right[j] - np.einsum("k...,k...->...", lower[j, :j], result[:j])) / lower[j, j]
    return result
