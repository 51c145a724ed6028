"""Structures from a networkx graph, a file or a generator."""

import copy
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np

from ...agents.assignment import Floats, Indices
from ...runtime.errors import InputError
from ..games import Game
from .base import Structure, check_limits, checked_weights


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
        return checked_weights(1 if weight is None else weight for weight in given)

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
            check_limits(nodes, 0)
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


def _check_graph(graph: nx.Graph) -> None:
    check_limits(len(graph), graph.number_of_edges())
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
