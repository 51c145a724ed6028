"""A costly move for populations that mix slowly: means and spreads, with the people summed out.

Each person gets a lattice of candidate values, of which their present one is a member. With the
candidates' likelihoods known, the population can take many steps at no further cost. Each person
then takes one candidate, by its weight. This is conditional importance sampling, on a lattice.
"""

from collections.abc import Mapping

import numpy as np

from ....agents.assignment import Floats
from ...model.compiled import log_sum
from ..convergence import ess_and_r_hat
from .chains import Chains

# Fibonacci numbers make an even lattice in two dimensions.
CANDIDATES, STRIDES = 21, (1, 13)
STEPS = 24


class LatticeMove:
    """For the two parameters whose populations mixed worst in the `drawn` variables."""

    def __init__(self, chains: Chains, drawn: Mapping[str, Floats]) -> None:
        self.chains, model, space = chains, chains.model, chains.space
        self._population = model.sample.population
        self._members = np.eye(len(model.populations))[self._population]
        found = []
        for key, predictor in model.predictors.items():
            if (group := predictor.own_level) and predictor.pooled:
                names = str(predictor.intercept), group.sd
                values = np.stack([drawn[names[0]], np.log(drawn[names[1]])], axis=-1)
                ess = ess_and_r_hat(values.reshape(-1, values[0, 0].size), len(values))[0].min()
                own = values[..., self._population, 0] + drawn[group.effect]
                dimension = next(
                    dimension
                    for dimension in space.lines[key].dimensions
                    if dimension.group is group
                )
                places = np.stack([space.places[name] for name in names], axis=-1)
                found.append((ess, key, dimension, places, values, own))
        slowest = sorted(found, key=lambda pair: pair[0])[: len(STRIDES)]
        self.usable = bool(slowest)
        if not slowest:
            return
        _, keys, self._dimensions, places, values, own = zip(*slowest, strict=True)
        self.reach = chains.reach(keys)
        # Populations × (mean, log of the spread, and those of the second parameter).
        self._places = np.concatenate(places, axis=-1)
        apart = np.concatenate(values, axis=-1).reshape(-1, *self._places.shape)
        self._apart = apart - apart.mean(axis=0)
        # Candidates follow a t distribution with 2 degrees of freedom, for each person.
        self._centre, self._scale = (
            summary(own, axis=(1, 2))[:, None] for summary in (np.mean, np.std)
        )
        self._turns = np.outer(STRIDES[: len(keys)], np.arange(CANDIDATES)) / CANDIDATES

    def step(self) -> None:
        chains, rng = self.chains, self.chains.rng
        values, logs = self._candidates()
        shared, weights = chains.shared, self._weights(chains.shared, values, logs)
        density = self._density(shared, weights)
        for _ in range(STEPS):
            # A warm-up draw, less their mean, is a step of the posterior's own shape.
            steps = self._apart[rng.integers(len(self._apart), size=len(shared))]
            size = rng.choice([-1, 1], (*steps.shape[:2], 1)) * np.exp(rng.uniform(-2, 0.3))
            after = shared.copy()
            after[:, self._places] += size * steps + 0.02 * rng.standard_normal(steps.shape)
            tried = self._weights(after, values, logs)
            accepted = chains.accepts((new := self._density(after, tried)) - density)
            shared = np.where(accepted[:, chains.space.population], after, shared)
            weights = np.where(accepted[:, self._population], tried, weights)
            density = np.where(accepted, new, density)
        taken = np.argmax(weights + rng.gumbel(size=weights.shape), axis=0)
        own = np.take_along_axis(values, taken[None, None], axis=1)[:, 0]
        chains.shared = shared
        chains.effects |= dict(zip(self._dimensions, own - self._means(shared), strict=True))
        chains.scores = chains.tried(self.reach)

    def _candidates(self) -> tuple[Floats, Floats]:
        """Parameters × candidates × chains × people, and each one's likelihood over its density."""
        chains, means = self.chains, self._means(self.chains.shared)
        own = means + np.array([chains.effects[dimension] for dimension in self._dimensions])
        standard = (own - self._centre) / self._scale
        below = 0.5 + standard / (2 * np.sqrt(2 + standard**2))
        below = (below[:, None] + self._turns[..., None, None]) % 1
        standard = (2 * below - 1) / np.sqrt(2 * below * (1 - below) + 1e-300)
        values = self._centre[:, None] + self._scale[:, None] * standard
        logs = [chains.scores.total]
        for effects in values.swapaxes(0, 1)[1:] - means:
            changed = dict(zip(self._dimensions, effects, strict=True))
            logs.append(chains.tried(self.reach, effects=changed).total)
        return values, np.array(logs) + 1.5 * np.log(2 + standard**2).sum(axis=0)

    def _means(self, shared: Floats) -> Floats:
        return shared[:, self._places[self._population, ::2]].transpose(2, 0, 1)

    def _weights(self, shared: Floats, values: Floats, logs: Floats) -> Floats:
        log_sd = shared[:, self._places[self._population, 1::2]].transpose(2, 0, 1)
        standard = (values - self._means(shared)[:, None]) * np.exp(-log_sd)[:, None]
        return logs - 0.5 * (standard**2).sum(axis=0) - log_sd.sum(axis=0)

    def _density(self, shared: Floats, weights: Floats) -> Floats:
        prior = self.chains.space.log_prior(shared)[:, self._places].sum(axis=-1)
        return prior + log_sum(weights) @ self._members
