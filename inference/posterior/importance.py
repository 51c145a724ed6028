"""Adaptive importance sampling over standard normal unknowns, averaged over a fit's draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from ...agents.assignment import Floats, Indices

# This share of points comes from the unknowns' own distribution, which bounds the weights.
DEFENSIVE = 0.15
# A guide is moved until its points are worth this share of their number, or so many times.
EFFICIENT, MOST_MOVES = 0.25, 20
# Batches of this many points are drawn until the log's Monte Carlo error is small enough.
BATCH, MOST_BATCHES, PRECISE = 4000, 10, 0.03


@dataclass(frozen=True)
class Integrand:
    """`log` takes the number of a draw for each point, and points × `unknowns`."""

    log: Callable[[Indices, Floats], Floats]
    unknowns: int
    # Draws × numbers that move the place where the integrand is high.
    features: Floats


def integrate(terms: Sequence[Integrand], rng: np.random.Generator) -> tuple[float, float]:
    """The log of the terms' summed means, and its Monte Carlo standard error."""
    guides = [_Guide(term, rng) for term in terms]
    total = len(terms[0].features)
    draws = np.resize(np.arange(total), total * -(-BATCH // total))
    logs = np.empty(0)
    for _ in range(MOST_BATCHES):
        logs = np.append(logs, logsumexp([guide.sample(draws)[1] for guide in guides], axis=0))
        if (error := log_mean(logs)[1]) < PRECISE:
            break
    # More points cannot make up for a person whom only a few of the draws explain.
    by_draw = log_mean(logsumexp(logs.reshape(-1, total), axis=0))[1]
    return float(log_mean(logs)[0]), float(max(error, by_draw))


def log_mean(logs: Floats) -> tuple[Floats, Floats]:
    """Over the first axis, with its standard error, which is near 1 where one term is all of it."""
    error = np.sqrt(((softmax(logs, axis=0) - 1 / len(logs)) ** 2).sum(axis=0))
    return logsumexp(logs, axis=0) - np.log(len(logs)), error


class _Guide:
    """A multivariate t distribution of the unknowns, whose centre is linear in the features."""

    def __init__(self, integrand: Integrand, rng: np.random.Generator) -> None:
        self._integrand, self._rng = integrand, rng
        varying = integrand.features[:, np.ptp(integrand.features, axis=0) > 1e-9]
        standard = (varying - varying.mean(axis=0)) / varying.std(axis=0)
        self._features = np.column_stack([np.ones(len(standard)), standard])
        count, features = integrand.unknowns, self._features.shape[1]
        self._slopes, self._root = np.zeros((features, count)), np.eye(count)
        size = int(np.clip(80 * (count + features), 1000, 10_000))
        for move in range(MOST_MOVES if count else 0):
            draws = rng.integers(len(standard), size=size)
            points, logs = self.sample(draws)
            settled = _efficiency(logs) > 2 * EFFICIENT or (move and _efficiency(logs) > EFFICIENT)
            self._move(self._features[draws], points, _tempered(logs))
            if settled:
                break

    def sample(self, draws: Indices) -> tuple[Floats, Floats]:
        """A point for each of these draws, and the log of its weight."""
        rng, count = self._rng, self._integrand.unknowns
        points = rng.normal(size=(len(draws), count))
        if not count:
            return points, self._integrand.log(draws, points)
        # Heavier tails than these would waste most points where there are many unknowns.
        freedom, centre = 4 + count, self._features[draws] @ self._slopes
        stretch = np.sqrt(freedom / rng.chisquare(freedom, (len(draws), 1)))
        guided = centre + stretch * points @ self._root.T
        points = np.where(rng.random((len(draws), 1)) < DEFENSIVE, points, guided)
        standard = (points - centre) @ np.linalg.inv(self._root).T
        guide = stats.multivariate_t.logpdf(standard, np.zeros(count), df=freedom)
        guide -= np.log(np.diag(self._root)).sum()
        own = -0.5 * (points**2 + np.log(2 * np.pi)).sum(axis=1)
        mixed = np.logaddexp(np.log(DEFENSIVE) + own, np.log(1 - DEFENSIVE) + guide)
        return points, self._integrand.log(draws, points) + own - mixed

    def _move(self, features: Floats, points: Floats, weights: Floats) -> None:
        root = np.sqrt(weights)[:, None]
        self._slopes = np.linalg.lstsq(root * features, root * points, rcond=1e-3)[0]
        apart = root * (points - features @ self._slopes)
        self._root = np.linalg.cholesky(apart.T @ apart + 1e-10 * np.eye(points.shape[1]))


def _efficiency(logs: Floats) -> float:
    return float(1 / (softmax(logs) ** 2).sum() / len(logs))


def _tempered(logs: Floats) -> Floats:
    """Weights, evened out until enough points count to estimate a covariance from."""
    logs = np.maximum(logs - logs.max(), -1e6)
    if _efficiency(logs) >= EFFICIENT:
        return softmax(logs)
    power = brentq(
        lambda log_power: _efficiency(np.exp(log_power) * logs) - EFFICIENT, -20, 0, xtol=0.05
    )
    return softmax(np.exp(power) * logs)
