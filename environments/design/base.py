"""What every structure is: the links of one replicate."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from ...agents.assignment import Floats, Indices
from ...runtime.errors import InputError
from ..games import Game
from ..limits import MAX_LINKS, MAX_PLAYERS


class Structure:
    """The links of one replicate, as pairs of player numbers from 0."""

    # Each replicate draws its own links.
    random = False
    # Players are seated anew every round.
    mixed = False
    # Each link is played one way, from the first role to the second.
    directed = False
    # If links have weights that the user has not chosen to ignore: how they could say so.
    weights_cure: str | None = None

    def __init__(self, size: int, degree: float = 1) -> None:
        if size < 1:
            raise InputError(f"The structure has {size:,} players. Give 1 to {MAX_PLAYERS:,}.")
        check_limits(size, size * degree // 2)
        self.size = size

    def for_game(self, game: Game) -> Self:
        """This structure as that game is played on it."""
        return self

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        raise NotImplementedError

    def edges_across(self, first_side: int) -> Indices | None:
        """Links between the first players and the rest, if this structure respects fixed roles."""
        return None

    def weights(self) -> Floats:
        """One for each of `edges`."""
        raise InputError(
            "The game is weighted, but the links have no weights. Give a graph or a file whose "
            "links have a `weight`, without ignore_weights, or drop weighted."
        )

    @cached_property
    def labels(self) -> Sequence[Hashable]:
        return range(1, self.size + 1)

    @cached_property
    def attributes(self) -> dict[str, list[Any]]:
        return {}


def checked_weights(weights: Iterable[Any]) -> Floats:
    weights = list(weights)
    for weight in weights:
        if not (isinstance(weight, Real) and 0 < float(weight) < np.inf):
            raise InputError(f"A link's weight is {weight!r}. Give a number above 0, or drop it.")
    return np.array(weights, dtype=float)


def check_limits(players: float, links: float) -> None:
    if players > MAX_PLAYERS:
        raise InputError(f"The structure has too many players. Give 1 to {MAX_PLAYERS:,}.")
    if links > MAX_LINKS:
        raise InputError(f"The structure has over {MAX_LINKS:,} links. Lower size or degree.")


class Timetable(Structure):
    """Meetings written out for each (match, round), as when an experiment is replayed.

    A meeting is (edges, terms): pairs of player numbers, and for each term one value per edge, or
    one from either end, which replaces what the game would deal. Without partners an edge is
    (player, player). `one_shot` marks the players whose matches are single rounds with strangers.
    """

    def __init__(
        self,
        labels: Sequence[Hashable],
        meetings: Mapping[tuple[int, int], tuple[Indices, Mapping[str, Any]]],
        attributes: dict[str, list[Any]] | None = None,
        one_shot: Any = (False,),
        directed: bool = False,
    ) -> None:
        super().__init__(len(labels))
        self.one_shot, self.directed = np.asarray(one_shot), directed
        self.labels, self.meetings, self.attributes = labels, meetings, attributes or {}

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        return self.meetings[min(self.meetings)][0]
