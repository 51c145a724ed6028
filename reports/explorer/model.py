"""The model that the explorer plays, and what it shows of it."""

import warnings
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...agents.errors import InputError, ResultWarning
from ...agents.mesa_agent import ReciprocityAgent
from ...environments.engine.tally import Tally
from ...environments.model.model import ReciprocityModel
from ..network import MAX_LINKS, MAX_NODES, drawable, network_layout, plot_network
from ..style import COLOURS, MUTED, panels, styled
from .setups import Setup

LONGEST_RUN = 10_000
ENTRIES_SHOWN = 6
# What a player's mean move is called, and its usual range.
MOVES = {
    "cooperate": ("cooperation", (0, 1)),
    "accept": ("acceptance", (0, 1)),
    "propose": ("generosity", (0, 1)),
    "offer": ("offer", (0, 50)),
    "threshold": ("threshold", (0, 50)),
}


class ExplorerModel(ReciprocityModel):
    """SolaraViz resets with the first arguments, so `setup` is a function that gives today's.

    `rendering` is the lock that the page holds while it updates.
    """

    def __init__(self, setup: Callable[[], Setup], rendering: Any = None) -> None:
        self.setup = setup()
        design = self.setup.design(LONGEST_RUN)
        super().__init__(design, rng=self.setup.seed, log=False, compiled=False)
        if not drawable(self.graph):
            raise InputError(
                f"The explorer draws up to {MAX_NODES:,} players and {MAX_LINKS:,} links. Choose "
                "a smaller network, or use `reciprocity simulate`."
            )
        self.tally = Tally(self.engine)
        layout = nx.circular_layout if design.structure.mixed else network_layout
        self.positions = layout(self.graph)
        self.moves = {MOVES.get(it.name, (it.name,))[0]: it.name for it in self.game.decisions}
        # Play goes on in a thread while the page draws.
        self.lock = Lock()
        self._rendering = rendering or Lock()
        self._abandoned = False

    def step(self) -> None:
        # Solara redraws until nothing has changed. Unless play waits for that, a control that is
        # used during play never finishes its update.
        with self._rendering:
            pass
        with self.lock:
            super().step()
            assert self.view.played is not None
            self.tally.add(self.view.played)
        if self._abandoned:
            self.running = False

    def abandon(self) -> None:
        """End the run at the next step. SolaraViz would play on after its tab has closed."""
        self._abandoned = True

    @property
    def colourings(self) -> list[str]:
        return [*self.moves, "payoff", "group"]

    def value(self, agent: ReciprocityAgent, colouring: str) -> Any:
        """A player's group, or their payoff or mean move in the last round."""
        if colouring not in self.moves:
            return getattr(agent, colouring)
        return agent.action if len(self.moves) == 1 else agent.action[self.moves[colouring]]


def try_out(setup: Setup) -> list[str]:
    """Play a round, so that a set-up that cannot be played fails now. Returns its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResultWarning)
        ExplorerModel(lambda: setup).step()
    return list(dict.fromkeys(str(it.message) for it in caught if it.category is ResultWarning))


def network_figure(model: ExplorerModel, colouring: str, player: Hashable | None) -> Figure:
    """Before the first round there is no behaviour to show, so it shows the groups."""
    colouring = colouring if model.view.played else "group"
    values = {agent.label: model.value(agent, colouring) for agent in model.agents}
    limits = None
    if colouring in model.moves:
        usual = dict(MOVES.values()).get(colouring, (0, 1))
        limits = 0, np.nanmax([usual[1], *values.values()])
    return plot_network(
        model.graph,
        values,
        colouring if colouring == "group" else f"{colouring} in round {model.engine.round}",
        limits=limits,
        positions=model.positions,
        highlight=player,
    )


@styled
def series_figure(model: ExplorerModel) -> Figure:
    statistics = list(model.statistics)
    size = (5.6, 4.6 / len(statistics))
    figure, axes = panels(len(statistics), columns=1, size=size, sharex=True)
    groups = sorted({agent.group for agent in model.agents})
    colours = dict(zip(groups, COLOURS, strict=False)) | ({"all": "black"} if groups[1:] else {})
    rounds = model.tally.rounds() if model.view.played else None
    limits = dict(MOVES.values())
    for panel, statistic in zip(axes, statistics, strict=True):
        for name, colour in colours.items():
            points: Any = ([], [])
            if rounds is not None:
                rows = rounds[(rounds.players == name) & (rounds.statistic == statistic)]
                points = rows["round"], rows.value
            style = {"linestyle": "--", "linewidth": 1} if name == "all" else {"linewidth": 1.6}
            panel.plot(
                *points, color=colour, marker=".", markevery=[-1] * len(points[0][:1]), **style
            )
        panel.set_ylabel(statistic)
        if limits.get(statistic) == (0, 1):
            panel.set_ylim(-0.04, 1.04)
        elif rounds is None:
            panel.set_yticks([])
    if rounds is None:
        figure.text(0.55, 0.7, "Step or play to begin", ha="center", color=MUTED)
    axes[-1].set(xlabel="round", xlim=(0, max(20, 1.03 * model.engine.round)))
    axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(
        axes[0].lines,
        colours,
        loc="outside upper center",
        ncols=4 if len("".join(colours)) < 40 else 2,
    )
    return figure


def _text(value: Any) -> str:
    if np.ndim(value):
        entries = [_text(entry) for entry in np.ravel(value)[:ENTRIES_SHOWN]]
        rest = f", … ({np.size(value)} in all)" if np.size(value) > ENTRIES_SHOWN else ""
        return ", ".join(entries) + rest
    if isinstance(value, float):
        return "–" if np.isnan(value) else f"{value:.4g}"
    return str(value)


def describe_player(model: ExplorerModel, label: Hashable) -> dict[str, pd.DataFrame]:
    """Tables, by title, of a player's last round, parameters and state."""
    agent = model.agent(label)
    rules = {f"{decision} rule": rule.name for decision, rule in agent.rules.items()}
    last = {name: _text(model.value(agent, name)) for name in (*model.moves, "payoff")}
    parameters = {name: _text(value) for name, value in agent.parameters.items()}
    states = [
        {"partner": "all" if partner is None else str(partner)}
        | {name: _text(value) for name, value in state.items()}
        for partner, state in agent.state.items()
        if state
    ]
    tables = {
        "Last round": pd.DataFrame([{"group": agent.group} | last]),
        "Rules and parameters": pd.DataFrame([rules | parameters]),
        "State": pd.DataFrame(states),
    }
    return {title: table for title, table in tables.items() if not table.empty}
