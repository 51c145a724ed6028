"""The model that the explorer plays."""

from collections.abc import Callable, Hashable
from pathlib import Path
from threading import Lock
from traceback import walk_tb
from typing import Any

import networkx as nx
import numpy as np

from ...agents.mesa_agent import ReciprocityAgent
from ...agents.rule import Chooser
from ...environments.engine.tally import Tally
from ...environments.model.model import ReciprocityModel
from ...runtime.errors import InputError
from ...scenarios.batches import noting
from ..network import MAX_LINKS, MAX_NODES, drawable, network_layout
from .setups import Setup


class ExplorerModel(ReciprocityModel):
    """SolaraViz resets with the first arguments, so `setup` is a function that gives today's.

    `wait` is called before each round, and returns once the page has caught up.
    """

    def __init__(self, setup: Callable[[], Setup], wait: Callable[[], Any] = lambda: None) -> None:
        self.setup = setup()
        design = self.setup.rehearsed[0]
        super().__init__(design, rng=self.setup.seed, log=False, compiled=False)
        if not drawable(self.graph):
            raise InputError(
                f"The explorer draws up to {MAX_NODES:,} players and {MAX_LINKS:,} links. Choose "
                "a smaller network, or use `reciprocity simulate`."
            )
        self.tally = Tally(self.engine)
        self.series = [*self.statistics, *["degree", "isolated"] * self.tally.links]
        self.labels = list(design.structure.labels)
        self.moves = {decision.measure: decision for decision in self.game.decisions}
        # Each round so far, as (match, round).
        self.clock: list[tuple[int, int]] = []
        # For two players, how many rounds had been played when they last met; 0 if they never have.
        self.last_met = np.zeros((len(self.labels),) * 2, dtype=np.int32)
        # Why the run stopped early, if it did.
        self.failure = ""
        # Links that players choose soon stop following the first layout.
        rewires = design.rewires and self.setup.structure != "lattice"
        layout = nx.circular_layout if design.structure.mixed or rewires else network_layout
        self.positions = layout(self.network())
        self._seats = [self.positions[label] for label in self.labels]
        # Play goes on in a thread while the page draws.
        self.lock = Lock()
        self._wait = wait
        self._abandoned = False

    def step(self) -> None:
        self._wait()
        # SolaraViz plays all the rounds of a picture, even past the end.
        if self.running:
            with self.lock:
                try:
                    self._play()
                except Exception as error:
                    self.failure = explained(error)
        if self._abandoned or self.failure:
            self.running = False

    def _play(self) -> None:
        super().step()
        played = self.view.played
        assert played is not None
        self.tally.add(played)
        self.clock.append((played.match, played.round))
        if self.design.rematch and not self.design.structure.mixed:
            seated = (self.labels[player] for player in self.engine.wiring.seating[0])
            self.positions = dict(zip(seated, self._seats, strict=True))
        for play in played.plays.values():
            if self.game.has_partners and not play.stage.rewires:
                self.last_met[play.ties.link_player, play.ties.partner] = len(self.clock)

    def abandon(self) -> None:
        """End the run at the next step. SolaraViz would play on after its tab has closed."""
        self._abandoned = True

    def network(self) -> nx.Graph:
        """The links as they stand. Without fixed links, the meetings of the last round."""
        if self.design.fixed_links:
            return self.graph
        graph = nx.empty_graph(self.labels)
        if self.clock:
            ends = np.argwhere(self.last_met == len(self.clock))
            graph.add_edges_from((self.labels[one], self.labels[other]) for one, other in ends)
        return graph

    def when(self, rounds: int) -> str:
        """The name of the round with which this many had been played."""
        match, round_ = self.clock[rounds - 1]
        return f"match {match}, round {round_}" if self.setup.matches > 1 else f"round {round_}"

    def node_names(self) -> dict[Hashable, str]:
        degrees = dict(self.network().degree)
        linked = self.design.fixed_links or (self.game.has_partners and self.clock)
        return {
            agent.label: f"{agent.label} · {agent.group}"
            + f" · degree {degrees[agent.label]}" * bool(linked)
            for agent in map(self.agent, self.labels)
        }

    @property
    def colourings(self) -> list[str]:
        return [*self.moves, "payoff", "group"]

    def value(self, agent: ReciprocityAgent, colouring: str) -> Any:
        """A player's group, or their payoff or mean move in the last round."""
        if colouring not in self.moves:
            return getattr(agent, colouring)
        return agent.action if len(self.moves) == 1 else agent.action[self.moves[colouring].name]


def try_out(setup: Setup) -> list[str]:
    """Fail now if the set-up cannot be played or drawn. Returns its warnings."""
    try:
        with noting([]):
            ExplorerModel(lambda: setup)
    except Exception as error:
        raise InputError(explained(error)) from error
    return setup.rehearsed[1]


def explained(error: Exception) -> str:
    """An error as a message, with the rule and the line if it arose in a user's own code."""
    if isinstance(error, InputError):
        return str(error)
    text = f"{type(error).__name__}: {error}"
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if isinstance(rule := frame.f_locals.get("self"), Chooser):
            file, method = Path(frame.f_code.co_filename).name, frame.f_code.co_name
            return f"The rule {rule.name} failed in `{method}`, at line {line} of {file}. {text}"
    return text
