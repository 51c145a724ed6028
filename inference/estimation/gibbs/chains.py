"""The state of all chains, which advance side by side, and trying a change to it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....agents.assignment import Floats
from ...model.compiled import CompiledLikelihood, log_sum
from .coordinates import Coordinates, Dimension, Line

type Personal = Mapping[Dimension, Floats]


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
    """`shared` is chains × numbers, and `effects` holds chains × people for each dimension."""

    def __init__(self, likelihood: CompiledLikelihood, count: int, seed: int) -> None:
        self.likelihood, self.model = likelihood, likelihood.model
        self.space = space = Coordinates(likelihood)
        self.rng = np.random.Generator(np.random.SFC64(seed))
        self.shape = count, len(self.model.people)
        self.shared = space.start(count, self.rng)
        self.effects = {
            dimension: self.from_population(dimension) for dimension in space.dimensions
        }
        # Where every person is one cell, nothing needs spreading from people to cells.
        self._person: Any = (
            slice(None) if len(likelihood.person) == self.shape[1] else likelihood.person
        )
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

    def sd(self, dimension: Dimension, shared: Floats | None = None) -> Floats:
        return np.exp((self.shared if shared is None else shared)[:, dimension.log_sd])

    def from_population(self, dimension: Dimension) -> Floats:
        return self.sd(dimension) * self.rng.standard_normal(self.shape)

    def tried(
        self, reach: Affected, shared: Floats | None = None, effects: Personal | None = None
    ) -> ChainScores:
        """The scores with these shared numbers, and these effects in place of the present ones."""
        shared, effects = self.shared if shared is None else shared, effects or {}
        linear, by_component, weights, _ = self.scores
        if reach.lines:
            linear, by_component = linear.copy(), by_component.copy()
            for line in reach.lines:
                values = shared[:, line.places] @ line.design
                for dimension in line.dimensions:
                    own = effects.get(dimension, self.effects[dimension])[:, self._person]
                    values += own if dimension.loading is None else own * dimension.loading
                linear[:, line.number] = values
        self.likelihood.fill(by_component, linear, reach.components)
        if not self.model.shares:
            return ChainScores(linear, by_component, weights, by_component[0])
        if reach.shares:
            weights = self.model.log_weights(self.space.variables(shared)).transpose(1, 0, 2)
        return ChainScores(linear, by_component, weights, log_sum(by_component + weights))

    def settle(self, reach: Affected, tried: ChainScores, effects: Personal, accepted: Any) -> None:
        """Take the tried scores and effects for the accepted chains × people."""
        for dimension, values in effects.items():
            self.effects[dimension] = np.where(accepted, values, self.effects[dimension])
        linear, by_component, weights, total = self.scores
        cells = accepted if accepted.shape[1] == 1 else accepted[:, self._person]
        for number in (line.number for line in reach.lines):
            linear[:, number] = np.where(cells, tried.linear[:, number], linear[:, number])
        total = np.where(accepted, tried.total, total)
        if self.model.shares:
            by_component = np.where(accepted, tried.by_component, by_component)
            weights = np.where(accepted, tried.weights, weights) if reach.shares else weights
        self.scores = ChainScores(
            linear, by_component if self.model.shares else total[None], weights, total
        )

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
