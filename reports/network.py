"""A network, coloured by what its players do."""

from collections.abc import Hashable, Mapping, Sequence
from math import isqrt
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ..agents.assignment import Floats
from ..runtime.errors import InputError
from .style import COLOURS, MUTED, SEQUENTIAL, legend_below, panels, styled

MAX_NODES, MAX_LINKS = 2_500, 25_000
MARKERS = "os^Dv"


def drawable(graph: nx.Graph) -> bool:
    """Whether the graph is small enough for a picture of it to show anything."""
    return 0 < len(graph) <= MAX_NODES and graph.number_of_edges() <= MAX_LINKS


def _links(graph: nx.Graph) -> Any:
    number = {node: index for index, node in enumerate(graph)}
    return np.array([(number[a], number[b]) for a, b in graph.edges()], dtype=int).reshape(-1, 2)


def _grid(graph: nx.Graph) -> Floats | None:
    """Each node's column and row, if the nodes in their order form a square lattice."""
    side, links = isqrt(len(graph)), _links(graph)
    if side < 3 or side**2 != len(graph) or len(links) < 2 * side * (side - 1):
        return None
    rows, columns = np.divmod(np.arange(len(graph)), side)
    cells = np.column_stack([columns, -rows]).astype(float)
    steps = np.abs(cells[links[:, 0]] - cells[links[:, 1]])
    # A ring's links also stay near in the grid, but none leads straight down.
    vertical = (steps == (0, 1)).all(axis=1).sum()
    fits = np.minimum(steps, side - steps).max() <= 1 and vertical >= side * (side - 1)
    return cells if fits else None


def _is_circle(graph: nx.Graph) -> bool:
    """Whether most nodes are linked to the next in order, as on a ring or in a small world."""
    nodes = list(graph)
    linked = [graph.has_edge(*pair) for pair in zip(nodes, nodes[1:] + nodes[:1], strict=True)]
    return np.mean(linked) >= 0.6 and nx.is_connected(graph) or not graph.number_of_edges()


def network_layout(graph: nx.Graph, seed: int = 0) -> dict[Hashable, Floats]:
    """Positions: a grid for a lattice, a circle for a ring, and otherwise seeded springs."""
    if (cells := _grid(graph)) is not None:
        return dict(zip(graph, cells, strict=True))
    if _is_circle(graph):
        # Every other node stands further in, so that links to second neighbours show.
        inset = min(0.25, 6 / len(graph)) if graph.number_of_edges() > len(graph) >= 16 else 0
        places = nx.circular_layout(graph).items()
        return {node: at * (1 - inset * (index % 2)) for index, (node, at) in enumerate(places)}
    parts = sorted(nx.connected_components(graph), key=len, reverse=True)
    if len(parts) > 1 and len(parts[0]) <= 12:
        return _tiles(graph, parts)
    return nx.spring_layout(graph, seed=seed, weight=None)


def _tiles(graph: nx.Graph, parts: list[set[Hashable]]) -> dict[Hashable, Floats]:
    """Pairs and small groups, each a little circle in a grid."""
    order = {node: index for index, node in enumerate(graph)}
    columns = isqrt(len(parts) - 1) + 1
    places: dict[Hashable, Floats] = {}
    for index, part in enumerate(parts):
        centre = (index % columns, -(index // columns))
        places |= nx.circular_layout(sorted(part, key=order.__getitem__), 0.27, centre)
    return places


def _lines_on_grid(start: Floats, end: Floats, side: int) -> list[Floats]:
    """A straight line through a row would seem to link the players that it passes."""
    step = end - start
    if np.abs(step).max() <= 1:
        return [np.array([start, end])]
    if np.abs(wrapped := step - side * np.round(step / side)).max() <= 1:
        return [np.array([start, start + wrapped / 2]), np.array([end, end - wrapped / 2])]
    along = np.linspace(0, 1, 12)[:, None]
    bulge = np.array([-step[1], step[0]]) / np.linalg.norm(step)
    return [start + along * step + 2 * along * (1 - along) * bulge]


@styled
def plot_network(
    graph: nx.Graph,
    values: Mapping[Any, Any],
    label: str,
    *,
    limits: tuple[float, float] | None = None,
    positions: Mapping[Any, Any] | None = None,
    order: Sequence[str] = (),
    highlight: Hashable | None = None,
    seed: int = 0,
) -> Figure:
    """The network, with each node coloured by its value: a number or a category.

    `label` says what the values are, and `limits` fixes the ends of the scale for numbers.
    Categories take their colours in the given `order`, or else alphabetically. A node without a
    value is hollow, and `highlight` is ringed. On a grid, a link that wraps round is drawn as two
    stubs, and a long link as an arc.
    """
    if not drawable(graph):
        raise InputError(
            f"The network has {len(graph):,} nodes and {graph.number_of_edges():,} links, but a "
            f"picture holds 1 to {MAX_NODES:,} nodes and {MAX_LINKS:,} links. Draw a subgraph."
        )
    shown = pd.Series([values.get(node) for node in graph], dtype=object)
    known = shown.notna().to_numpy()
    if len(values) and not any(node in values for node in graph):
        raise InputError(
            f"No value belongs to a node: the values have keys such as {next(iter(values))!r}, "
            f"and the nodes are such as {next(iter(graph))!r}. Key the values by node."
        )
    positions = network_layout(graph, seed) if positions is None else positions
    places = np.array([positions[node] for node in graph], dtype=float)
    side = isqrt(len(graph))
    cells = np.unique(np.abs(places), axis=0)
    on_grid = side >= 3 and np.array_equal(cells, np.argwhere(np.ones((side, side))))
    links = list(places[_links(graph)])
    if on_grid:
        links = [line for start, end in links for line in _lines_on_grid(start, end, side)]

    figure, (axes,) = panels(size=(5.6, 4.6))
    width = float(np.clip(12 / np.sqrt(len(links) + 1), 0.25, 0.9))
    axes.add_collection(LineCollection(links, colors="#BBBBBB", linewidths=width, zorder=1))
    area = float(np.clip((26000 if on_grid else 6500) / len(graph), 9, 170))
    dots: dict[str, Any] = {"s": area, "edgecolors": "#333333", "linewidths": width / 2}
    if all(isinstance(value, Real) for value in shown[known]):
        low, high = limits or (None, None)
        colours = shown[known].to_numpy(float)
        drawn = axes.scatter(
            *places[known].T, c=colours, cmap=SEQUENTIAL, vmin=low, vmax=high, **dots
        )
        figure.colorbar(drawn, ax=axes, label=label, shrink=0.7)
    else:
        names = shown[known].astype(str)
        handles = {}
        for index, name in enumerate(dict.fromkeys([*order, *sorted(set(names))])):
            marker = MARKERS[index // len(COLOURS) % len(MARKERS)]
            if len(members := places[known][(names == name).to_numpy()]):
                colour = COLOURS[index % len(COLOURS)]
                handles[name] = axes.scatter(*members.T, color=colour, marker=marker, **dots)
        scale = (50 / area) ** 0.5
        legend_below(figure, [*handles.values()], [*handles], title=label, markerscale=scale)
    axes.scatter(*places[~known].T, s=area, facecolors="white", edgecolors=MUTED)
    if highlight is not None:
        ring = {"facecolors": "none", "edgecolors": "black", "linewidths": 1.8}
        axes.scatter(*positions[highlight], s=area * 2 + 90, **ring)
    axes.set_aspect("equal")
    axes.set_axis_off()
    return figure
