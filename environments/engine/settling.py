"""Numba's part of a stretch. It has a module to itself because Numba is slow to import."""

from typing import Any

import numba


@numba.njit(cache=True)
def settle(links: Any, paid: Any, counts: Any, starts: Any, cells: Any, sums: Any) -> None:
    """Find each row's other move and payoff, and add up each run's yeses and payoffs."""
    moves, others, payoffs, other_row, weight, met = links
    for run in range(len(cells)):
        yes, earned = 0, 0.0
        for row in range(starts[run], starts[run + 1]):
            own, other = moves[row], moves[other_row[row]]
            others[row] = other
            if len(payoffs):
                payoffs[row] = paid[own, other]
            yes += own
            earned += paid[own, other] * weight[row]
            met[row] += counts[own, other]
        sums[0, cells[run]] += yes
        sums[1, cells[run]] += earned
