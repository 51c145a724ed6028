"""A rule's posterior over several studies, by Laplace's approximation.

Each pool of people has its own level of some parameters, normal about the typical study's.
Newton's method finds the joint mode. The standard deviations between pools are set to their own
posterior mode, on the log scale, with all else integrated out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ...agents.assignment import Floats
from ...runtime.errors import InputError, unknown
from .likelihood import MarginalLikelihood, Site

MOST_STEPS = 60
# The search ends when a step would raise the log density by less.
TOLERANCE = 0.01
# The exact curvature, which is costly, takes over when a step would raise it by less than this.
NEAR = 10.0
LOG_SPREAD_SCALE = 0.25


@dataclass(frozen=True)
class Mode:
    # The typical study's point, and its covariance.
    mean: Floats
    covariance: Floats
    # For each of its values, the standard deviation between pools, and each pool's departure.
    between: Floats
    levels: Mapping[str, Floats]

    def of(self, pool: str) -> Floats:
        return self.mean + self.levels.get(pool, 0.0)


class Laplace:
    def __init__(
        self, likelihood: MarginalLikelihood, levels: Sequence[str], between: Mapping[str, float]
    ) -> None:
        names, priors = list(likelihood.priors), list(likelihood.priors.values())
        if strange := set(levels) - set(names):
            raise unknown("fitted parameter", min(strange), names, "in the family's levels")
        spreads = [likelihood.priors[name].spread for name in likelihood.personal]
        # A log-normal with the median of the rule's half-normal prior of a spread.
        self._centre = np.r_[[prior.location for prior in priors], np.log(0.67 * np.array(spreads))]
        self._width = np.r_[[prior.width for prior in priors], np.ones(len(spreads))]
        # The search starts from the rule's defaults. Far from the mode, the curvature misleads.
        reach = 2 * self._width
        first = np.r_[likelihood.defaults, self._centre[len(names) :]]
        self._first = np.clip(first, self._centre - reach, self._centre + reach)
        self._varied = np.array([names.index(name) for name in levels], dtype=np.intp)
        self._scales = np.array(
            [_between_scale(likelihood.priors[name], between.get(name)) for name in levels]
        )
        # How much people differ from each other also differs between studies.
        self._varied = np.r_[self._varied, np.arange(len(names), len(self._centre))]
        self._scales = np.r_[self._scales, np.full(len(spreads), LOG_SPREAD_SCALE)]

    @property
    def start(self) -> Mode:
        return Mode(self._first, np.diag(self._width**2), np.zeros(len(self._centre)), {})

    def mode(self, sites: Sequence[tuple[str, Site]], start: Mode) -> Mode:
        """`sites` come with their pools. The start changes only how long the search takes."""
        pools, size = list(dict.fromkeys(pool for pool, _ in sites)), len(self._centre)
        # The unknowns are the typical point, and then each pool's levels.
        maps = [self._map(pools.index(pool), len(pools)) for pool, _ in sites]
        parts = list(zip(maps, (site for _, site in sites), strict=True))
        levels = [(start.of(pool) - start.mean)[self._varied] for pool in pools]
        found = np.concatenate([start.mean, *levels])
        centre = np.pad(self._centre, (0, len(found) - size))
        gain, near = np.inf, False
        for number in range(MOST_STEPS):
            for to, site in parts:
                site.adapt(to @ found)
            near = near or gain < NEAR
            gradient, information = np.zeros(len(found)), np.zeros(1)
            for to, site in parts:
                slope, rough = site.gradient(to @ found)
                gradient += to.T @ slope
                curvature = site.information(to @ found) if near else rough
                information = information + to.T @ curvature @ to
            between = self._between(information, gradient + information @ (found - centre))
            precision = self._precision(between, len(found))
            gradient = gradient - precision * (found - centre)
            covariance = np.linalg.inv(information + np.diag(precision))
            step = covariance @ gradient
            gain = step @ gradient / 2

            def density(at: Floats, precision: Floats = precision) -> float:
                fitted = sum(site.value((to @ at)[None])[0] for to, site in parts)
                return fitted - precision @ (at - centre) ** 2 / 2

            here = density(found)
            step /= max(1.0, np.abs(step[:size] / self._width).max())
            shares = (0.5**halvings for halvings in range(8))
            # A step that overshoots gains far less than its slope promises.
            least = 0.2 * step @ gradient
            share = next((s for s in shares if density(found + s * step) > here + s * least), 0.0)
            found = found + share * step
            # Quadrature is not exact, so the search may circle within a standard error of the mode.
            circling = not share or number >= MOST_STEPS // 3
            if near and gain < (1 if circling else TOLERANCE):
                break
        else:
            raise InputError(
                "The collection's estimates do not settle. Give the rule narrower priors, or "
                "fewer parameters."
            )
        spread, own = np.zeros(size), {}
        spread[self._varied] = between
        for (pool, _), to in zip(sites, maps, strict=True):
            own[pool] = to @ found - found[:size]
        return Mode(found[:size], covariance[:size, :size], spread, own)

    def _map(self, pool: int, pools: int) -> Floats:
        """From all unknowns to one pool's point."""
        identity = np.eye(len(self._centre))
        return np.hstack([identity, np.kron(np.eye(pools)[pool], identity[:, self._varied])])

    def _precision(self, between: Floats, unknowns: int) -> Floats:
        return np.r_[self._width, np.resize(between, unknowns - len(self._width))] ** -2.0

    def _between(self, information: Floats, pull: Floats) -> Floats:
        """The spreads between pools, for a quadratic log-likelihood. Their prior is half-normal."""

        def loss(logs: Floats) -> float:
            precision = self._precision(np.exp(logs), len(pull))
            root = np.linalg.cholesky(information + np.diag(precision))
            explained = np.linalg.solve(root, pull)
            evidence = (explained @ explained + np.log(precision).sum()) / 2
            prior = logs - (np.exp(logs) / self._scales) ** 2 / 2
            return np.log(np.diag(root)).sum() - evidence - prior.sum()

        if not len(self._varied):
            return self._scales
        first = np.log(self._scales)
        limits = np.column_stack([first - 6, first + 2])
        return np.exp(
            minimize(loss, first, method="L-BFGS-B", bounds=limits, options={"eps": 1e-5}).x
        )


def _between_scale(prior: Any, stated: float | None) -> float:
    """On the logit scale, at the prior's typical value."""
    if stated is None:
        return prior.spread
    share = expit(prior.location)
    return stated / ((prior.high - prior.low) * share * (1 - share))
