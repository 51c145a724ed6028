"""A normal sketch of each person's likelihood, fitted to its slopes (Hyvärinen 2005).

The sketch sets the sizes and directions of proposals. The posterior does not depend on it.
"""

import numpy as np

from ....agents.assignment import Floats
from .chains import Chains
from .coordinates import EffectVector
from .normals import Conditional

# How many measurements the sketch so far is worth. It decides where a person has not moved.
INERTIA = 0.3
# For the slope in a common parameter.
STEP = 0.01


class Sketch:
    """In y, the effects plus their anchors, a log-likelihood is about tilt·y − y·curvature·y/2.

    The tilt also changes with the *common* parameters, of which a person has no level of their own.
    """

    def __init__(self, chains: Chains, vector: EffectVector) -> None:
        self.chains, self.vector, space, model = chains, vector, chains.space, chains.model
        self.lines = [space.lines[dimension.key] for dimension in vector.dimensions]
        self.reach = chains.reach({line.key for line in self.lines})
        rules = {*model.estimated[self.lines[0].key].rules}
        self._common = [
            line
            for key, line in space.lines.items()
            if rules & {*model.estimated[key].rules} and not model.predictors[key].own_level
        ]
        # Where each one's intercept is, for each person.
        self._intercepts = np.array(
            [space.places[str(model.predictors[line.key].intercept)] for line in self._common], int
        ).reshape(-1, len(model.populations))[:, chains.by_population]
        # The shared numbers on which the people's sketched distributions depend.
        places = [vector.log_sd, *(at for _, at in vector.blocks), *(x.places for x in self.lines)]
        self.places = np.concatenate([*places, self._intercepts], axis=None)
        size, people = len(self.lines), chains.shape[1]
        # The curvature, and then a column for each common parameter.
        self._bend = np.zeros((size, size + len(self._common), people))
        self._tilt = np.zeros((size, people))
        self._measured: list[tuple[Floats, ...]] = []

    def anchors(self, shared: Floats) -> Floats:
        """Each effect's, and then the common parameters' intercepts."""
        anchors = np.empty((self._bend.shape[1], *self.chains.shape))
        for line, dimension in zip(self.lines, self.vector.dimensions, strict=True):
            anchors[dimension.row] = shared[:, line.places] @ dimension.anchor
        anchors[len(self.lines) :] = shared[:, self._intercepts].swapaxes(0, 1)
        return anchors

    def position(self) -> Floats:
        effects = self.chains.effects[self.vector]
        return self.anchors(self.chains.shared)[: len(effects)] + effects

    def conditional(self, shared: Floats) -> Conditional:
        """About the distribution of each person's effects, given these shared numbers."""
        population = self.chains.population(self.vector, shared)
        return Conditional(population, self._bend, self._tilt, self.anchors(shared))

    def measure(self) -> None:
        chains, effects = self.chains, self.chains.effects[self.vector]
        precision = self._bend[:, : len(effects), None] + chains.population(self.vector).precision
        slopes = np.empty((len(effects) + len(self._common), *chains.shape))
        for row, line in enumerate(self.lines):
            step = 0.2 * chains.two_humped(chains.shape) / np.sqrt(precision[row, row])
            step = np.copysign(np.maximum(abs(step), 1e-6), step)
            moved = effects.copy()
            moved[row] += step
            tried = chains.tried(chains.reach([line.key]), effects={self.vector: moved})
            slopes[row] = (tried.total - chains.scores.total) / step
        for row, (line, places) in enumerate(zip(self._common, self._intercepts, strict=True)):
            shared = chains.shared.copy()
            shared[:, places] += (step := STEP * chains.rng.choice([-1, 1], (len(shared), 1)))
            tried = chains.tried(chains.reach([line.key]), shared)
            slopes[len(effects) + row] = (tried.total - chains.scores.total) / step
        commons = self.anchors(chains.shared)[len(effects) :]
        self._measured.append((self.position(), slopes, commons))

    def revise(self) -> None:
        """Regress the slopes on the positions, and keep the part that bends downwards."""
        if not self._measured:
            return
        # People × dimensions × measurements.
        positions, slopes, commons = (
            np.concatenate(each, axis=1).transpose(2, 0, 1)
            for each in zip(*self._measured, strict=True)
        )
        self._measured = []
        slopes, common_slopes = np.split(slopes, [len(self.lines)], axis=1)
        before = self._bend[:, : len(self.lines)].transpose(2, 0, 1)
        prior = self.chains.population(self.vector).precision.mean(axis=2).transpose(2, 0, 1)
        assumed = INERTIA * np.linalg.inv(before + prior)
        centre = positions.mean(axis=2, keepdims=True)
        apart = positions - centre
        root = np.linalg.cholesky(apart @ apart.mT + assumed)
        inverse = np.linalg.inv(root)
        bend = root.mT @ (before @ assumed - slopes @ apart.mT) @ inverse.mT
        sizes, axes = np.linalg.eigh((bend + bend.mT) / 2)
        axes = inverse.mT @ axes
        curvature = (axes * np.maximum(sizes, 0)[:, None]) @ axes.mT
        crossed = -inverse.mT @ inverse @ apart @ common_slopes.mT
        tilt = (slopes + crossed @ commons).mean(axis=2, keepdims=True) + curvature @ centre
        self._bend = np.ascontiguousarray(np.dstack([curvature, crossed]).transpose(1, 2, 0))
        self._tilt = np.ascontiguousarray(tilt[..., 0].T)
