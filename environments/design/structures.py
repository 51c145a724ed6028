"""Who meets whom."""

import copy
import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np
from pydantic import ValidationError, create_model

from ...agents.assignment import Floats, Indices
from ...agents.configurable import parse_spec
from ...runtime.errors import InputError, unknown
from ..games import Game, PublicGoods
from ..limits import MAX_LINKS, MAX_PLAYERS
from .generators import GENERATORS, generator_arguments, generator_keys, plain_value

type StructureSpec = str | Path | Mapping[str, Any] | nx.Graph | Structure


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
        _check_limits(size, size * degree // 2)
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


def _check_limits(players: float, links: float) -> None:
    if players > MAX_PLAYERS:
        raise InputError(f"The structure has too many players. Give 1 to {MAX_PLAYERS:,}.")
    if links > MAX_LINKS:
        raise InputError(f"The structure has over {MAX_LINKS:,} links. Lower size or degree.")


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
    _check_limits(size, size * (members - 1) // 2)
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


class FromGraph(Structure):
    """A networkx graph. Its labels become the participants' ids.

    In a game with roles, an arrow runs from the first mover.
    """

    def __init__(self, graph: nx.Graph, *, ignore_weights: bool = False) -> None:
        self._take(graph, None if ignore_weights else 'nx.set_edge_attributes(G, 1, "weight")')
        self.graph = graph.copy()

    def _take(self, graph: nx.Graph, weights_cure: str | None) -> None:
        Structure.__init__(self, len(graph))
        _check_graph(graph)
        weights = (weight for *_, weight in graph.edges(data="weight", default=1))
        self.weights_cure = weights_cure if any(weight != 1 for weight in weights) else None
        self._ignores_weights = weights_cure is None
        self.graph = graph

    def for_game(self, game: Game) -> Self:
        if not (self.graph.is_directed() and game.has_partners):
            return self
        played = copy.copy(self)
        played.directed = game.has_roles
        played.graph = played._as_played(self.graph, game)
        return played

    def _as_played(self, graph: nx.Graph, game: Game) -> nx.Graph:
        """In a game without roles, arrows both ways are one link."""
        if self.directed or not graph.is_directed():
            return graph
        for one, other, weight in graph.edges(data="weight"):
            if not graph.has_edge(other, one):
                raise InputError(
                    f"The arrow from {one!r} to {other!r} runs one way, but in {game.name} both "
                    "ends of a link play alike. Use G.to_undirected() to make every arrow a link, "
                    "or save the file as undirected."
                )
            if game.weighted and weight != graph[other][one].get("weight"):
                raise InputError(
                    f"The arrows between {one!r} and {other!r} differ in weight, but in "
                    f"{game.name} they are one link. Give both the same."
                )
        return graph.to_undirected()

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        return self._numbered(self.graph)

    def weights(self) -> Floats:
        given = [weight for *_, weight in self.graph.edges(data="weight")]
        if self.random or self._ignores_weights or (given and given.count(None) == len(given)):
            return super().weights()
        return checked_weights(1 if name is None else name for name in given)

    def _numbered(self, graph: nx.Graph) -> Indices:
        number = {label: index for index, label in enumerate(self.labels)}
        ends = (number[end] for edge in graph.edges for end in edge)
        return np.fromiter(ends, dtype=np.intp).reshape(-1, 2)

    @cached_property
    def labels(self) -> Sequence[Hashable]:
        return list(self.graph)

    @cached_property
    def attributes(self) -> dict[str, list[Any]]:
        nodes = self.graph.nodes
        names = {name for node in nodes for name in nodes[node]}
        return {name: [nodes[node].get(name) for node in nodes] for name in names}


class FromFile(FromGraph):
    def __init__(self, path: Path, ignore_weights: Any) -> None:
        from .graph_files import read_graph

        if ignore_weights not in (0, 1):
            raise InputError(f"ignore_weights cannot be {ignore_weights!r}. Give true or false.")
        self._take(
            read_graph(path), None if ignore_weights else "ignore_weights = true beside file"
        )


class Generated(FromGraph):
    """A networkx generator. One that takes a seed draws a new graph for each replicate."""

    def __init__(self, generator: Callable[..., nx.Graph], **arguments: Any) -> None:
        self.generator, self.arguments = generator, arguments
        self.random = "seed" in inspect.signature(generator).parameters and "seed" not in arguments
        if isinstance(nodes := arguments.get("n"), int | float):
            _check_limits(nodes, 0)
        self._take(self._generate(0), "the graph in Python, with every weight set to 1")
        if self.random:
            # They would describe one draw, not the graph that a replicate gets.
            self.attributes = {}

    def _generate(self, seed: int) -> nx.Graph:
        try:
            return self.generator(**self.arguments, **({"seed": seed} if self.random else {}))
        except MemoryError:
            raise
        except Exception as error:
            # Few generators check their arguments, so a bad one may raise anything.
            raise InputError(
                f"networkx's {self.generator.__name__} refuses {self.arguments}: {error}"
            ) from None

    def edges(self, game: Game, rng: np.random.Generator) -> Indices:
        if not self.random:
            return super().edges(game, rng)
        graph = self._generate(int(rng.integers(2**32)))
        _check_graph(graph)
        if set(graph) != set(self.graph):
            raise InputError(f"{self.generator.__name__} varies in its nodes. Give it a seed.")
        return self._numbered(self._as_played(graph, game))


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


def _check_graph(graph: nx.Graph) -> None:
    _check_limits(len(graph), graph.number_of_edges())
    if graph.is_multigraph():
        raise InputError("The graph is a multigraph, but a pair plays once. Use nx.Graph(G).")
    if looped := list(nx.nodes_with_selfloops(graph)):
        raise InputError(f"Node {looped[0]!r} is linked to itself. Remove the self-loops.")
    ids = set(map(str, graph))
    if len(ids) < len(graph) or any(
        "|" in text or text != text.strip() or not text for text in ids
    ):
        raise InputError(
            "As text, node labels must differ, hold no | and not be blank or padded, since they "
            "become the log's ids. Use nx.relabel_nodes."
        )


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
        if stray := sorted(spec.keys() - {"file", "ignore_weights"}):
            raise unknown("key", stray[0], ["file", "ignore_weights"], "of a structure from a file")
        return FromFile(
            (folder or Path()) / spec["file"], plain_value(spec.get("ignore_weights", 0))
        )
    name, values = parse_spec(spec)
    keys = structure_keys(name)
    if stray := sorted(values.keys() - keys):
        raise unknown("key", stray[0], keys, f"of the structure {name}")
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
