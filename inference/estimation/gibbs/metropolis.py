"""Moves of each person given the population. People are independent then, so all move at once."""

from collections import deque

import numpy as np

from ....agents.assignment import Floats
from .normals import Conditional, Population, Standing, squared
from .score_matching import Sketch

# How many of a chain's warm-up draws differential evolution is made from.
ARCHIVE = 100
# The degrees of freedom of the t distribution that stands for a person's posterior.
TAIL = 8
TARGET_ACCEPTANCE = 0.35


class PersonMoves:
    # Of the likelihood, in a sweep.
    PASSES = 4

    def __init__(self, sketch: Sketch) -> None:
        self.sketch, self.chains, self.vector = sketch, sketch.chains, sketch.vector
        self._size = np.ones(self.chains.shape[1])
        self._recent: deque[Floats] = deque(maxlen=ARCHIVE)
        self._archive: Floats | None = None

    def sweep(self, gain: float) -> Standing:
        """With a `gain` above 0, later steps are adapted. Gives where people then stand."""
        conditional = self.sketch.conditional(self.chains.shared)
        if self._archive is not None:
            self._differential_evolution(conditional.population, self._archive)
        self._redraw(conditional.population)
        standing = conditional.standing(self.chains.effects[self.vector])
        for _ in range(2):
            self._crank_nicolson(conditional, standing, gain)
        return standing

    def remember(self) -> None:
        self._recent.append(self.sketch.position())

    def revise(self) -> None:
        self.sketch.revise()
        if len(self._recent) > 1:
            self._archive = np.stack(self._recent, axis=1).reshape(len(self._recent[0]), -1)

    def _crank_nicolson(self, conditional: Conditional, standing: Standing, gain: float) -> None:
        """A step that would always be accepted if the sketch, with a t's tails, were exact.

        After Cotter, Roberts, Stuart and White 2013, and Kamatani 2018.
        """
        rng, before = self.chains.rng, standing.standard
        power, length = (TAIL + len(before)) / 2, TAIL + squared(before)
        share = np.minimum(self._size * np.exp(0.5 * rng.standard_normal()), 1)
        scale = np.sqrt(length / (2 * rng.standard_gamma(power, length.shape)))
        after = np.sqrt(1 - share**2) * before + share * scale * rng.standard_normal(before.shape)
        moved, log_density = conditional.effects(after)
        proposal = power * np.log((TAIL + squared(after)) / length)
        accepted = self._try(moved, log_density - standing.log_density + proposal)
        np.copyto(standing.standard, after, where=accepted)
        np.copyto(standing.log_density, log_density, where=accepted)
        if gain:
            change = np.exp(gain * (accepted.mean(axis=0) - TARGET_ACCEPTANCE))
            self._size = np.minimum(self._size * change, 3)

    def _differential_evolution(self, population: Population, archive: Floats) -> None:
        """The difference of two of the person's warm-up draws follows a ridge, or spans a gap.

        After ter Braak and Vrugt 2008.
        """
        chains, effects = self.chains, self.chains.effects[self.vector]
        each = chains.shape[0] * chains.shape[1]
        draws = chains.rng.integers(archive.shape[1] // each, size=(2, each))
        first, second = archive[:, draws * each + np.arange(each)].transpose(1, 0, 2)
        whole = chains.rng.random() < 0.3
        factor = 1.0 if whole else chains.rng.uniform(0.3, 1.0) * 1.7 / len(first) ** 0.5
        moved = effects + (factor * (first - second)).reshape(effects.shape)
        self._try(moved, population.log_density(moved) - population.log_density(effects))

    def _redraw(self, population: Population) -> None:
        """Some or all effects afresh from the population, which crosses between explanations."""
        rng, effects = self.chains.rng, self.chains.effects[self.vector]
        ranks = rng.random(effects.shape)
        chosen = ranks <= np.maximum(ranks.min(axis=0), rng.choice([0, 0.5, 1]))
        fresh = rng.standard_normal(effects.shape)
        # The prior is the proposal, so the two cancel.
        self._try(
            population.effects(np.where(chosen, fresh, population.standardised(effects))), 0.0
        )

    def _try(self, moved: Floats, log_ratio: Floats | float) -> Floats:
        chains, reach, effects = self.chains, self.sketch.reach, {self.vector: moved}
        tried = chains.tried(reach, effects=effects)
        accepted = chains.accepts(tried.total - chains.scores.total + log_ratio)
        chains.settle(reach, tried, effects, accepted)
        return accepted
