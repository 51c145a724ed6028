"""Who meets whom: the built-in structures, and structures by name."""

import copy
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np
from pydantic import ValidationError, create_model

from ...agents.assignment import Indices
from ...agents.configurable import parse_spec
from ...runtime.errors import InputError, check_known, unknown
from ..games import Game, PublicGoods
from .base import Structure, check_limits
from .generators import GENERATORS, generator_arguments, generator_keys, plain_value
from .graphs import FromFile, FromGraph, Generated

type StructureSpec = str | Path | Mapping[str, Any] | nx.Graph | Structure


def _check_degree(size: int, degree: int) -> None:
    if not 1 <= degree < size:
        raise InputError(
            f"{size} players cannot each have {degree} partners. Change size or degree."
        )


def _circle(size: int, degree: int) -> Indices:
    """Each player with their nearest `degree`; if that is odd, one of them is opposite."""
    players = np.arange(size)
    parts = [np.column_stack([players, (players + gap + 1) % size]) for gap in range(degree // 2)]
    if degree % 2:
        half = players[: size // 2]
        parts.append(np.column_stack([half, half + size // 2]))
    return np.concatenate(parts)


def _cliques(size: int, members: int) -> Indices:
    check_limits(size, size * (members - 1) // 2)
    within = np.column_stack(np.triu_indices(members, 1))
    return (np.arange(size // members)[:, None, None] * members + within).reshape(-1, 2)


class Ring(Structure):
    """A circle on which each player has their nearest `degree` as neighbours."""

    def __init__(self, size: int, degree: int = 4) -> None:
        super().__init__(size, degree)
        _check_degree(size, degree)
        if degree % 2:
            raise InputError(f"A ring's degree is even, half on each side. {degree} is not.")
        self.degree = degree

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        return _circle(self.size, self.degree)


class Lattice(Structure):
    """A square grid with 4 or 8 neighbours, wrapped into a torus unless `periodic` is false."""

    def __init__(self, size: int, degree: int = 4, periodic: bool = True) -> None:
        super().__init__(size, degree)
        self.side, self.degree, self.periodic = round(size**0.5), degree, periodic
        if self.side**2 != size or self.side < 3 or degree not in (4, 8):
            raise InputError(
                f"A lattice has degree 4 or 8, and its size is a square from 9, such as "
                f"{max(self.side, 3) ** 2}. It cannot have size {size} and degree {degree}."
            )

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        players = np.arange(self.size)
        parts = []
        for step in ((0, 1), (1, 0), (1, 1), (1, -1))[: self.degree // 2]:
            cells = np.column_stack(np.divmod(players, self.side)) + step
            kept = self.periodic | ((cells >= 0) & (cells < self.side)).all(axis=1)
            parts.append(np.column_stack([players, cells % self.side @ (self.side, 1)])[kept])
        return np.concatenate(parts)


class Bipartite(Structure):
    """Two sides, each player with `degree` of the other side. Fixed roles make the sides."""

    def __init__(self, size: int, degree: int = 4) -> None:
        super().__init__(size, degree)
        _check_degree(size, degree)
        self.degree = degree

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        if self.size % 2:
            raise InputError(f"{self.size} players cannot be split evenly. Give an even size.")
        # Odd against even players, so that `alternate` puts one group on each side.
        return self.edges_across(self.size // 2) % (self.size // 2) * 2 + (0, 1)

    def edges_across(self, first_side: int) -> Indices:
        pairs = min(first_side, self.size - first_side)
        if self.degree > pairs:
            raise InputError(
                f"The smaller side has {pairs} players, too few for {self.degree} partners each. "
                "Lower the degree."
            )
        players = np.arange(pairs)
        return np.concatenate(
            [
                np.column_stack([players, first_side + (players + gap) % pairs])
                for gap in range(self.degree)
            ]
        )


class Pairs(Bipartite):
    """Fixed pairs. With fixed roles, each has one of either."""

    def __init__(self, size: int = 2) -> None:
        super().__init__(size, 1)


class WellMixed(Bipartite):
    """`degree` new partners every round. When the numbers do not add up, some sit a round out.

    With `roles_apart`, those who hold both roles meet other partners in each. That is the default,
    unless one move goes to all partners.
    """

    mixed = True

    def __init__(self, size: int, degree: int = 1, roles_apart: bool | None = None) -> None:
        super().__init__(size, degree)
        self.roles_apart = roles_apart

    def for_game(self, game: Game) -> Self:
        if self.roles_apart is not None and not game.has_roles:
            raise InputError(f"{game.name} has no roles to match apart. Drop roles_apart.")
        apart = game.moves != "one" if self.roles_apart is None else self.roles_apart
        played = copy.copy(self)
        played.directed = game.has_roles and apart
        return played

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        if self.directed:
            players = np.repeat(np.arange(self.size), self.degree)
            gaps = np.tile(np.arange(self.degree) + 1, self.size)
            return np.column_stack([players, (players + gaps) % self.size])
        if isinstance(game, PublicGoods):
            return _cliques(self.size, self.degree + 1)
        return _circle(self.size - self.size * self.degree % 2, self.degree)


class Groups(Structure):
    """Fixed groups in which all meet all. `members` defaults to the public goods game's n."""

    def __init__(self, size: int, members: int | None = None) -> None:
        super().__init__(size, (members or 4) - 1)
        self.members = members

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        members = getattr(game, "group_size", 4) if self.members is None else self.members
        if members < 2 or self.size % members:
            raise InputError(
                f"{self.size} players cannot form groups of {members}. Change size or members."
            )
        return _cliques(self.size, members)


def _small_world(size: int, degree: int = 4, rewiring: float = 0.1) -> Structure:
    Ring(size, degree)
    if not 0 <= rewiring <= 1:
        raise InputError(f"rewiring is a probability, so it cannot be {rewiring:g}.")
    return Generated(nx.watts_strogatz_graph, n=size, k=degree, p=rewiring)


def _scale_free(size: int, degree: int = 4) -> Structure:
    Structure(size, degree)
    if degree % 2:
        raise InputError("Each newcomer makes degree/2 links, so give an even degree.")
    return Generated(nx.barabasi_albert_graph, n=size, m=degree // 2)


def _random_regular(size: int, degree: int = 4) -> Structure:
    Structure(size, degree)
    return Generated(GENERATORS["random_regular_graph"], n=size, d=degree)


BUILT_IN: dict[str, Callable[..., Structure]] = {
    "pairs": Pairs,
    "groups": Groups,
    "ring": Ring,
    "lattice": Lattice,
    "well-mixed": WellMixed,
    "bipartite": Bipartite,
    "small-world": _small_world,
    "scale-free": _scale_free,
    "random-regular": _random_regular,
}


def structure_keys(name: str) -> list[str]:
    """The keys that the structure of this name takes."""
    if name in BUILT_IN:
        return list(inspect.signature(BUILT_IN[name]).parameters)
    if name not in GENERATORS:
        raise unknown("structure", name, [*BUILT_IN, *GENERATORS])
    return generator_keys(name)


def make_structure(spec: StructureSpec, *, folder: Path | None = None) -> Structure:
    """A structure from a graph, a path, `name:key=value`, or a table with `name` or `file`."""
    if isinstance(spec, Structure):
        return spec
    if isinstance(spec, nx.Graph):
        return FromGraph(spec)
    if isinstance(spec, Path) or (isinstance(spec, str) and ":" not in spec and "." in spec):
        spec = {"file": spec}
    if isinstance(spec, Mapping) and "file" in spec:
        check_known("key", spec, ["file", "ignore_weights"], "of a structure from a file")
        return FromFile(
            (folder or Path()) / spec["file"], plain_value(spec.get("ignore_weights", 0))
        )
    name, values = parse_spec(spec)
    check_known("key", values, structure_keys(name), f"of the structure {name}")
    if name not in BUILT_IN:
        return Generated(GENERATORS[name], **generator_arguments(name, values))
    return _build(name, values)


def _build(name: str, values: dict[str, Any]) -> Structure:
    fields: dict[str, Any] = {
        key: (
            parameter.annotation,
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for key, parameter in inspect.signature(BUILT_IN[name]).parameters.items()
    }
    values = {key: plain_value(value) for key, value in values.items()}
    for key, value in values.items():
        if isinstance(value, bool) and fields[key][0] not in (bool, bool | None):
            raise InputError(f"{key} of the structure {name} cannot be {value}. Give a number.")
    try:
        checked = create_model(name, **fields)(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{problem['loc'][0]} of the structure {name}: {problem['msg']}."
        ) from None
    return BUILT_IN[name](**dict(checked))
