"""Reading a game's payoffs from those that a log records."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...agents.assignment import Floats
from .logged import same_payoffs


def solved_stakes(
    names: Sequence[str],
    computed: Callable[[Mapping[str, float]], Floats],
    readings: Sequence[Floats],
) -> dict[str, float] | None:
    """The only values of these settings under which the game pays what was recorded, or None.

    `computed` gives the game's payoffs under some values, and is taken to be linear in them.
    `readings` are the ways to read the recorded payoffs, such as sums or means over partners.
    """
    zeros = dict.fromkeys(names, 0.0)
    base = computed(zeros)
    slopes = np.column_stack([computed(zeros | {name: 1.0}) - base for name in names])
    found = [values for recorded in readings if (values := _solved(slopes, base, recorded))]
    return dict(zip(names, found[0], strict=True)) if len(found) == 1 else None


def _solved(slopes: Floats, base: Floats, recorded: Floats) -> list[float] | None:
    known = np.isfinite(recorded + base + slopes.sum(axis=1))
    slopes, base, recorded = slopes[known], base[known], recorded[known]
    values, _, rank, _ = np.linalg.lstsq(slopes, recorded - base)
    # A payoff that hardly ever came up would be solved for whatever the game was.
    if rank < slopes.shape[1] or len(recorded) < 2 * rank:
        return None
    exact = np.allclose(slopes @ values + base, recorded, rtol=0, atol=1e-8)
    for digits in (8,) if exact else (2, 3, 4):
        if same_payoffs(recorded, slopes @ values.round(digits) + base).all():
            return (values.round(digits) + 0.0).tolist()
    return None
