"""Leave-one-out by Pareto-smoothed importance sampling, for many trials at once.

The steps are those of `arviz.loo`, which takes one trial at a time, and so are the results.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from scipy.special import softmax

from ...agents.assignment import Floats
from ...runtime.errors import InputError

FEWEST_DRAWS = 50
# Of each variable, at most so many entries, evenly spaced, stand for all in the mean efficiency.
MOST_ENTRIES = 200


class LeaveOneOut(NamedTuple):
    """Per trial: its log density when left out, its fitted one, and its Pareto k."""

    elpd: Floats
    fitted: Floats
    pareto_k: Floats
    # Above this k, so many draws cannot be trusted.
    limit: float


def relative_efficiency(posterior: Any) -> float:
    """How many independent draws each draw is worth, on average over a posterior's numbers."""
    from arviz_stats.base import array_stats

    chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
    if chains == 1:
        return 1.0
    sizes, weights = [], []
    for variable in posterior.data_vars.values():
        every = variable.values.reshape(chains, draws, -1)
        some = every[..., :: -(-every.shape[-1] // MOST_ENTRIES)]
        sizes += [*array_stats.ess(some, chain_axis=0, draw_axis=1, method="mean")]
        weights += [every.size / some.size] * some.shape[-1]
    return float(np.ma.average(np.ma.masked_invalid(sizes), weights=weights)) / (chains * draws)


@np.errstate(all="ignore")
def leave_one_out(ratios: Floats, efficiency: float = 1.0) -> LeaveOneOut:
    """From trials × draws of 1 / p(move), which it reorders."""
    draws = ratios.shape[1]
    if draws < FEWEST_DRAWS:
        raise InputError(f"Leaving out trials needs {FEWEST_DRAWS} draws or more. Fit with more.")
    length = int(3 * (draws / efficiency) ** 0.5 if draws * efficiency > 225 else draws / 5)
    ratios.partition(draws - length - 1)
    body, tail = ratios[:, :-length], np.sort(ratios[:, -length:])
    cutoff, largest = body[:, -1:], tail[:, -1:]
    shape, scale = _generalised_pareto((tail - cutoff) / largest)
    # Weights with a flat top, as under a rule with nothing to fit, have no tail to smooth.
    shape[tail[:, -1] - tail[:, 0] <= 1e-10 * tail[:, 0]] = np.nan
    beyond = -np.log1p(-np.arange(0.5, length) / length)
    smooth = cutoff + largest * scale[:, None] * np.expm1(np.outer(shape, beyond)) / shape[:, None]
    smooth = np.where(np.isfinite(shape)[:, None], np.minimum(smooth, largest), tail)
    # A weight times its probability is 1, where the weight is left as it was.
    elpd = np.log((draws - length + (smooth / tail).sum(1)) / (body.sum(1) + smooth.sum(1)))
    fitted = np.log((1 / ratios).mean(axis=1))
    return LeaveOneOut(elpd, fitted, shape, min(1 - 1 / np.log10(draws), 0.7))


def _generalised_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """The shape and scale of each sorted row, by Zhang and Stephens's estimator."""
    length = excess.shape[1]
    points, quartile = 30 + int(length**0.5), excess[:, [int(length / 4 - 0.5)]]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / np.arange(0.5, points))) / (3 * quartile)
    shapes = _mean_logs(grid, excess)
    weights = softmax(length * (np.log(-grid / shapes) - shapes - 1), axis=1)
    best = (grid * weights).sum(axis=1)
    shape = np.log1p(-best[:, None] * excess).mean(axis=1)
    # As if ten more values had the shape 0.5.
    drawn_in = np.nan_to_num((length * shape + 5) / (length + 10), nan=np.inf)
    return np.where(quartile[:, 0] > excess[:, 0], drawn_in, np.nan), -shape / best


@numba.njit(cache=True, error_model="numpy")
def _mean_logs(grid: Floats, excess: Floats) -> Floats:
    """For each row, and each b of its grid, the mean of log(1 − bx) over its values x.

    Logarithms would take most of a comparison's time, so runs of factors share one.
    """
    sums, product = np.zeros(grid.shape), np.ones(grid.shape[1])
    length = excess.shape[1]
    for row in range(len(grid)):
        # No factor is below 0.001, and the largest is that of the first b and the last x.
        digits = np.log10(1 - grid[row, 0] * excess[row, -1])
        run = max(int(300 / max(digits, 3)), 1) if digits < 300 else 1
        for start in range(0, length, run):
            for place in range(start, min(start + run, length)):
                value = excess[row, place]
                for point in range(len(product)):
                    product[point] *= 1 - grid[row, point] * value
            for point in range(len(product)):
                sums[row, point] += np.log(product[point])
                product[point] = 1
    return sums / length
