"""The links that are played, as a Mesa network. Changes pass between it and the engine."""

from collections.abc import Hashable
from random import Random
from typing import Any

import networkx as nx
import numpy as np
from mesa.discrete_space import Cell, Network

from ...agents.assignment import Indices
from ...agents.mesa_agent import ReciprocityAgent
from ...runtime.errors import InputError
from ..design.base import checked_weights
from ..design.graphs import FromGraph
from ..engine.engine import Engine


class NodeCell(Cell):
    """A node's cell. Its connections are links, and its player stays in it."""

    __slots__ = ("grid",)

    def connect(self, other: Cell, key: Any = None) -> None:
        self.grid.add_connection(self, other)

    def disconnect(self, other: Cell) -> None:
        self.grid.remove_connection(self, other)

    def add_agent(self, agent: Any) -> None:
        if isinstance(agent, ReciprocityAgent):
            raise InputError("A player keeps its node. Change its links, or use model.add_agent.")
        super().add_agent(agent)

    def remove_agent(self, agent: Any) -> None:
        if isinstance(agent, ReciprocityAgent) and agent in agent.model.agents:
            raise InputError("A player keeps its node while it plays. Use agent.remove().")
        if agent in self._agents or not isinstance(agent, ReciprocityAgent):
            super().remove_agent(agent)


class PlayedNetwork(Network):
    """A link that is changed here waits for `flush`, so a change costs the same at any size."""

    def __init__(self, engine: Engine, random: Random) -> None:
        self._engine, structure = engine, engine.design.structure
        if structure.directed and engine.game.weighted:
            raise InputError(
                "Mesa's network has no arrows to weigh. Use simulate, or drop weighted."
            )
        self._labels = list(structure.labels)
        self.numbers = {label: number for number, label in enumerate(self._labels)}
        self._graph = graph = nx.Graph()
        graph.add_nodes_from(self._labels)
        for name, values in structure.attributes.items():
            known = zip(self._labels, values, strict=True)
            nx.set_node_attributes(
                graph, {node: value for node, value in known if value is not None}, name
            )
        # The engine's links, as they were when the two last agreed.
        self._shown = engine.wiring.edges
        graph.add_edges_from(self._labelled(self._played(self._shown)))
        if isinstance(structure, FromGraph) and not structure.random:
            graph.graph.update(structure.graph.graph)
            graph.add_edges_from(structure.graph.edges(data=True))
        self._added: dict[frozenset[int], tuple[int, int]] = {}
        self._removed: list[tuple[int, int]] = []
        self._link_data: tuple[Any, list[Any]] = None, []
        super().__init__(graph.copy(as_view=True), random=random, cell_klass=NodeCell, layout=None)

    def add_connection(self, cell1: Cell, cell2: Cell) -> None:
        self.link(self.numbers[cell1.coordinate], self.numbers[cell2.coordinate])

    def remove_connection(self, cell1: Cell, cell2: Cell) -> None:
        self.unlink(self.numbers[cell1.coordinate], self.numbers[cell2.coordinate])

    def add_cell(self, cell: Cell) -> None:
        raise InputError("A node comes with its player. Use model.add_agent.")

    def remove_cell(self, cell: Cell) -> None:
        raise InputError("A node stays, though its player may leave. Use agent.remove().")

    def link(self, one: int, other: int, **attributes: Any) -> None:
        ends = self._changing(one, other)
        if "weight" in attributes and self._engine.game.weighted:
            checked_weights([attributes["weight"]])
        if one == other:
            raise InputError("A player cannot be linked to themselves. Name two players.")
        self.check_linkable(one)
        self.check_linkable(other)
        if not self._graph.has_edge(*ends):
            self._added[frozenset((one, other))] = one, other
            self._show(*ends)
        self._graph.edges[ends].update(attributes)

    def check_linkable(self, number: int) -> None:
        label, _ = self._changing(number, number)
        if all(held[number] < 0 for held in self._engine.roster.cohort.values()):
            raise InputError(f"Agent {label} has left, so it can have no links.")

    def unlink(self, one: int, other: int) -> None:
        if self._graph.has_edge(*(ends := self._changing(one, other))):
            self._added.pop(frozenset((one, other)), None)
            self._removed.append((one, other))
            self._hide(*ends)

    def seat(self, agent: ReciprocityAgent, label: Hashable) -> None:
        """Put a player on its node, which is made if it is new."""
        if label not in self.numbers:
            self.numbers[label] = len(self._labels)
            self._labels.append(label)
            self._graph.add_node(label)
            cell = NodeCell(label, random=self.random)
            cell.grid = self
            super(Network, self).add_cell(cell)
        Cell.add_agent(self[label], agent)

    def withdraw(self, agent: ReciprocityAgent) -> None:
        """End a player's play, and show none of its links."""
        self.catch_up()
        self._engine.roster.withdraw(agent.number)
        label = self._labels[agent.number]
        for other in list(self._graph[label]):
            self._hide(label, other)
        if agent in self[label].agents:
            Cell.remove_agent(self[label], agent)

    def node_values(self, name: str) -> list[Any]:
        return [value for _, value in self._graph.nodes(data=name)]

    def pass_on_weights(self) -> None:
        """They may have been changed on the graph, in any of the ways that networkx has."""
        self.flush()
        self.catch_up()
        wiring, links = self._engine.wiring, self._graph.adj
        assert wiring.weights is not None
        if self._link_data[0] is not wiring.edges:
            ends = self._labelled(wiring.edges)
            self._link_data = wiring.edges, [links[one].get(other, {}) for one, other in ends]
        weights = [link.get("weight", 1) for link in self._link_data[1]]
        if weights != wiring.weights.tolist():
            wiring.weights = checked_weights(weights)
            self._engine.roster.version += 1

    def flush(self) -> None:
        """Pass the waiting changes on to the engine."""
        if self._added or self._removed:
            wiring = self._engine.wiring
            agreed = self._shown is wiring.edges
            add, remove = list(self._added.values()), self._removed
            self._added, self._removed = {}, []
            wiring.change(add=add, remove=remove, in_order=True)
            self._shown = wiring.edges if agreed else self._listed()

    def catch_up(self) -> None:
        """Show the engine's own changes."""
        wiring = self._engine.wiring
        if self._shown is wiring.edges:
            return
        self.flush()
        shown, edges = self._played(self._shown), self._played(wiring.edges)
        before, now = wiring.keys(shown), wiring.keys(edges)
        for ends in self._labelled(shown[~np.isin(before, now)]):
            if self._graph.has_edge(*ends):
                self._hide(*ends)
        for ends in self._labelled(edges[~np.isin(now, before)]):
            self._show(*ends)
        if wiring.weights is not None and self._engine.design.rematch:
            # Weights stay with the seats.
            weights = zip(self._labelled(wiring.edges), wiring.weights.tolist(), strict=True)
            nx.set_edge_attributes(self._graph, dict(weights), "weight")
        self._shown = wiring.edges

    def _changing(self, one: int, other: int) -> tuple[Hashable, Hashable]:
        self._engine.wiring.check_changeable()
        self.catch_up()
        return self._labels[one], self._labels[other]

    def _show(self, one: Hashable, other: Hashable) -> None:
        self._graph.add_edge(one, other)
        Cell.connect(self[one], self[other])
        Cell.connect(self[other], self[one])

    def _hide(self, one: Hashable, other: Hashable) -> None:
        self._graph.remove_edge(one, other)
        Cell.disconnect(self[one], self[other])
        Cell.disconnect(self[other], self[one])

    def _played(self, edges: Indices) -> Indices:
        return edges[self._engine.roster.present[edges].all(axis=1) & (edges[:, 0] != edges[:, 1])]

    def _labelled(self, edges: Indices) -> list[tuple[Hashable, Hashable]]:
        return [(self._labels[one], self._labels[other]) for one, other in edges.tolist()]

    def _listed(self) -> Indices:
        ends = (self.numbers[end] for edge in self._graph.edges for end in edge)
        return np.fromiter(ends, dtype=np.intp).reshape(-1, 2)

    def _connect_single_cell(self, cell: Any) -> None:
        cell.grid = self
        cell.connections.update(
            (neighbour, self[neighbour]) for neighbour in self._graph[cell.coordinate]
        )
