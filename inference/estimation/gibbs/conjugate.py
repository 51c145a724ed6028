"""Moves of the population given the people. They leave every likelihood that counts as it is."""

from typing import Any

import numpy as np
from scipy import sparse

from ....agents.assignment import Floats, Indices
from ...model.predictors import Shares
from .chains import Chains, Personal
from .coordinates import Line, cholesky_of
from .normals import inverse, log_diagonal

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
        correlated = {group for block in model.blocks for group in block.groups}
        groups = [group for line in model.linear for group in line.groups]
        places = [space.places[group.sd] for group in groups if group not in correlated]
        spreads = np.hstack([np.empty(0, dtype=np.intp), *places])
        self._spreads = spreads[~chains.prior.held[spreads]]
        self._population = np.eye(len(model.populations))[model.sample.population]
        self._effects_by_spread = 1.0 * (space.log_sd[space.effects, None] == self._spreads)
        self._read = {
            vector: np.array([[self._scored & (each.level >= 0)] for each in vector.dimensions])
            for vector in space.vectors
        }

    def sweep(self) -> None:
        chains, model = self.chains, self.chains.model
        for _ in range(SHARE_DRAWS if self._plain else 0):
            component = self._components()
            for shares in self._plain:
                self._draw_shares(shares, component)
            chains.scores = chains.tried(self._reweigh)
        counted = dict(self._read)
        if len(model.rules) > 1:
            rule = self._rule[self._components()]
            for vector, read in self._read.items():
                owners = model.estimated[vector.dimensions[0].key].rules
                counted[vector] = read & np.isin(rule, owners)
        precisions = {vector: chains.population(vector).precision for vector in counted}
        for trade in self._trades:
            trade.draw(counted, precisions)
        if len(self._spreads):
            self._draw_spreads(counted)
        for vector, counts in counted.items():
            for rows, places in vector.blocks:
                effects = chains.effects[vector][rows]
                self._walk_covariance(effects, counts[rows[0]], vector.log_sd[rows].T, places)
        unread = {vector: counts for vector, counts in counted.items() if not counts.all()}
        for vector, counts in unread.items():
            drawn = chains.from_population(vector)
            chains.effects[vector] = np.where(counts, chains.effects[vector], drawn)
        if unread:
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
        counts = ((taken & self._scored) @ self._population).swapaxes(1, 2)
        places, after = chains.space.places[shares.name], chains.shared.copy()
        prior = chains.prior.concentration[places]
        logs = _log_gamma(prior + counts, rng)
        # The data say nothing about the gamma variables' sum.
        total = _log_gamma(prior.sum(axis=-1) + np.zeros(logs.shape[:-1]), rng)
        after[:, places] = logs + (total - np.logaddexp.reduce(logs, axis=-1))[..., None]
        chains.move_to(after)

    def _draw_spreads(self, counted: Personal) -> None:
        """The priors are not conjugate, so a t distribution near the mode proposes."""
        chains, space, places = self.chains, self.chains.space, self._spreads
        count, squares = np.zeros((2, *chains.shared.shape))
        squares[:, places] = chains.shared[:, space.effects] ** 2 @ self._effects_by_spread
        count[:, places] = self._effects_by_spread.sum(axis=0)
        for vector, counts in counted.items():
            for totals, each in ((count, counts), (squares, chains.effects[vector] ** 2 * counts)):
                sums = (each @ self._population).swapaxes(0, 1)
                np.add.at(totals, np.s_[:, vector.log_sd], sums)  # type: ignore[arg-type]
        prior, count, squares = chains.prior, count[:, places], squares[:, places]
        centre, precision = prior.centre[places], prior.precision[places]
        # A log-normal prior enters as a wide half-normal one, and then shifts the mode.
        half = prior.spread[places] > 0
        scale = np.where(half, prior.spread[places] ** 2, np.exp(2 * centre + 4))
        free = count - 1
        root = np.sqrt(free**2 + 4 * squares / scale)
        variance = np.where(free > 0, 2 * squares / (root + abs(free)), (root - free) * scale / 2)
        variance += 1e-300
        bend = np.maximum(2 * squares / variance + 2 * variance / scale, 0.25)
        mode = (0.5 * np.log(variance) * bend + centre * precision) / (bend + precision)
        width = (bend + precision) ** -0.5
        both = np.array([chains.shared[:, places], mode])
        both[1] += width * chains.rng.standard_t(TAIL, mode.shape)
        grown = np.exp(2 * np.clip(both, -150, 150))
        logs = (half - count) * both - squares / (2 * grown) - half * grown / (2 * scale)
        logs -= 0.5 * precision * (both - centre) ** 2
        logs += (TAIL + 1) / 2 * np.log1p(((both - mode) / width) ** 2 / TAIL)
        after = chains.shared.copy()
        after[:, places] = np.where(chains.accepts(logs[1] - logs[0]), both[1], both[0])
        chains.move_to(after)

    def _walk_covariance(
        self, effects: Floats, counted: Any, log_sd: Indices, partial: Indices
    ) -> None:
        """A random-walk step in each spread and partial correlation of correlated effects."""
        chains, count = self.chains, counted @ self._population
        scatter = (effects[:, None] * (effects * counted)) @ self._population
        places = np.hstack([log_sd, partial])

        def log_density(shared: Floats) -> Floats:
            root = cholesky_of(shared[:, partial], len(effects))
            root = (root * np.exp(shared[:, log_sd, None])).transpose(2, 3, 0, 1)
            inverted = inverse(root)
            squares = np.einsum("ki...,ij...,kj...->...", inverted, scatter, inverted)
            prior = chains.prior.log_density(shared)[:, places].sum(axis=-1)
            return prior - 0.5 * squares - count * log_diagonal(root)

        now = log_density(chains.shared)
        sizes = 1.6 * np.exp(0.4 * chains.rng.standard_normal((places.shape[1], 1, 1)))
        steps = sizes * chains.two_humped((len(sizes), *now.shape)) / np.sqrt(count + 3)
        for column, step in zip(places.T, steps, strict=True):
            after = chains.shared.copy()
            after[:, column] += step
            accepted = chains.accepts((tried := log_density(after)) - now)
            after[:, column] = np.where(accepted, after[:, column], chains.shared[:, column])
            now = np.where(accepted & chains.move_to(after), tried, now)


class _Trade:
    """The directions in which one parameter's coefficients and effects make up for each other.

    Raising a mean and lowering everyone's effect is one. Only normal priors change along them.
    """

    def __init__(self, chains: Chains, line: Line) -> None:
        self.chains, space = chains, chains.space
        free = np.flatnonzero(~chains.prior.held[line.places])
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
        correlated = [block.groups for block in chains.model.blocks]
        self._tied = {
            dimension: [
                other
                for other in anchors
                if other is dimension
                or any({dimension.group, other.group} <= {*groups} for groups in correlated)
            ]
            for dimension in anchors
        }

    def draw(self, counted: Personal, precisions: Personal) -> None:
        chains, places = self.chains, self.places
        prior = chains.prior.precisions(chains.shared)[:, places]
        precision = (self.basis * prior[:, None]) @ self.basis.T
        pull = chains.prior.pull(chains.shared)[:, places] @ self.basis.T
        for dimension, paid in self.paid.items():
            vector, row = dimension.vector, dimension.row
            weights = precisions[vector][row] * counted[vector][row]
            pull += (weights * chains.effects[vector]).sum(axis=0) @ paid.T
            for other in self._tied[dimension]:
                precision = precision + (paid * weights[other.row, :, None]) @ self.paid[other].T
        noise = np.linalg.cholesky(precision) @ chains.rng.standard_normal((*pull.shape, 1))
        step = np.linalg.solve(precision, pull[..., None] + noise)[..., 0]
        after = chains.shared.copy()
        after[:, places] += step @ self.basis
        step *= chains.move_to(after)
        for dimension, paid in self.paid.items():
            chains.effects[dimension.vector][dimension.row] -= step @ paid


def _log_gamma(shape: Floats, rng: np.random.Generator) -> Floats:
    """With a small shape the variable itself would round to 0."""
    return np.log(rng.gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape
