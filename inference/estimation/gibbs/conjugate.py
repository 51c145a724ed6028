"""Moves of the population given the people. They leave every likelihood that counts as it is."""

from typing import Any

import numpy as np
from scipy import sparse

from ....agents.assignment import Floats, Indices
from ...model.compiled import log_sum
from ...model.predictors import Shares
from .chains import Chains
from .coordinates import Dimension, Line

# Shares of rules that mimic each other move little in one go, and a go is cheap.
SHARE_DRAWS = 3
TAIL = 5


class ConjugateMoves:
    """In a mixture, each person's rule is drawn first. Effects under the other rules say nothing
    about those rules' populations, so they are left out, and then drawn anew."""

    def __init__(self, chains: Chains) -> None:
        self.chains, model, space = chains, chains.model, chains.space
        self._scored = np.bincount(model.sample.person, model.scored) > 0
        self._rule = np.array([component.rule for component in model.components])
        self._trades = [
            trade for line in space.lines.values() if (trade := _Trade(chains, line)).size
        ]
        self._plain = [shares for shares in model.shares.values() if not shares.shifts]
        self._reweigh = chains.reach([line.key for line in self._plain])
        self._personal = chains.reach([k for k, line in space.lines.items() if line.dimensions])
        self._spreads = np.flatnonzero(space.spread)
        self._population = np.eye(len(model.populations))[model.sample.population]
        which = np.eye(len(self._spreads))
        self._effects_by_spread = which[np.searchsorted(self._spreads, space.log_sd[space.effects])]

    def sweep(self) -> None:
        chains, model = self.chains, self.chains.model
        for _ in range(SHARE_DRAWS if self._plain else 0):
            component = self._components()
            for shares in self._plain:
                self._draw_shares(shares, component)
            chains.scores = chains.tried(self._reweigh)
        rule = self._rule[self._components()] if len(model.rules) > 1 else None
        counted: dict[Dimension, Any] = {}
        for key, line in chains.space.lines.items():
            follows = True if rule is None else np.isin(rule, model.estimated[key].rules)
            counted |= {
                dimension: follows & self._scored & (dimension.level >= 0)
                for dimension in line.dimensions
            }
        for trade in self._trades:
            trade.draw(counted)
        if len(self._spreads):
            self._draw_spreads(counted)
        for dimension, counts in counted.items():
            if not counts.all():
                drawn = chains.from_population(dimension)
                chains.effects[dimension] = np.where(counts, chains.effects[dimension], drawn)
        if not all(mask.all() for mask in counted.values()):
            chains.scores = chains.tried(self._personal)

    def _components(self) -> Indices:
        below = np.cumsum(self.chains.membership, axis=0)
        return (below[:-1] < self.chains.rng.random(self.chains.shape) * below[-1]).sum(axis=0)

    def _draw_shares(self, shares: Shares, component: Indices) -> None:
        chains, rng = self.chains, self.chains.rng
        options = np.array(
            [component.options.get(shares.key, -1) for component in chains.model.components]
        )
        taken = options[component][:, None] == np.arange(len(shares.options))[:, None]
        counts = ((taken & self._scored) @ self._population).transpose(1, 0, 2)
        logs = _log_gamma(shares.prior.concentration + counts, rng)
        # The data say nothing about the gamma variables' sum.
        total = _log_gamma(np.full(logs.shape[1:], shares.prior.concentration * len(logs)), rng)
        logs += total - log_sum(logs)
        chains.shared[:, chains.space.places[shares.name]] = logs.transpose(1, 2, 0)

    def _draw_spreads(self, counted: dict[Dimension, Any]) -> None:
        """The half-normal prior is not conjugate, so a t distribution at the mode proposes."""
        chains, space, places = self.chains, self.chains.space, self._spreads
        count, squares = np.zeros((2, *chains.shared.shape))
        squares[:, places] = chains.shared[:, space.effects] ** 2 @ self._effects_by_spread
        count[:, places] = self._effects_by_spread.sum(axis=0)
        for dimension, counts in counted.items():
            own = space.places[dimension.group.sd]
            count[:, own] += counts @ self._population
            squares[:, own] += (chains.effects[dimension] ** 2 * counts) @ self._population
        free, squares, prior = count[:, places] - 1, squares[:, places], space.spread[places] ** 2
        root = np.sqrt(free**2 + 4 * squares / prior)
        variance = np.where(free > 0, 2 * squares / (root + abs(free)), (root - free) * prior / 2)
        mode = 0.5 * np.log(variance)
        width = np.minimum((2 * squares / variance + 2 * variance / prior) ** -0.5, 2)
        both = np.array([chains.shared[:, places], mode])
        both[1] += width * chains.rng.standard_t(TAIL, mode.shape)
        grown = np.exp(2 * np.clip(both, -150, 150))
        logs = -free * both - squares / (2 * grown) - grown / (2 * prior)
        logs += (TAIL + 1) / 2 * np.log1p(((both - mode) / width) ** 2 / TAIL)
        chains.shared[:, places] = np.where(chains.accepts(logs[1] - logs[0]), both[1], both[0])


class _Trade:
    """The directions in which one parameter's coefficients and effects make up for each other.

    Raising a mean and lowering everyone's effect is one. Only normal priors change along them.
    """

    def __init__(self, chains: Chains, line: Line) -> None:
        self.chains, space = chains, chains.space
        free = np.flatnonzero(~space.held[line.places])
        anchors = {
            dimension: sparse.csr_array(dimension.anchor)[free] for dimension in line.dimensions
        }
        left = sparse.csr_array(line.design)[free]
        for dimension, anchor in anchors.items():
            left = left - anchor @ space.loadings(dimension)
        sizes, vectors = np.linalg.eigh((left @ left.T).toarray())
        self.places, self.basis = line.places[free], vectors[:, sizes < 1e-13 * left.shape[1]].T
        self.size = len(self.basis)
        self.paid = {dimension: self.basis @ anchor for dimension, anchor in anchors.items()}

    def draw(self, counted: dict[Dimension, Any]) -> None:
        chains, places = self.chains, self.places
        prior = chains.space.precisions(chains.shared)[:, places]
        precision = (self.basis * prior[:, None]) @ self.basis.T
        pull = (prior * (chains.space.centre[places] - chains.shared[:, places])) @ self.basis.T
        for dimension, paid in self.paid.items():
            weights = counted[dimension] / chains.sd(dimension) ** 2
            precision = precision + (paid * weights[:, None]) @ paid.T
            pull += (weights * chains.effects[dimension]) @ paid.T
        noise = np.linalg.cholesky(precision) @ chains.rng.standard_normal((*pull.shape, 1))
        step = np.linalg.solve(precision, pull[..., None] + noise)[..., 0]
        chains.shared[:, places] += step @ self.basis
        for dimension, paid in self.paid.items():
            chains.effects[dimension] = chains.effects[dimension] - step @ paid


def _log_gamma(shape: Floats, rng: np.random.Generator) -> Floats:
    """With a small shape the variable itself would round to 0."""
    return np.log(rng.gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape
