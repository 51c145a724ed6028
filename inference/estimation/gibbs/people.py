"""Moves of each person given the population. People are independent then, so all move at once."""

from collections import deque

import numpy as np

from ....agents.assignment import Floats
from .chains import Affected, Chains, Personal
from .coordinates import Dimension, Line

# How many of a chain's warm-up draws differential evolution is made from.
ARCHIVE = 100


class Evidence:
    """A normal sketch of what each person's own choices say about one of their effects.

    In y, the effect plus its anchor, their log-likelihood is about `tilt`·y − `curvature`·y²/2.
    The sketch sets the sizes and directions of proposals. The posterior does not depend on it.
    """

    def __init__(self, chains: Chains, line: Line, dimension: Dimension) -> None:
        self.line, self.dimension = line, dimension
        self.reach = chains.reach([line.key])
        self.curvature, self.tilt = np.zeros((2, chains.shape[1]))
        self._sums, self._count = np.zeros((3, chains.shape[1])), 0

    def anchor(self, shared: Floats) -> Floats:
        return shared[:, self.line.places] @ self.dimension.anchor

    def position(self, chains: Chains) -> Floats:
        return self.anchor(chains.shared) + chains.effects[self.dimension]

    def width(self, chains: Chains) -> Floats:
        """The effect's standard deviation, given all else."""
        return (self.curvature + chains.sd(self.dimension) ** -2) ** -0.5

    def measure(self, chains: Chains) -> None:
        step, effect = 0.5 * self.width(chains), chains.effects[self.dimension]
        up, down = (
            chains.tried(self.reach, effects={self.dimension: effect + change}).total
            for change in (step, -step)
        )
        bend, slope = (2 * chains.scores.total - up - down) / step**2, (up - down) / (2 * step)
        self._sums += np.mean([bend, slope, self.position(chains)], axis=1)
        self._count += 1

    def revise(self) -> None:
        if self._count:
            bend, slope, position = self._sums / self._count
            self.curvature = np.maximum(bend, 0)
            self.tilt = self.curvature * position + slope
            self._sums[:], self._count = 0, 0


class PersonMoves:
    """For the effects that belong to the same rules."""

    def __init__(self, chains: Chains, evidence: list[Evidence]) -> None:
        self.chains, self.evidence = chains, evidence
        self.reach = chains.reach({part.line.key for part in evidence})
        self._recent: deque[Floats] = deque(maxlen=ARCHIVE)
        self._archive: Floats | None = None

    def sweep(self) -> None:
        for evidence in self.evidence:
            self._walk(evidence)
        if self._archive is not None and len(self.evidence) > 1:
            self._differential_evolution(self._archive)
        self._redraw(1.0)
        self._redraw(0.5 if len(self.evidence) > 1 else 1.0)

    def remember(self) -> None:
        self._recent.append(
            np.array([evidence.position(self.chains) for evidence in self.evidence])
        )

    def revise(self) -> None:
        if len(self._recent) > 1:
            self._archive = np.stack(self._recent, axis=1).reshape(len(self.evidence), -1)

    def _walk(self, evidence: Evidence) -> None:
        """A step in one effect, of a random size, since two explanations may differ in width."""
        chains = self.chains
        size = 2.2 * np.exp(0.5 * chains.rng.standard_normal())
        step = size * evidence.width(chains) * chains.two_humped(chains.shape)
        self._shift(evidence.reach, {evidence.dimension: step})

    def _differential_evolution(self, archive: Floats) -> None:
        """The difference of two of the person's warm-up draws follows a ridge, or spans a gap."""
        chains = self.chains
        each = chains.shape[0] * chains.shape[1]
        draws = chains.rng.integers(archive.shape[1] // each, size=(2, each))
        first, second = archive[:, draws * each + np.arange(each)].transpose(1, 0, 2)
        whole = chains.rng.random() < 0.3
        factor = 1.0 if whole else chains.rng.uniform(0.3, 1.0) * 1.7 / len(first) ** 0.5
        steps = (factor * (first - second)).reshape(-1, *chains.shape)
        self._shift(
            self.reach,
            dict(zip((evidence.dimension for evidence in self.evidence), steps, strict=True)),
        )

    def _shift(self, reach: Affected, steps: Personal) -> None:
        chains, moved, prior = self.chains, {}, np.zeros(1)
        for dimension, step in steps.items():
            now = chains.effects[dimension]
            moved[dimension] = now + step
            prior = prior - step * (now + moved[dimension]) * (0.5 / chains.sd(dimension) ** 2)
        self._try(reach, moved, prior)

    def _redraw(self, share: float) -> None:
        """A fresh draw from the population, which is what crosses between explanations."""
        chains, moved = self.chains, {}
        for dimension in (evidence.dimension for evidence in self.evidence):
            moved[dimension] = chains.from_population(dimension)
            if share < 1:
                chosen = chains.rng.random(chains.shape) < share
                moved[dimension] = np.where(chosen, moved[dimension], chains.effects[dimension])
        # The prior is the proposal, so the two cancel.
        self._try(self.reach, moved, 0.0)

    def _try(self, reach: Affected, moved: Personal, log_prior_ratio: Floats | float) -> None:
        chains = self.chains
        tried = chains.tried(reach, effects=moved)
        accepted = chains.accepts(tried.total - chains.scores.total + log_prior_ratio)
        chains.settle(reach, tried, moved, accepted)
