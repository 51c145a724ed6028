"""The inner loop of imitation by one player at a time, compiled."""

import math
from typing import Any

import numba
import numpy as np


# It takes numbers only: counting references to arrays would cost more than the sums.
@numba.njit(inline="always")
def _earnings(move: int, helped: float, strength: float, paid: Any, alone: float) -> float:
    against_d, against_c = paid[1] if move else paid[0]
    own = against_c if move else against_d
    return against_c * helped + against_d * (strength - helped) + alone * own


@numba.njit(cache=True, error_model="numpy")
def revise(
    rounds: int,
    per_round: int,
    rng: Any,
    game: Any,
    peers: Any,
    links: Any,
    players: Any,
    books: Any,
) -> tuple[int, int]:
    """Play rounds, each followed by revisions, until they are over or the records are full.

    Returns how many of each there are. `play_one_by_one` makes the arguments.
    """
    paid, alone, selection = game
    able, bounds, listed, first, count, place, reach = peers
    start, neighbour, weight, strength = links
    kind, move, group, origin, helped, compared, scale, rows = players
    sums, records, lengths, earned, yes, since = books
    recorded, changed, done = 0, True, 0
    while done < rounds and not (changed and recorded == len(lengths)):
        if changed:
            for cell in range(sums.shape[0]):
                for column in range(sums.shape[1]):
                    records[recorded, cell, column] = sums[cell, column]
            recorded, changed = recorded + 1, False
        lengths[recorded - 1] += 1
        done += 1
        for _ in range(per_round):
            for replicate in range(len(bounds) - 1):
                who, whom, chance = rng.random(), rng.random(), rng.random()
                low, high = bounds[replicate], bounds[replicate + 1]
                if low == high:
                    continue
                me = able[low + int(who * (high - low))]
                if len(reach):
                    at, top = first[me], first[me] + count[me] - 1
                    goal = reach[at] + whom * (reach[top] - reach[at])
                    while at < top and reach[at] <= goal:
                        at += 1
                else:
                    at = int(whom * (count[me] - 1))
                    at += first[me] + (at >= place[me])
                model = listed[at]
                if kind[model] == kind[me] or strength[model] == 0:
                    continue
                mine = _earnings(move[me], helped[me], strength[me], paid, alone)
                theirs = _earnings(move[model], helped[model], strength[model], paid, alone)
                lead = theirs * compared[model] - mine * compared[me]
                if chance >= 1 / (1 + math.exp(-selection * lead)):
                    continue
                step = move[model] - move[me]
                for link in range(start[me], start[me + 1] if step else 0):
                    other = neighbour[link]
                    before = _earnings(move[other], helped[other], strength[other], paid, alone)
                    earned[other] += before * scale[other] * (done - since[other])
                    yes[other] += move[other] * (done - since[other])
                    since[other] = done
                    helped[other] += step * weight[link]
                    after = _earnings(move[other], helped[other], strength[other], paid, alone)
                    sums[group[other], 0] += (after - before) * scale[other]
                earned[me] += mine * scale[me] * (done - since[me])
                yes[me] += move[me] * (done - since[me])
                since[me] = done
                for sign in (-1, 1):
                    if sign == 1:
                        kind[me], move[me] = kind[model], move[model]
                        group[me], origin[me] = group[model], origin[model]
                        mine = _earnings(move[me], helped[me], strength[me], paid, alone)
                    sums[group[me], 0] += sign * mine * scale[me]
                    sums[group[me], 1] += sign * move[me] * rows[me]
                    sums[group[me], 2] += sign * rows[me]
                    sums[group[me], 3] += sign
                    sums[group[me], 4] += sign
                changed = True
    for me in np.flatnonzero(strength):
        mine = _earnings(move[me], helped[me], strength[me], paid, alone)
        earned[me] += mine * scale[me] * (done - since[me])
        yes[me] += move[me] * (done - since[me])
    return done, recorded
