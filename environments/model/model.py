"""The Mesa model: one replicate of the engine, with real agents on a network."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from itertools import count
from operator import attrgetter
from typing import Any

import mesa
import networkx as nx
import numpy as np
import pandas as pd
from mesa.discrete_space import Network
from mesa.experimental.scenarios import Scenario

from ...agents.mesa_agent import ReciprocityAgent
from ...runtime.errors import InputError, ResultWarning, unknown
from ..design.design import Design, by_decision
from ..design.placement import node_numbers
from ..design.structures import StructureSpec
from ..engine.engine import Engine
from ..engine.joining import add_player
from ..engine.recording import LogRecorder
from ..games import Game, GameSpec, make_game
from ..games.play import Play, Round
from .agent_classes import AgentClass, AgentClasses, AgentRegistry
from .grid import PlayedNetwork
from .player_view import PlayerView
from .running_design import RunningDesign, running_game

SETTLED = ("structure", "rounds", "matches", "continuation", "rematch", "dynamics", "compiled")


class ReciprocityModel(mesa.Model):
    """A Mesa model in which each step plays one round.

    Parameters
    ----------
    game : str, dict, Game or Design, default "dilemma"
        A `Design` brings its own structure, players and rounds.
    structure : str, dict, path or networkx.Graph, default "pairs"
        Who meets whom. In a game with roles, a `DiGraph`'s arrow runs from the first mover.
    players : optional
        A rule, a fit or `"lab-people"`; a list with one for each decision; `{rule: share}`; or
        `{name: Group}`. By default all follow `cure`.
    rng : int or Generator, optional
        The seed.
    scenario : mesa Scenario, optional
        It may hold `rng` and any argument of `Design`.
    log : bool
        Whether to keep every move in `log`. Turn it off for large runs.
    agent_class : type or dict
        A subclass of `ReciprocityAgent`, or one for each group's name.
    model_reporters, agent_reporters : dict, optional
        What the data collector gathers besides the game's statistics, `payoff`, and the groups'
        shares where those evolve.
    compiled : bool, optional
        Whether to compile the rules. By default they are, once a run is long enough to gain.
    **schedule
        `rounds`, `matches`, `continuation`, `rematch` and `dynamics`, as in `Design`.

    Attributes
    ----------
    statistics : dict
        The last round's means, such as `cooperation` and `payoff`.
    datacollector : mesa.DataCollector
        Those of every round.

    Examples
    --------
    >>> model = ReciprocityModel("dilemma", "ring:size=10", "tft", rounds=5, rng=1)
    >>> model.run_model()
    >>> model.statistics["cooperation"]
    1.0
    """

    def __init__(
        self,
        game: GameSpec | Design | None = None,
        structure: StructureSpec | None = None,
        players: Any = None,
        *,
        rng: Any = None,
        scenario: Scenario | None = None,
        log: bool = True,
        agent_class: AgentClasses = ReciprocityAgent,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        compiled: bool | None = None,
        **schedule: Any,
    ) -> None:
        named = {"game": game, "structure": structure, "players": players} | schedule
        if scenario is not None and scenario.rng is None:
            # SolaraViz passes an empty scenario beside the seed.
            scenario.rng = rng
        super().__init__(rng=rng, scenario=scenario)
        stated = dict(iter(self.scenario))
        design = _design(_with_scenario(named, stated))
        # A subclass may have passed such a key on to the game itself.
        if idle := sorted(stated.keys() & design.game.settings().keys() - design.game.given.keys()):
            raise _belongs_to(design.game, idle[0], stated[idle[0]])
        engine = Engine(design, seed=int(self.rng.integers(2**63)), compiled=compiled)
        self._recorder = LogRecorder(engine) if log else None
        self._show(engine, agent_class)
        reporters = {name: partial(_statistic, name) for name in self.statistics}
        self.datacollector = mesa.DataCollector(
            reporters | dict(model_reporters or {}),
            {name: _agent_reporter(reporter) for name, reporter in (agent_reporters or {}).items()},
        )

    def step(self) -> None:
        """Play a round, step the agents that override `step`, and collect data."""
        self._pass_on_changes()
        played = self._engine.step()
        if self._recorder:
            self._recorder.add(played)
        self._take_in(played)
        self.datacollector.collect(self)
        self.running = not self._engine.finished

    @property
    def engine(self) -> Engine:
        self._grid.flush()
        return self._engine

    @property
    def design(self) -> Design:
        return RunningDesign(self._engine)

    @property
    def log(self) -> pd.DataFrame:
        """The rounds so far, one row per decision."""
        if self._recorder is None:
            raise InputError("This model keeps no log. Create it with log=True.")
        return self._recorder.table()

    @property
    def players(self) -> pd.DataFrame:
        """Each player's group, rules and parameters."""
        return self._engine.roster.table()

    @property
    def game(self) -> Any:
        """The game in play. Assigning to its numbers changes them from the next round on."""
        return running_game(self._engine)

    @property
    def grid(self) -> Network:
        """The links as they stand."""
        self._watched = True
        self._grid.catch_up()
        return self._grid

    @property
    def graph(self) -> nx.Graph:
        """A view of the links as they stand, in which only attributes can be changed."""
        return self.grid.G.copy(as_view=True)

    def agent(self, label: Hashable) -> ReciprocityAgent:
        """The agent on a node."""
        return self._registry.agents[self._number(label)]

    def add_agent(
        self,
        rules: Any,
        *,
        neighbours: Iterable[Any] = (),
        label: Hashable = None,
        group: str | None = None,
        agent_class: AgentClass | None = None,
        **attributes: Any,
    ) -> ReciprocityAgent:
        """A newcomer on a new node with these attributes, who plays from the next round on.

        By default its label is the next free number, and its group is the only one, or else is
        named after its rules.
        """
        engine, numbers = self.engine, [self._number(neighbour) for neighbour in neighbours]
        if self._registry.asking:
            raise InputError("Nobody can join in the middle of a round. Add agents in `step`.")
        for number in numbers:
            self._grid.check_linkable(number)
        if label is None:
            taken = set(map(str, self._grid.numbers))
            first = engine.size + ("0" not in taken)
            free = (number for number in count(first) if str(number) not in taken)
            label = next(free)
        if group is None:
            held = by_decision(rules, engine.game).values()
            named = "+".join(dict.fromkeys(getattr(rule, "label", "fit") for rule in held))
            group = "all" if "all" in engine.roster.group_names else named
        if group != "all" and "all" in engine.roster.group_names:
            raise InputError(
                "This model's players form one group. Leave group out, or name theirs."
            )
        self._registry.settle(group, agent_class)
        self._grid.catch_up()
        add_player(engine, label, rules, group, attributes)
        self._registry.fill()
        self._grid.G.nodes[label].update(attributes)
        for number in numbers:
            self._grid.link(engine.size - 1, number)
        return self._registry.agents[-1]

    def link(self, one: Any, other: Any, **attributes: Any) -> None:
        """Link two agents or nodes. If they have met in this match, they remember it."""
        self._grid.link(self._number(one), self._number(other), **attributes)
        if "weight" in attributes:
            self._watched = True
            if not self._engine.game.weighted:
                _warn("This weight has no effect on play. Give the game weighted=true.")

    def unlink(self, one: Any, other: Any) -> None:
        self._grid.unlink(self._number(one), self._number(other))

    def change_game(self, **values: float) -> None:
        """Change the noise or the payoffs, from the next round on."""
        self._engine.change_game(**values)

    def register_agent(self, agent: Any) -> None:
        super().register_agent(agent)
        self._registered += 1

    def deregister_agent(self, agent: Any) -> None:
        if isinstance(agent, ReciprocityAgent):
            self._grid.withdraw(agent)
        super().deregister_agent(agent)
        self._registered -= 1

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if "_registry" not in vars(self):
            return
        engine = self._engine
        if name == "rng":
            engine.reseed(int(np.random.default_rng(value).integers(2**63)))
        elif name in engine.game.parameters() and not np.array_equal(
            value, getattr(engine.game, name)
        ):
            _warn(f"model.{name} has no effect on play. Use model.change_game({name}=...).")
        elif name in SETTLED and not np.all(value == getattr(engine.design, name, value)):
            _warn(f"model.{name} has no effect on play. Pass it when you create the model.")

    def _show(self, engine: Engine, agent_class: AgentClasses) -> None:
        self._engine, self.view = engine, PlayerView(engine)
        self._grid = PlayedNetwork(engine, self.random)
        engine.roster.live_attributes = self._grid.node_values
        # Someone may hold on to the grid or the graph, so each round must bring them up to date.
        self._watched = False
        self._registered = 0
        # The last round's means, by statistic.
        self.statistics = dict.fromkeys(self._statistic_names(), np.nan)
        self._registry = AgentRegistry(self, engine, agent_class)
        self._registry.fill()

    def _take_in(self, played: Round) -> None:
        self.view.played = played
        self.statistics = played.means() | self._shares(played.group)
        self._registry.follow_groups()
        if self._watched:
            self._grid.catch_up()
        if self._registry.steps:
            self.agents.do("step")

    def _pass_on_changes(self) -> None:
        self._grid.flush()
        if self._watched and self._engine.game.weighted:
            self._grid.pass_on_weights()
        if len(self.agents) != self._registered:
            # One who was taken out of `agents` has left too.
            for agent in self._registry.agents:
                if agent not in self.agents:
                    self._grid.withdraw(agent)
            self._registered = len(self.agents)

    def _number(self, who: Any) -> int:
        if isinstance(who, ReciprocityAgent):
            if who.model is not self:
                raise InputError(f"Agent {who.label} belongs to another model. Give its label.")
            return who.number
        if who in self._grid.numbers:
            return self._grid.numbers[who]
        return int(node_numbers(self._engine.design.structure, [who])[0])

    def _shares(self, group: Any) -> dict[str, float]:
        roster = self._engine.roster
        if not self._engine.design.regroups:
            return {}
        counts = np.bincount(group[roster.present], minlength=len(roster.group_names))
        shares = (counts / (counts.sum() or 1)).tolist()
        return {
            f"share_{name}": share for name, share in zip(roster.group_names, shares, strict=True)
        }

    def _statistic_names(self) -> list[str]:
        game, layouts = self._engine.game, self._engine.layouts()
        terms = dict.fromkeys(game.columns().values(), np.nan)
        plays = [Play(game, decision, layout.ties, terms) for decision, layout in layouts.items()]
        names = [name for play in plays for name in game.statistics(play)]
        return [*names, "payoff", *self._shares(self._engine.roster.group)]


def _with_scenario(named: dict[str, Any], scenario: dict[str, Any]) -> dict[str, Any]:
    """A scenario's keys that name no part of the design are left to the user's own code."""
    named = {key: value for key, value in named.items() if value is not None}
    designed = scenario.keys() & inspect.signature(Design).parameters.keys()
    if twice := sorted(designed & named.keys()):
        raise InputError(f"{twice[0]} is both an argument and in the scenario. Give it once.")
    return named | {key: scenario[key] for key in designed}


def _design(schedule: dict[str, Any]) -> Design:
    game = schedule.pop("game", "dilemma")
    structure, players = schedule.pop("structure", None), schedule.pop("players", None)
    if "seed" in schedule:
        raise InputError("Mesa models take their seed as rng=. Rename it.")
    if isinstance(game, Design):
        if schedule or structure is not None or players is not None:
            raise InputError("A Design has its own structure, players and rounds. Set them there.")
        return game
    if key := min(schedule.keys() - inspect.signature(Design).parameters.keys(), default=None):
        if key in (game := make_game(game)).settings():
            raise _belongs_to(game, key, schedule[key])
        keys = [
            *inspect.signature(Design).parameters,
            *inspect.signature(ReciprocityModel).parameters,
        ]
        raise unknown("argument", key, keys, "of ReciprocityModel")
    structure = "pairs" if structure is None else structure
    return Design(game, structure, "cure" if players is None else players, **schedule)


def _belongs_to(game: Game, key: str, value: Any) -> InputError:
    return InputError(f"{key} belongs to the game. Write '{game.name}:{key}={value}'.")


def _statistic(name: str, model: ReciprocityModel) -> float:
    return model.statistics[name]


def _agent_reporter(reporter: Any) -> Callable[[Any], Any]:
    """Mesa would wrap these two forms in local functions, which cannot be pickled."""
    if isinstance(reporter, str):
        return attrgetter(reporter)
    return partial(_call_with, *reporter) if isinstance(reporter, list) else reporter


def _call_with(function: Callable[..., Any], arguments: Any, agent: Any) -> Any:
    return function(agent, *arguments)


def _warn(message: str) -> None:
    warnings.warn(message, ResultWarning, stacklevel=3)
