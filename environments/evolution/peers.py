"""Whom each player can copy or replace: others who hold the same roles."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...agents.casting import Floats, Indices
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

    @classmethod
    def neighbours(cls, edges: Indices, roles: Indices) -> Self:
        players = np.arange(len(roles))
        edges = edges[(roles[edges[:, 0]] == roles[edges[:, 1]]) & (edges[:, 0] != edges[:, 1])]
        owner = np.concatenate([players, edges[:, 0], edges[:, 1]])
        listed = np.concatenate([players, edges[:, 1], edges[:, 0]])
        count = np.bincount(owner)
        order = np.argsort(owner, kind="stable")
        return cls(listed[order], np.cumsum(count) - count, count, 0 * players)

    @classmethod
    def everyone(cls, size: int, roles: Indices) -> Self:
        pool = np.arange(len(roles)) // size * (roles.max() + 1) + roles
        listed, count = np.argsort(pool, kind="stable"), np.bincount(pool)
        first = (np.cumsum(count) - count)[pool]
        return cls(listed, first, count[pool], np.argsort(listed) - first)

    def anyone(self, players: Indices, rng: np.random.Generator) -> Indices:
        """For each, a random peer other than themselves."""
        place = rng.integers(self.count[players] - 1)
        return self.listed[self.first[players] + place + (place >= self.place[players])]

    def best(self, players: Indices, scores: Floats, jitter: Any) -> Indices:
        """For each, the highest scorer in their list, once `jitter(count)` has been added."""
        first, lead, shared = np.unique(self.first[players], return_index=True, return_inverse=True)
        count = self.count[players[lead]]
        starts = np.cumsum(count) - count
        listed = self.listed[np.repeat(first - starts, count) + np.arange(count.sum())]
        values = scores[listed] + jitter(len(listed))
        top = np.flatnonzero(values == np.repeat(np.maximum.reduceat(values, starts), count))
        return listed[top[np.searchsorted(top, starts)]][shared]
