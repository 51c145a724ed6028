"""Means over a chain that stops with a small probability after each round.

The long run is the limit in which that probability vanishes. Nothing here subtracts, so it can be
as small as 1e-100 without any loss of precision. Periodic chains, chains that the start state
decides and counts that run off for good then need no treatment of their own.
"""

import numpy as np

from ...agents.assignment import Floats, Indices


def absorb(rows: Floats, exits: int) -> Floats:
    """Where a chain leaves its states, and what it gathers until then.

    `rows` is lineups × states × columns: the chances of each state, then of `exits` ways out, then
    rewards. The result has the last two parts. This is Grassmann, Taksar and Heyman's elimination
    by halves: a pivot is the sum of the ways out, never one minus the chance of staying.
    """
    size = rows.shape[1]
    if size == 1:
        return rows[..., 1:] / rows[..., 1 : 1 + exits].sum(axis=-1, keepdims=True)
    half, rest = size // 2, size - size // 2
    first = absorb(rows[:, :half], rest + exits)
    second = absorb(rows[:, half:, half:] + rows[:, half:, :half] @ first, exits)
    return np.concatenate([first[..., rest:] + first[..., :rest] @ second, second], axis=1)


def chain_rows(
    chances: Floats, successors: Indices, payoffs: Floats, width: int, stop: float
) -> Floats:
    """Rows for `absorb`: `width` states, stopping, then the profiles and payoffs, times `stop`."""
    lineups, states, profiles = chances.shape
    rows = np.zeros((lineups, states, width + 1 + profiles + payoffs.shape[-1]))
    for profile in range(profiles):
        rows[:, np.arange(states), successors[:, profile]] += (1 - stop) * chances[..., profile]
    rows[..., width] = stop
    rows[..., width + 1 : width + 1 + profiles] = stop * chances
    rows[..., width + 1 + profiles :] = stop * (chances.swapaxes(0, 1) @ payoffs).swapaxes(0, 1)
    return rows


def excursion(rows: Floats, stop: float) -> tuple[Floats, Indices]:
    """From the first of endless, identical blocks of states, until the chain returns or stops.

    The columns of `rows` are the same block, the one before, the one after, stopping and rewards.
    Those of the result are the block before, stopping and rewards. Each pass doubles the distance
    covered (Latouche and Ramaswami's logarithmic reduction); their number is returned too.
    """
    size = rows.shape[1]
    back, on, gathered = np.split(absorb(rows, 2 * size + 1), [size, 2 * size], axis=-1)
    result, away = np.concatenate([back, gathered], axis=-1), on
    passes, unfinished = np.zeros(len(rows), dtype=np.intp), np.arange(len(rows))
    while (going := away.max(axis=(1, 2)) > stop * 1e-17).any():
        if not going.all():
            unfinished, away = unfinished[going], away[going]
            back, on, gathered = back[going], on[going], gathered[going]
        twice = [on @ back + back @ on, back @ back, on @ on, gathered + (on + back) @ gathered]
        doubled = absorb(np.concatenate(twice, axis=-1), 2 * size + 1)
        # Denormal numbers are slow, and count for nothing.
        doubled[abs(doubled) < 1e-140] = 0
        back, on, gathered = np.split(doubled, [size, 2 * size], axis=-1)
        result[unfinished] += away @ np.concatenate([back, gathered], axis=-1)
        away = away @ on
        passes[unfinished] += 1
    return result, passes
