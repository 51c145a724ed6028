"""The explorer's two figures. The page holds their one key to the groups' colours."""

from collections.abc import Hashable

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..network import drawable, plot_network
from ..style import COLOURS, MUTED, panels, styled
from .model import ExplorerModel

# In inches. Side by side in a window of 1024 px, their text is then about 10 px high.
WIDTH, HEIGHT = 4.3, 3.3


def group_colours(model: ExplorerModel) -> dict[str, str]:
    present = {agent.group for agent in model.agents}
    groups = [group for group in model.design.groups if group in present]
    return dict(zip(groups, COLOURS, strict=False))


def network_figure(model: ExplorerModel, colouring: str, player: Hashable | None) -> Figure:
    """Before the first round there is no behaviour to show, so it shows the groups."""
    colouring = colouring if model.clock else "group"
    values = {agent.label: model.value(agent, colouring) for agent in model.agents}
    limits, label = None, colouring
    if colouring == "group":
        # Categories take the colours in their sorted order.
        ranks = {name: str(rank) for rank, name in enumerate(group_colours(model))}
        values = {node: ranks[group] for node, group in values.items()}
    else:
        label = f"{colouring.replace('_', ' ')} in {model.when(len(model.clock))}"
    if decision := model.moves.get(colouring):
        top = decision.options - 1
        low_amounts = not decision.yes_or_no and np.nanmax([0, *values.values()]) <= top / 2
        limits = 0, top / 2 if low_amounts else top
    graph = model.network()
    drawn = graph if drawable(graph) else nx.empty_graph(graph)
    figure = plot_network(
        drawn, values, label, limits=limits, positions=model.positions, highlight=player
    )
    if drawn is not graph:
        title = f"The {graph.number_of_edges():,} links are too many to draw."
        figure.axes[0].set_title(title, fontsize=9)
    figure.legends.clear()
    figure.set_size_inches(WIDTH, HEIGHT)
    return figure


def node_places(model: ExplorerModel, drawn: Figure) -> list[list[float]]:
    """Where each player is in a network figure that has been saved, in shares from its top left."""
    to_shares = drawn.axes[0].transData + drawn.transFigure.inverted()
    places = to_shares.transform([model.positions[label] for label in model.labels])
    return (places * (1, -1) + (0, 1)).round(4).tolist()


@styled
def series_figure(model: ExplorerModel) -> Figure:
    statistics = model.series
    size = WIDTH, max(HEIGHT / len(statistics), 0.95)
    figure, axes = panels(len(statistics), columns=1, size=size, sharex=True)
    colours = group_colours(model)
    colours |= {"all": "black"} if len(colours) > 1 else {}
    rounds = model.tally.rounds() if model.clock else None
    if rounds is not None:
        steps = {when: step for step, when in enumerate(model.clock, 1)}
        rounds["step"] = [
            steps[moment] for moment in zip(rounds["match"], rounds["round"], strict=True)
        ]
    for panel, statistic in zip(axes, statistics, strict=True):
        panel.set_ylabel(statistic.replace("_", "\n"))
        if rounds is None:
            panel.set_yticks([])
            continue
        measured = rounds[rounds.statistic == statistic]
        for name, colour in colours.items():
            rows = measured[measured.players == name]
            style = {"linestyle": "--", "linewidth": 1} if name == "all" else {"linewidth": 1.6}
            last = [-1] if len(rows) else []
            panel.plot(rows.step, rows.value, color=colour, marker=".", markevery=last, **style)
        if statistic not in ("payoff", "degree") and measured.value.between(0, 1).all():
            panel.set_ylim(-0.04, 1.04)
    if rounds is None:
        figure.text(0.55, 0.7, "Step or play to begin", ha="center", color=MUTED)
    figure.align_ylabels(axes)
    label = "round, counted over all matches" if model.setup.matches > 1 else "round"
    axes[-1].set(xlabel=label, xlim=(0, max(20, 1.03 * len(model.clock))))
    axes[-1].xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure
