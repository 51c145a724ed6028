"""The everyday work as the leanest model that a competent user would write for it alone."""

import math
from collections.abc import Callable
from typing import Any

import mesa
import numba
import numpy as np
import pandas as pd

# PAYOFF[own][other], with 1 for cooperation.
PAYOFF = ((1.0, 5.0), (0.0, 3.0))


class Neighbour(mesa.Agent):
    def meet(self, neighbours: list["Neighbour"]) -> None:
        self.gap = dict.fromkeys(neighbours, 0)
        self.move: dict[Neighbour, bool] = {}
        self.payoff = 0.0

    def choose(self, noise: float) -> None:
        draw = self.random.random
        for other, gap in self.gap.items():
            self.move[other] = (gap <= 1) != (draw() < noise)

    def learn(self) -> None:
        for other, own in self.move.items():
            theirs = other.move[self]
            self.gap[other] += own - theirs
            self.payoff += PAYOFF[own][theirs]


class Ring(mesa.Model):
    """CURE on a ring of degree 4."""

    def __init__(self, size: int, rounds: int, noise: float) -> None:
        super().__init__(rng=1)
        self.rounds, self.noise = rounds, noise
        self.players = [Neighbour(self) for _ in range(size)]
        for place, player in enumerate(self.players):
            player.meet([self.players[(place + offset) % size] for offset in (-2, -1, 1, 2)])

    def step(self) -> None:
        self.agents.do("choose", self.noise)
        self.agents.do("learn")

    def run(self) -> float:
        yes = 0
        for _ in range(self.rounds):
            self.step()
            yes += sum(sum(player.move.values()) for player in self.players)
        return yes / (4 * len(self.players) * self.rounds)


class LoggedRing(Ring):
    def run(self) -> float:
        rows = []
        for number in range(1, self.rounds + 1):
            self.step()
            rows += [
                (me.unique_id, other.unique_id, number, own, PAYOFF[own][other.move[me]])
                for me in self.players
                for other, own in me.move.items()
            ]
        log = pd.DataFrame(rows, columns=["participant", "partner", "round", "action", "payoff"])
        return log["action"].mean()


@numba.njit
def ring(size: int, rounds: int, noise: float, rng: Any) -> tuple[Any, Any, float]:
    """CURE on a ring of degree 4: cooperation and payoff by round, and the Gini coefficient."""
    links = 4 * size
    opposite = np.empty(links, np.uint32)
    for link in range(links):
        opposite[link] = 4 * ((link // 4 + (-2, -1, 1, 2)[link % 4]) % size) + 3 - link % 4
    gap, move, earned = np.zeros(links, np.int32), np.zeros(links, np.uint8), np.zeros(size)
    cooperation, payoff, payoffs = np.zeros(rounds), np.zeros(rounds), np.array(PAYOFF)
    for turn in range(rounds):
        for link in range(links):
            move[link] = (gap[link] <= 1) != (rng.random() < noise)
        yes, total = 0, 0.0
        for player in range(size):
            mine = 0.0
            for link in range(4 * player, 4 * player + 4):
                own, other = move[link], move[opposite[link]]
                gap[link] += np.int32(own) - np.int32(other)
                yes += own
                mine += payoffs[own, other]
            earned[player] += mine
            total += mine
        cooperation[turn], payoff[turn] = yes / links, total / links
    spread = ((2 * np.arange(1, size + 1) - size - 1) * np.sort(earned)).sum()
    return cooperation, payoff, spread / size / earned.sum()


class Cure:
    def __init__(self) -> None:
        self.gap: dict[Any, int] = {}
        self.last: dict[Any, int] = {}

    def choose(self, partner: Any) -> int:
        move = self.last[partner] = self.gap.get(partner, 0) <= 1
        return move

    def learn(self, partner: Any, others: int, own: int | None = None) -> None:
        own = self.last[partner] if own is None else own
        self.gap[partner] = self.gap.get(partner, 0) + own - others


class Villager(mesa.Agent):
    mind: Any

    def step(self) -> None:
        village, draw = self.model, self.random.random
        other = village.people[(self.unique_id + int(draw() * 4)) % len(village.people)]
        mine = self.mind.choose(other) != (draw() < village.noise)
        theirs = other.mind.choose(self) != (draw() < village.noise)
        self.mind.learn(other, own=mine, others=theirs)
        other.mind.learn(self, own=theirs, others=mine)
        village.yes += mine + theirs


class Village(mesa.Model):
    """Each meets one of the next four in every round, and `mind(model)` makes their choices."""

    def __init__(self, mind: Callable[[Any], Any], size: int, rounds: int, noise: float) -> None:
        super().__init__(rng=1)
        self.rounds, self.noise, self.yes = rounds, noise, 0
        self.people = [Villager(self) for _ in range(size)]
        for person in self.people:
            person.mind = mind(self)

    def run(self) -> float:
        for _ in range(self.rounds):
            self.agents.shuffle_do("step")
        return self.yes / (2 * len(self.people) * self.rounds)


@numba.njit
def fermi(side: int, sweeps: int, temptation: float, selection: float, rng: Any) -> Any:
    """The share of cooperators after each sweep of the weak dilemma on a torus."""
    count = side * side
    near = np.empty((count, 4), np.intp)
    for site in range(count):
        row, column = divmod(site, side)
        near[site, 0], near[site, 1] = (site + side) % count, (site - side) % count
        near[site, 2] = row * side + (column + 1) % side
        near[site, 3] = row * side + (column - 1) % side
    move, shares = (rng.random(count) < 0.5).astype(np.intp), np.empty(sweeps)
    for sweep in range(sweeps):
        for _ in range(count):
            me = int(rng.random() * count)
            model = near[me, int(rng.random() * 4)]
            if move[me] != move[model]:
                mine = theirs = 0
                for way in range(4):
                    mine += move[near[me, way]]
                    theirs += move[near[model, way]]
                lead = theirs * temptation - mine if move[me] else theirs - mine * temptation
                if rng.random() < 1 / (1 + math.exp(-selection * lead)):
                    move[me] = move[model]
        shares[sweep] = move.mean()
    return shares
