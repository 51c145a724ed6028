"""The Mesa model: one replicate of the engine, with real agents on a network."""

import inspect
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import mesa
import networkx as nx
import numpy as np
import pandas as pd
from mesa.discrete_space import Network

from ...agents.casting import Indices
from ...agents.decisions import Fields
from ...agents.errors import InputError, unknown
from ...agents.mesa_agent import ReciprocityAgent
from ...agents.ops import Value, one_hot
from ..design.design import Design
from ..design.placement import node_numbers
from ..design.structures import StructureSpec
from ..engine.cohorts import Rows, checked_choice, one_row
from ..engine.engine import Engine
from ..engine.play import Play
from ..engine.recording import LogRecorder
from ..games import GameSpec, make_game
from .player_view import PlayerView

type AgentClass = type[ReciprocityAgent]


class ReciprocityModel(mesa.Model):
    """Each step plays one round. Further keywords, such as `rounds`, are those of `Design`.

    `agent_class` is a subclass of `ReciprocityAgent`, or one per group's name. The data collector
    gathers the game's statistics, `payoff`, and any reporters given. Turn `log` off for large runs.
    """

    _grid: Network
    # The links that the grid shows. It catches up with the engine only when it is read.
    _shown: Indices
    _agents_step: bool

    def __init__(
        self,
        game: GameSpec | Design = "dilemma",
        structure: StructureSpec | None = None,
        players: Any = None,
        *,
        rng: Any = None,
        log: bool = True,
        agent_class: AgentClass | Mapping[str, AgentClass] = ReciprocityAgent,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        compiled: bool | None = None,
        **schedule: Any,
    ) -> None:
        super().__init__(rng=rng)
        self.design = _design(game, structure, players, schedule)
        self.engine = Engine(self.design, seed=int(self.rng.integers(2**63)), compiled=compiled)
        self.view = PlayerView(self.engine)
        self._recorder = LogRecorder(self.engine) if log else None
        self._build_grid()
        self._create_agents(agent_class)
        # The last round's means, by statistic.
        self.statistics = dict.fromkeys(self._statistic_names(), np.nan)
        reporters = {name: partial(_statistic, name) for name in self.statistics}
        self.datacollector = mesa.DataCollector(
            reporters | dict(model_reporters or {}), dict(agent_reporters or {})
        )

    def step(self) -> None:
        """Play a round, step the agents that override `step`, and collect data."""
        played = self.view.played = self.engine.step()
        self.statistics = played.means()
        if self._recorder:
            self._recorder.add(played)
        if self._agents_step:
            self.agents.do("step")
        self.datacollector.collect(self)
        self.running = not self.engine.finished

    @property
    def log(self) -> pd.DataFrame:
        """The rounds so far, one row per decision."""
        if self._recorder is None:
            raise InputError("This model keeps no log. Create it with log=True.")
        return self._recorder.table()

    @property
    def players(self) -> pd.DataFrame:
        """Each player's group, rules and parameters."""
        return self.engine.roster.table()

    @property
    def game(self) -> Any:
        return self.engine.game

    @property
    def grid(self) -> Network:
        """The links as they stand. Change them with `link` and `unlink`."""
        wiring = self.engine.wiring
        if self._shown is not wiring.edges and not self.game.solo:
            labels = self.design.structure.labels
            before, now = wiring.keys(self._shown), wiring.keys(wiring.edges)
            for change, edges in (
                (self._grid.remove_connection, self._shown[~np.isin(before, now)]),
                (self._grid.add_connection, wiring.edges[~np.isin(now, before)]),
            ):
                for one, other in edges.tolist():
                    change(self._grid[labels[one]], self._grid[labels[other]])
            self._shown = wiring.edges
        return self._grid

    @property
    def graph(self) -> nx.Graph:
        """A read-only view of the links as they stand."""
        return self.grid.G.copy(as_view=True)

    def agent(self, label: Hashable) -> ReciprocityAgent:
        """The agent on a node."""
        return self._by_number[self._number(label)]

    def link(self, one: Any, other: Any) -> None:
        """Link two agents or nodes. If they have met in this match, they remember it."""
        self.engine.wiring.change(add=[self._number(one), self._number(other)])

    def unlink(self, one: Any, other: Any) -> None:
        self.engine.wiring.change(remove=[self._number(one), self._number(other)])

    def change_game(self, **values: float) -> None:
        """Change the noise or the payoffs, from the next round on."""
        self.engine.game = self.engine.changed_game(values)

    def _number(self, who: Any) -> int:
        if isinstance(who, ReciprocityAgent):
            return who.number
        if who in self._numbers:
            return self._numbers[who]
        return int(node_numbers(self.design.structure, [who])[0])

    def _build_grid(self) -> None:
        structure = self.design.structure
        labels = structure.labels
        self._numbers = {label: number for number, label in enumerate(labels)}
        graph = nx.Graph()
        graph.add_nodes_from(labels)
        for name, values in structure.attributes.items():
            known = {label: it for label, it in zip(labels, values, strict=True) if it is not None}
            nx.set_node_attributes(graph, known, name)
        self._shown = self.engine.wiring.edges
        if not self.game.solo:
            graph.add_edges_from((labels[a], labels[b]) for a, b in self._shown.tolist())
        self._grid = Network(graph, random=self.random, layout=None)

    def _create_agents(self, agent_class: AgentClass | Mapping[str, AgentClass]) -> None:
        roster = self.engine.roster
        names = roster.group_names
        by_group = (
            agent_class if isinstance(agent_class, Mapping) else dict.fromkeys(names, agent_class)
        )
        for name in by_group.keys() - set(names):
            raise unknown("group of players", name, names, "in agent_class")
        classes = [by_group.get(name, ReciprocityAgent) for name in names]
        self._by_number = []
        for number, label in enumerate(self.design.structure.labels):
            self._by_number.append(agent := classes[roster.group[number]](self, number))
            self._grid[label].add_agent(agent)
        self._agents_step = any(it.step is not ReciprocityAgent.step for it in classes)
        self._chooses = np.array([it.choose is not ReciprocityAgent.choose for it in classes])[
            roster.group
        ]
        if self._chooses.any():
            self.engine.amend = self._ask_agents

    def _ask_agents(self, play: Play, rows: Rows, suggested: Value) -> Value:
        decision, count = play.decision, len(rows.player)
        shape = (count,) if decision.yes_or_no else (decision.options, count)
        chances = np.array(np.broadcast_to(suggested, shape))
        paired = play.game.moves == "per-link" and not play.game.solo
        for index in np.flatnonzero(self._chooses[rows.player]):
            row, agent = rows.span.start + index, self._by_number[rows.player[index]]
            seen = one_row(play.situation, row)
            extra = {
                "decision": decision.name,
                "partner": self._by_number[play.ties.partner[row]] if paired else None,
                "suggestion": chances[..., index].copy()[()],
            }
            fields = {name: partial(seen.__getitem__, name) for name in seen} | extra
            choice = agent.choose(Fields(fields, "situation field"))
            if choice is not extra["suggestion"]:
                choice = checked_choice(choice, decision, type(agent).__name__)
                chances[..., index] = (
                    choice if decision.yes_or_no else one_hot(choice, decision.options)[:, 0]
                )
        return chances

    def _statistic_names(self) -> list[str]:
        plays = [
            Play(self.game, it, layout.ties, {}) for it, layout in self.engine.layouts().items()
        ]
        return [*(name for play in plays for name in self.game.statistics(play)), "payoff"]


def _design(game: Any, structure: Any, players: Any, schedule: dict[str, Any]) -> Design:
    if "seed" in schedule:
        raise InputError("Mesa models take their seed as rng=. Rename it.")
    if isinstance(game, Design):
        if schedule or structure is not None or players is not None:
            raise InputError("A Design has its own structure, players and rounds. Set them there.")
        return game
    for key in schedule.keys() - inspect.signature(Design).parameters.keys():
        if key in (game := make_game(game)).settings():
            raise InputError(
                f"{key} belongs to the game. Write '{game.name}:{key}={schedule[key]}'."
            )
        keys = [
            *inspect.signature(Design).parameters,
            *inspect.signature(ReciprocityModel).parameters,
        ]
        raise unknown("argument", key, keys, "of ReciprocityModel")
    structure = "pairs" if structure is None else structure
    return Design(game, structure, "cure" if players is None else players, **schedule)


def _statistic(name: str, model: ReciprocityModel) -> float:
    return model.statistics[name]
