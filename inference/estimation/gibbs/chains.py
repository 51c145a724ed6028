"""The state of all chains, which advance side by side, and trying a change to it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from ....agents.assignment import Floats
from ...model.compiled import CompiledLikelihood
from .coordinates import Coordinates, EffectVector, Line
from .normals import Population
from .prior import SharedPrior

type Personal = Mapping[EffectVector, Floats]


class Affected(NamedTuple):
    """What has to be computed again when some numbers change."""

    lines: Sequence[Line]
    components: Sequence[int]
    shares: bool


class ChainScores(NamedTuple):
    # Chains × parameters × cells.
    linear: Floats
    # Components × chains × people: log-likelihoods, and the logs of the shares.
    by_component: Floats
    weights: Any
    # Chains × people.
    total: Floats


class Chains:
    """`shared` is chains × numbers, and `effects` holds the values of each vector of effects."""

    def __init__(
        self, likelihood: CompiledLikelihood, model: pm.Model, count: int, seed: int
    ) -> None:
        self.likelihood, self.model = likelihood, likelihood.model
        self.space = space = Coordinates(likelihood)
        self.prior = SharedPrior(space, model)
        self.rng = np.random.Generator(np.random.SFC64(seed))
        self.shape = count, len(self.model.people)
        self.shared = self.prior.start(count, self.rng)
        self.remainder = self.prior.remainder(self.shared)
        # With one population, or one cell for each person, nothing needs spreading out.
        self.by_population: Any = self.model.sample.population if self.model.by else slice(None)
        self._person: Any = (
            slice(None) if len(likelihood.person) == self.shape[1] else likelihood.person
        )
        self.effects = {vector: self.from_population(vector) for vector in space.vectors}
        linear = np.empty((count, len(space.lines), len(likelihood.person)))
        blank = np.empty((len(self.model.components), *self.shape))
        self.scores = ChainScores(linear, blank, 0.0, blank[0])
        everything = Affected(
            list(space.lines.values()), range(len(blank)), bool(self.model.shares)
        )
        self.scores = self.tried(everything)

    def reach(self, keys: Any) -> Affected:
        lines = [line for key, line in self.space.lines.items() if key in keys]
        components = self.likelihood.touched_by(line.key for line in lines)
        return Affected(lines, components, any(key in self.model.shares for key in keys))

    def population(self, vector: EffectVector, shared: Floats | None = None) -> Population:
        return Population(vector, self.shared if shared is None else shared, self.by_population)

    def from_population(self, vector: EffectVector) -> Floats:
        standard = self.rng.standard_normal((len(vector.dimensions), *self.shape))
        return self.population(vector).effects(standard)

    def tried(
        self, reach: Affected, shared: Floats | None = None, effects: Personal | None = None
    ) -> ChainScores:
        """The scores with these shared numbers, and these effects in place of the present ones."""
        shared, effects = (
            self.shared if shared is None else shared,
            {**self.effects, **(effects or {})},
        )
        linear, by_component, weights, _ = self.scores
        if reach.lines:
            linear, by_component = linear.copy(), by_component.copy()
            for line in reach.lines:
                values = shared[:, line.places] @ line.design
                for dimension in line.dimensions:
                    own = effects[dimension.vector][dimension.row][:, self._person]
                    values += own if dimension.loading is None else own * dimension.loading
                linear[:, line.number] = values
        self.likelihood.fill(by_component, linear, reach.components)
        if not self.model.shares:
            return ChainScores(linear, by_component, weights, by_component[0])
        if reach.shares:
            weights = self.model.log_weights(self.space.variables(shared)).transpose(1, 0, 2)
        total = np.logaddexp.reduce(by_component + weights)
        return ChainScores(linear, by_component, weights, total)

    def settle(self, reach: Affected, tried: ChainScores, effects: Personal, accepted: Any) -> None:
        """Take the tried scores and effects for the accepted chains × people."""
        for vector, values in effects.items():
            self.effects[vector] = np.where(accepted, values, self.effects[vector])
        linear, by_component, weights, total = self.scores
        cells = accepted if accepted.shape[1] == 1 else accepted[:, self._person]
        linear = np.where(cells[:, None], tried.linear, linear)
        total = np.where(accepted, tried.total, total)
        if self.model.shares:
            by_component = np.where(accepted, tried.by_component, by_component)
            weights = np.where(accepted, tried.weights, weights) if reach.shares else weights
        self.scores = ChainScores(
            linear, by_component if self.model.shares else total[None], weights, total
        )

    def move_to(self, shared: Floats) -> Any:
        """End a move that is reversible under the priors' closed forms. Gives the chains that go.

        The priors' remainder is a second test (delayed acceptance; Christen and Fox 2005).
        """
        moved = (shared != self.shared)[:, self.prior.in_remainder].any(axis=1)
        if not moved.any():
            self.shared = shared
            return np.ones((len(shared), 1), dtype=bool)
        remainder = self.remainder.copy()
        remainder[moved] = self.prior.remainder(shared[moved])
        going = self.accepts(remainder - self.remainder) | ~moved
        self.remainder = np.where(going, remainder, self.remainder)
        self.shared = np.where(going[:, None], shared, self.shared)
        return going[:, None]

    def accepts(self, log_ratio: Floats) -> Any:
        return log_ratio > -self.rng.standard_exponential(log_ratio.shape)

    def two_humped(self, shape: tuple[int, ...]) -> Floats:
        """Steps of about one standard deviation either way. Tiny ones would waste a pass."""
        normal = self.rng.standard_normal((2, *shape))
        return np.copysign(0.95, normal[0]) + 0.31 * normal[1]

    @property
    def membership(self) -> Floats:
        """Components × chains × people."""
        return np.exp(self.scores.by_component + self.scores.weights - self.scores.total)
