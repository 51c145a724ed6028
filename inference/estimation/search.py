"""Climbing the likelihood of one population, or of one person, from a starting point."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ...agents.assignment import Floats, Indices
from ..likelihood.arrays import distinct
from ..model.compiled import CompiledLikelihood
from ..model.hierarchy import Hierarchy

# How near an estimate may come to an end of its range, as a share of the range.
MARGIN = 1e-9
# An end is a stationary point of the search, so a search that starts there is moved off it.
NUDGE = 0.03
# For central differences: of the likelihood, and of its gradient.
STEP, WIDE_STEP = 1e-5, 2e-4


class SearchSpace:
    """A population's variables as one row of unbounded numbers.

    A parameter's place in its range is the squared sine of its number, and shares are in
    proportion to squares. On a logit scale, a search that strayed near an end would stay there.
    """

    def __init__(self, model: Hierarchy) -> None:
        self.shares = [shares.name for shares in model.shares.values()]
        self.priors = {
            str(predictor.intercept): predictor.prior for predictor in model.predictors.values()
        }
        # In a range so wide that the typical value lies at its very start, the angle is warped
        # by this shift of the logit. The plausible values then take up a good part of it.
        self.shifts = {name: min(prior.location + 3, 0) for name, prior in self.priors.items()}
        self.places: dict[str, Any] = {}
        self.size = 0
        grouped = {name for line in model.linear for g in line.groups for name in (g.sd, g.effect)}
        for name, axes in (axis for axis in model.axes.items() if axis[0] not in grouped):
            lengths = [len(labels) for labels in axes.values()][1:]
            self.places[name] = slice(self.size, self.size + lengths[0]) if lengths else self.size
            self.size += lengths[0] if lengths else 1

    def numbers_of(self, names: Any) -> Indices:
        places = (np.arange(self.size)[self.places[name]] for name in names if name)
        return np.hstack([np.empty(0, dtype=np.intp), *places])

    def variables(self, numbers: Floats) -> dict[str, Floats]:
        parts = {name: numbers[..., place] for name, place in self.places.items()}
        for name in self.shares:
            squares = parts[name] ** 2 + MARGIN
            parts[name] = squares / squares.sum(axis=-1, keepdims=True)
        odds = np.log((np.sin(numbers) ** 2 + MARGIN) / (np.cos(numbers) ** 2 + MARGIN))
        return parts | {
            name: odds[..., self.places[name]] + self.shifts[name] for name in self.priors
        }

    def start(self, rng: np.random.Generator | None = None, wide: bool = False) -> Floats:
        """The priors' typical values, a draw from around them, or if `wide`, one from anywhere."""
        numbers = rng.normal(size=self.size) if rng else np.zeros(self.size)
        for name in self.shares:
            weights = np.exp(numbers[self.places[name]])
            numbers[self.places[name]] = np.sqrt(weights / weights.sum())
        for name, prior in self.priors.items():
            location, width = (
                (0, 3.5) if wide else (prior.location - self.shifts[name], prior.width)
            )
            place = expit(location + width * numbers[self.places[name]])
            numbers[self.places[name]] = np.arcsin(np.sqrt(place))
        return self.nudged(numbers)

    def nudged(self, numbers: Floats) -> Floats:
        start = numbers.copy()
        for place in map(self.places.get, self.shares):
            start[place] = np.maximum(np.abs(start[place]) / np.linalg.norm(start[place]), NUDGE)
        for place in map(self.places.get, self.priors):
            start[place] = np.clip(np.arcsin(abs(np.sin(start[place]))), NUDGE, np.pi / 2 - NUDGE)
        return start


class Peak(NamedTuple):
    cost: float
    numbers: Floats


class Climber:
    """For `people` who share all numbers. The cost is minus their weighted log-likelihood."""

    def __init__(self, likelihood: CompiledLikelihood, space: SearchSpace, people: Indices) -> None:
        self._likelihood, self._space, self.people = likelihood, space, people
        self._model = model = likelihood.model
        self._cells = np.flatnonzero(np.isin(likelihood.person, people))
        rows = likelihood.first[self._cells]
        self._designs = [
            (predictor, predictor.design[predictor.cell[rows]].T)
            for predictor in model.predictors.values()
        ]
        # The numbers that reach the rules, and those that reach only the shares.
        names = [
            name
            for predictor in model.predictors.values()
            for name in (predictor.intercept, predictor.slopes)
        ]
        self._ruling = space.numbers_of(names)
        self._sharing = np.setdiff1d(np.arange(space.size), self._ruling)
        self._steps = [_both_ways(space.size, names) for names in (self._ruling, self._sharing)]
        points = len(self._steps[0])
        self._linear = np.zeros((points, len(likelihood.keys), len(likelihood.first)))
        self._logs = np.zeros((len(model.components), points, len(model.people)))
        # People with the same covariates have the same shares, so one stands for all.
        shifts = [shift for shares in model.shares.values() for shift in shares.shifts]
        traits = [shift.cell[model.sample.first_rows[people]] for shift in shifts]
        first, kind = distinct(0 * people, *traits) if shifts else ([0], 0 * people)
        self._typical, self._kind = people[first], kind

    def cost(self, numbers: Floats, weights: Floats) -> tuple[float, Floats]:
        """With its gradient. `weights` has one for each of `people`."""
        counted = np.flatnonzero(weights)
        people, weights = self.people[counted], weights[counted]
        variables = self._space.variables(numbers + self._steps[0])
        for key, (predictor, design) in enumerate(self._designs):
            slopes = variables[predictor.slopes] @ design if predictor.slopes else 0.0
            self._linear[:, key, self._cells] = (
                variables[str(predictor.intercept)][:, None] + slopes
            )
        self._likelihood.fill(self._logs, self._linear, range(len(self._logs)), people)
        logs, gradient = self._logs[..., people], np.empty(len(numbers))
        if not self._model.shares:
            sums = logs[0] @ weights
            gradient[self._ruling] = _slopes(sums)
            return -sums[0], -gradient
        # A mixture's slope is the mean of its components' slopes, weighted by membership.
        shares = self._log_shares(numbers + self._steps[1])[..., self._kind[counted]]
        total = np.logaddexp.reduce(joint := logs[:, 0] + shares[0])
        members = np.exp(joint - total) * weights
        gradient[self._ruling] = _slopes(np.einsum("cdp,cp->d", logs, members))
        gradient[self._sharing] = _slopes(np.einsum("dcp,cp->d", shares, members))
        return -float(total @ weights), -gradient

    def climb(self, start: Floats, weights: Floats, axes: Floats | None = None) -> Peak:
        """`axes` are directions in which the cost is known to be about equally steep."""
        basis = np.eye(len(start)) if axes is None else axes

        def cost(steps: Floats) -> tuple[float, Floats]:
            value, gradient = self.cost(start + basis @ steps, weights)
            return value, gradient @ basis

        gtol = 1e-5 if axes is None else 1e-3
        options = {"ftol": 1e-12, "gtol": gtol, "maxcor": 30, "maxiter": 1000}
        found = minimize(cost, 0 * start, jac=True, method="L-BFGS-B", options=options)
        return Peak(float(found.fun), start + basis @ found.x)

    def curvatures(self, numbers: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The eigenvalues of the cost's Hessian, and its eigenvectors as columns."""
        steps = WIDE_STEP * np.eye(len(numbers))
        up, down = (
            [self.cost(numbers + step, weights)[1] for step in way] for way in (steps, -steps)
        )
        hessian = np.subtract(up, down) / (2 * WIDE_STEP)
        # Scaling all the numbers of some shares changes nothing. That is no ridge of the model.
        for place in map(self._space.places.get, self._space.shares):
            hessian[place, place] += len(self.people) * np.outer(numbers[place], numbers[place])
        return np.linalg.eigh((hessian + hessian.T) / 2)

    def _log_shares(self, points: Floats) -> Floats:
        """Points × components × kinds of people."""
        every = np.repeat(points[:, None], len(self._model.populations), axis=1)
        return self._model.log_weights(self._space.variables(every), people=self._typical)


def _both_ways(size: int, which: Indices) -> Floats:
    steps = STEP * np.eye(size)[which]
    return np.concatenate([np.zeros((1, size)), steps, -steps])


def _slopes(values: Floats) -> Floats:
    up, down = values[1:].reshape(2, -1)
    return (up - down) / (2 * STEP)
