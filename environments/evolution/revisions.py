"""The inner loop of imitation by one player at a time, compiled."""

import math
from typing import Any

import numba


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
    sums, records, lengths, earned, yes = books

    def earnings(player: int) -> float:
        against_d, against_c = paid[1] if move[player] else paid[0]
        own = against_c if move[player] else against_d
        unhelped = strength[player] - helped[player]
        return against_c * helped[player] + against_d * unhelped + alone * own

    def book(player: int, sign: int, now: int) -> None:
        """Enter a player as they are now (1), or strike them out (−1)."""
        payoff, cell = sign * earnings(player) * scale[player], group[player]
        sums[cell, 0] += payoff
        sums[cell, 1] += sign * move[player] * rows[player]
        sums[cell, 2] += sign * rows[player]
        sums[cell, 3] += sign * (strength[player] > 0)
        sums[cell, 4] += sign
        earned[player] -= payoff * now
        yes[player] -= sign * move[player] * now

    for player in range(len(kind)):
        book(player, 1, 0)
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
                lead = earnings(model) * compared[model] - earnings(me) * compared[me]
                if chance >= 1 / (1 + math.exp(-selection * lead)):
                    continue
                step = move[model] - move[me]
                for link in range(start[me], start[me + 1]):
                    book(neighbour[link], -1, done)
                    helped[neighbour[link]] += step * weight[link]
                    book(neighbour[link], 1, done)
                book(me, -1, done)
                kind[me], move[me] = kind[model], move[model]
                group[me], origin[me] = group[model], origin[model]
                book(me, 1, done)
                changed = True
    for player in range(len(kind)):
        book(player, -1, done)
    return done, recorded
