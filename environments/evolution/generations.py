"""The replicator map's inner loop, compiled."""

from typing import Any

import numba
import numpy as np

# A share under TINY is held multiplied by 1/SCALE, `depth` times over, so that none underflows.
TINY, SCALE = 1e-200, 1e-100
# Such a share changes no payoff, to double precision.
WEIGHTLESS = 1e-30


@numba.njit(cache=True, fastmath={"reassoc", "contract"})
def advance(
    against: Any,
    shares: Any,
    depth: Any,
    mutants: Any,
    size: float,
    shifted: bool,
    background: float,
    means: Any,
) -> float:
    """Step `shares` in place, a generation for each of `mutants`, which is −1 where none arises.

    `against[j, i]` is what i earns against j. The rows of `means` receive the mean shares in equal
    parts of the time. Returns the logarithm of what selection alone has divided every share by.
    """
    count, part = len(shares), len(mutants) // len(means)
    fitness = np.empty(count)
    divided = 0.0
    for generation, mutant in enumerate(mutants):
        fitness[:] = background
        mean = means[generation // part]
        for j in range(count):
            share = shares[j]
            if share > WEIGHTLESS:
                mean[j] += share / part
                for i in range(count):
                    fitness[i] += share * against[j, i]
        floor = min(1.0, fitness.min()) if shifted else 0.0
        total = 0.0
        for i in range(count):
            total += shares[i] * (fitness[i] - floor)
        # Where nobody has any fitness, nothing is selected.
        if total > WEIGHTLESS:
            divided += np.log(total)
            for i in range(count):
                shares[i] *= (fitness[i] - floor) / total
            for i in range(count):
                if 0 < shares[i] < TINY:
                    shares[i] /= SCALE
                    depth[i] += 1
                elif depth[i] and shares[i] > SCALE:
                    shares[i] *= SCALE
                    depth[i] -= 1
        if mutant >= 0:
            shares *= 1 - size
            shares[mutant] += size
            depth[mutant] = 0
    return divided
