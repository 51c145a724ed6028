"""Each study's likelihood, with people's own effects integrated out by adaptive quadrature.

Naylor and Smith's iteration places each person's Gauss-Hermite nodes by the moments of their
posterior. Derivatives are differences of the package's compiled likelihood.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import logit, logsumexp, softmax

from ...agents.assignment import Floats, Indices
from ...runtime.errors import InputError
from ..model.compiled import CompiledLikelihood
from ..model.hierarchy import Hierarchy

# Nodes along each axis, by the number of personal parameters.
NODES = {0: 1, 1: 7, 2: 4, 3: 3, 4: 3}
# The most numbers that are handed to the compiled loop at once.
BATCH = 4_000_000


class MarginalLikelihood:
    """Of one sample. A *point* holds each parameter's typical value, then the logs of spreads."""

    def __init__(self, model: Hierarchy, nodes: int | None = None) -> None:
        rule, declared = model.rules[0], model.rules[0].parameters()
        self.priors = {key: predictor.prior for key, predictor in model.predictors.items()}
        places = [(getattr(rule, k) - p.low) / (p.high - p.low) for k, p in self.priors.items()]
        self.defaults = logit(np.clip(places, 0, 1))
        self.personal = [
            name
            for name in self.priors
            if name != "lapse" and not declared[name].shared  # type: ignore[attr-defined]
        ]
        if model.shares or len(self.personal) not in NODES:
            raise InputError(
                f"A collection estimates at most {max(NODES)} personal parameters, and no discrete "
                f"one. Hold some of {rule.label}, or declare them shared."
            )
        self.nodes = nodes or NODES[len(self.personal)]
        # With one thread, the pool starts none.
        self._compiled = CompiledLikelihood(model, ThreadPoolExecutor(1), 1)
        self._own = [list(self.priors).index(name) for name in self.personal]
        self._people = len(model.people)

    def at(self, points: Floats, effects: Floats, people: Indices) -> Floats:
        """Points × nodes × people, given `effects`: the personal values, nodes × people × those."""
        compiled, count, nodes = self._compiled, len(self.priors), len(effects)
        typical = points[:, :count].copy()
        typical[:, self._own] = 0
        # The typical personal values and the spreads reach only the density of the effects.
        distinct, kind = np.unique(typical, axis=0, return_inverse=True)
        cells = np.flatnonzero(np.isin(compiled.person, people))
        own = effects[:, np.searchsorted(people, compiled.person[cells])].transpose(0, 2, 1)
        size = max(BATCH // (nodes * count * len(compiled.person)), 1)
        logs = []
        for part in np.split(distinct, range(size, len(distinct), size)):
            linear = np.empty((len(part), nodes, count, len(compiled.person)))
            linear[..., cells] = part[:, None, :, None]
            for number, key in enumerate(self._own):
                linear[:, :, key, cells] = own[:, number]
            out = np.empty((1, len(part) * nodes, self._people))
            compiled.fill(out, linear.reshape(out.shape[1], count, -1), [0], people)
            logs.append(out[0][:, people].reshape(len(part), nodes, -1))
        centre, log_spread = (
            part[:, None, None] for part in (points[:, self._own], points[:, count:])
        )
        density = -0.5 * ((effects - centre) * np.exp(-log_spread)) ** 2 - log_spread
        return np.concatenate(logs)[kind.ravel()] + density.sum(axis=-1)


class Site:
    """The weighted people of one sample and pool, as a function of the pool's point."""

    def __init__(
        self, likelihood: MarginalLikelihood, people: Indices, weights: Floats, start: Floats
    ) -> None:
        self._likelihood, self._people, self._weights = likelihood, people, weights
        names, axes = list(likelihood.priors), len(likelihood.personal)
        nodes, masses = hermegauss(likelihood.nodes)
        grid = np.array(list(product(range(len(nodes)), repeat=axes)), dtype=np.intp)
        self._nodes = nodes[grid]
        self._log_masses = (np.log(masses) + nodes**2 / 2)[grid].sum(axis=1)
        own = [names.index(name) for name in likelihood.personal]
        self._centre = np.tile(start[own], (len(people), 1))
        self._root = np.tile(np.diag(np.exp(start[len(names) :])), (len(people), 1, 1))
        widths = [prior.width for prior in likelihood.priors.values()]
        self._step = 0.01 * np.minimum([*widths, *[1.0] * axes], 1.0)
        self._curvature: tuple[Floats, Floats] | None = None
        self.adapt(start, 6)

    def adapt(self, point: Floats, times: int = 2) -> None:
        for _ in range(times if self._nodes.size else 0):
            effects = self._effects()
            shares = softmax(self._terms(point[None])[0], axis=0)
            self._centre = np.einsum("qp,qpk->pk", shares, effects)
            apart = effects - self._centre
            moments = np.einsum("qp,qpk,qpl->pkl", shares, apart, apart)
            # Nodes close in by steps, lest all of a person's weight fall on one of them.
            self._root = np.linalg.cholesky(0.9 * moments + 0.1 * self._root @ self._root.mT)

    def value(self, points: Floats) -> Floats:
        return logsumexp(self._terms(points), axis=1) @ self._weights

    def gradient(self, point: Floats) -> tuple[Floats, Floats]:
        """With the outer product of people's scores: a rough information, at no further cost."""
        steps = np.diag(self._step)
        up, down = np.split(logsumexp(self._terms(point + np.vstack([steps, -steps])), axis=1), 2)
        scores = (up - down) / (2 * self._step[:, None])
        return scores @ self._weights, (scores * self._weights) @ scores.T

    def information(self, point: Floats) -> Floats:
        """Minus the second derivatives, with any upward curvature turned downward.

        They are costly, so they serve again within about two standard errors of each value.
        """
        if self._curvature:
            apart, known = point - self._curvature[0], self._curvature[1]
            if apart @ known @ apart < 4 * len(point):
                return known
        self._curvature = point, self._differenced(point)
        return self._curvature[1]

    def _differenced(self, point: Floats) -> Floats:
        size, steps = len(point), np.diag(self._step)
        first, second = np.array(list(combinations(range(size), 2)), np.intp).reshape(-1, 2).T
        steps = np.vstack([steps, steps[first] + steps[second]])
        values = self.value(point + np.vstack([np.zeros(size), steps, -steps]))
        bends = 2 * values[0] - np.add(*np.split(values[1:], 2))
        matrix = np.diag(bends[:size])
        matrix[first, second] = matrix[second, first] = (
            bends[size:] - bends[first] - bends[second]
        ) / 2
        roots, vectors = np.linalg.eigh(matrix)
        return (vectors * np.abs(roots)) @ vectors.T / np.outer(self._step, self._step)

    def _effects(self) -> Floats:
        return self._centre + np.einsum("pkl,ql->qpk", self._root, self._nodes)

    def _terms(self, points: Floats) -> Floats:
        volume = np.log(np.einsum("pkk->pk", self._root)).sum(axis=1)
        joint = self._likelihood.at(points, self._effects(), self._people)
        return joint + self._log_masses[:, None] + volume
