"""The simulations as a competent user would write them without this package."""

import math
from typing import Any

import axelrod
import mesa
import networkx as nx
import numba
import numpy as np
from mesa.discrete_space import FixedAgent, Network

# PAYOFF[own][other], with 1 for cooperation.
PAYOFF = ((1.0, 5.0), (0.0, 3.0))


class Neighbour(FixedAgent):
    """Keeps a state, a move and a reference for each neighbour."""

    opening: Any = None

    def __init__(self, model: "PlainModel", cell: Any) -> None:
        super().__init__(model)
        self.cell = cell
        self.payoff = 0.0

    def meet(self) -> None:
        self.states = dict.fromkeys(self.cell.neighborhood.agents, self.opening)
        self.moves: dict[Neighbour, bool] = {}

    def choose(self) -> None:
        random, noise = self.random.random, self.model.noise
        for other, state in self.states.items():
            self.moves[other] = self.cooperates(state) != (random() < noise)

    def learn(self) -> None:
        earned = 0.0
        for other, own in self.moves.items():
            theirs = other.moves[self]
            earned += PAYOFF[own][theirs]
            self.states[other] = self.updated(self.states[other], own, theirs)
        self.payoff = earned / len(self.moves)

    def cooperates(self, state: Any) -> bool:
        raise NotImplementedError

    def updated(self, state: Any, own: bool, other: bool) -> Any:
        raise NotImplementedError


class Cure(Neighbour):
    opening = 0

    def cooperates(self, state: int) -> bool:
        return state <= 1

    def updated(self, state: int, own: bool, other: bool) -> int:
        return state + own - other


class Wsls(Neighbour):
    opening = True

    def cooperates(self, state: bool) -> bool:
        return state

    def updated(self, state: bool, own: bool, other: bool) -> bool:
        return own == other


class Grim2(Neighbour):
    opening = 0

    def cooperates(self, state: int) -> bool:
        return state < 2

    def updated(self, state: int, own: bool, other: bool) -> int:
        return 0 if own and other and state < 2 else state + 1


class Moody(Neighbour):
    opening = 0.5

    def cooperates(self, state: float) -> bool:
        return self.random.random() < state

    def updated(self, state: float, own: bool, other: bool) -> float:
        return 1 / (1 + math.exp(-2.0 * other if own else 1.5))


class BushMosteller(Moody):
    def updated(self, state: float, own: bool, other: bool) -> float:
        push = math.tanh(0.4 * (PAYOFF[own][other] - 2.0)) * (1 if own else -1)
        return state + push * (1 - state if push >= 0 else state)


MIX = {"cure": Cure, "wsls": Wsls, "grim2": Grim2, "moody": Moody, "bush-mosteller": BushMosteller}


class PlainModel(mesa.Model):
    def __init__(self, graph: nx.Graph, rules: list[str], noise: float, rng: int) -> None:
        super().__init__(rng=rng)
        self.noise = noise
        self.grid = Network(graph, random=self.random, layout=None)
        for cell, rule in zip(self.grid, rules, strict=True):
            MIX[rule](self, cell)
        self.agents.do("meet")
        moves = 2 * graph.number_of_edges()
        self.datacollector = mesa.DataCollector(
            {
                "cooperation": lambda m: sum(sum(a.moves.values()) for a in m.agents) / moves,
                "payoff": lambda m: sum(a.payoff for a in m.agents) / len(m.agents),
            }
        )

    def step(self) -> None:
        self.agents.do("choose")
        self.agents.do("learn")
        self.datacollector.collect(self)


class AxelrodCure(axelrod.Player):
    name = "CURE"

    def strategy(self, opponent: axelrod.Player) -> axelrod.Action:
        forgiven = opponent.defections - self.defections <= 1
        return axelrod.Action.C if forgiven else axelrod.Action.D


def axelrod_match(rounds: int, noise: float) -> float:
    match = axelrod.Match((AxelrodCure(), AxelrodCure()), turns=rounds, noise=noise, seed=1)
    match.play()
    return float(np.mean(match.normalised_cooperation()))


@numba.njit
def numba_loop(opposite: Any, rounds: int, noise: float, rng: Any) -> tuple[float, float]:
    """Mean cooperation and payoff of CURE. `opposite` is each link's other direction."""
    links = len(opposite)
    gap, move = np.zeros(links, np.int32), np.zeros(links, np.int32)
    payoffs = np.array(PAYOFF)
    cooperated, earned = 0, 0.0
    for _ in range(rounds):
        for link in range(links):
            move[link] = (gap[link] <= 1) != (rng.random() < noise)
        for link in range(links):
            own, other = move[link], move[opposite[link]]
            gap[link] += own - other
            cooperated += own
            earned += payoffs[own, other]
    return cooperated / (links * rounds), earned / (links * rounds)
