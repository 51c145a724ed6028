"""Whom each player can copy or replace: others who hold the same roles."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...agents.assignment import Floats, Indices
from ..engine.engine import Engine


def roles_of(engine: Engine) -> Indices:
    """For each player, a bit for every decision that they make. 0 if they have left."""
    held = np.array([cohort >= 0 for cohort in engine.roster.cohort.values()])
    return 2 ** np.arange(len(held)) @ held


@dataclass(frozen=True)
class Peers:
    """Each player's list is `listed[first : first + count]`. It holds the player too."""

    listed: Indices
    first: Indices
    count: Indices
    # Each player's place in their own list.
    place: Indices
    # With weights: their running sum along `listed`, in which the player has none.
    reach: Floats | None = None

    @classmethod
    def neighbours(cls, edges: Indices, roles: Indices, weights: Floats | None = None) -> Self:
        players = np.arange(len(roles))
        alike = (roles[edges[:, 0]] == roles[edges[:, 1]]) & (edges[:, 0] != edges[:, 1])
        edges = edges[alike]
        owner = np.concatenate([players, edges[:, 0], edges[:, 1]])
        listed = np.concatenate([players, edges[:, 1], edges[:, 0]])
        count = np.bincount(owner)
        order = np.argsort(owner, kind="stable")
        reach = None
        if weights is not None:
            reach = np.cumsum(np.r_[0 * players, weights[alike], weights[alike]][order])
        return cls(listed[order], np.cumsum(count) - count, count, 0 * players, reach)

    @classmethod
    def everyone(cls, size: int, roles: Indices) -> Self:
        pool = np.arange(len(roles)) // size * (roles.max() + 1) + roles
        listed, count = np.argsort(pool, kind="stable"), np.bincount(pool)
        first = (np.cumsum(count) - count)[pool]
        return cls(listed, first, count[pool], np.argsort(listed) - first)

    def anyone(self, players: Indices, rng: np.random.Generator) -> Indices:
        """For each, a random peer other than themselves, by weight if there are weights."""
        if self.reach is not None:
            return self.at(players, rng.random(len(players)))
        return self._other(players, rng.integers(self.count[players] - 1))

    def at(self, players: Indices, uniform: Floats) -> Indices:
        """The same, from a number in [0, 1) for each."""
        if self.reach is None:
            return self._other(players, (uniform * (self.count[players] - 1)).astype(np.intp))
        first, last = self.first[players], self.first[players] + self.count[players] - 1
        goal = self.reach[first] + uniform * (self.reach[last] - self.reach[first])
        return self.listed[np.searchsorted(self.reach, goal, side="right").clip(max=last)]

    def _other(self, players: Indices, place: Indices) -> Indices:
        return self.listed[self.first[players] + place + (place >= self.place[players])]

    def best(self, players: Indices, scores: Floats, jitter: Any, weigh: bool = False) -> Indices:
        """For each, the highest scorer in their list, once `jitter(count)` has been added.

        With `weigh`, so has the logarithm of each link's weight.
        """
        first, lead, shared = np.unique(self.first[players], return_index=True, return_inverse=True)
        count = self.count[players[lead]]
        starts = np.cumsum(count) - count
        places = np.repeat(first - starts, count) + np.arange(count.sum())
        listed = self.listed[places]
        values = scores[listed] + jitter(len(listed))
        if weigh and self.reach is not None:
            with np.errstate(divide="ignore"):
                values += np.log(np.diff(self.reach, prepend=0)[places])
        top = np.flatnonzero(values == np.repeat(np.maximum.reduceat(values, starts), count))
        return listed[top[np.searchsorted(top, starts)]][shared]
