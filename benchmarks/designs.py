"""`simulate` on designs that are played round by round, beside plain Mesa and the last release."""

import json
import math
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import mesa
import numpy as np
from mesa_reciprocity.scenarios import simulate

from .processes import OPTIONS, RELEASE, ROOT, Row, compared, exported, whole

PLAYERS, ROUNDS = 1_000, 100
# PAYOFF[own][other], with 1 for cooperation.
PAYOFF = ((1.0, 5.0), (0.0, 3.0))
# The game, the structure, the rules, each player's moves in a round, and the statistic.
DESIGNS = {
    # The release would otherwise let strangers recognise each other, and play another game.
    "strangers": (
        "dilemma:continuation=0.75,memory=shared",
        "well-mixed",
        ["irl-sg"],
        1,
        "cooperation",
    ),
    "punishment": (
        "public-goods:endowment=20,r=1.6,punishment=3",
        "groups",
        ["conditional-contributor", "punisher"],
        4,
        "contribution",
    ),
}
WHAT_IF = """
seed = 1
rounds = 50
game = "dilemma:moves=one"
structure = "pairs:size=100"
players.rules = "lab-people"
vary."structure.name" = ["pairs", "well-mixed", "lattice"]
"""


class Stranger(mesa.Agent):
    """`irl-sg` within one match."""

    def __init__(self, model: mesa.Model) -> None:
        super().__init__(model)
        self.chance = 1 / (1 + math.exp(0.268 - 1.291 * (0.75 - 3 / 5)))
        self.move, self.payoff, self.gain, self.opening = False, 0.0, 0.0, 0

    def choose(self) -> None:
        self.move = self.random.random() < 0.002 + 0.996 * self.chance

    def learn(self, other: "Stranger") -> None:
        self.payoff = PAYOFF[self.move][other.move]
        self.opening = self.opening or 2 * self.move - 1
        self.gain += self.opening * (self.payoff - 1) / 2
        self.chance = (0.012, 0.355, 0.995)[self.move + other.move]


class Strangers(mesa.Model):
    def __init__(self, seed: int) -> None:
        super().__init__(rng=seed)
        self.players = [Stranger(self) for _ in range(PLAYERS)]

    def step(self) -> None:
        self.random.shuffle(self.players)
        self.agents.do("choose")
        for one, other in zip(self.players[::2], self.players[1::2], strict=True):
            one.learn(other)
            other.learn(one)


class Member(mesa.Agent):
    """`conditional-contributor` and `punisher` at their defaults."""

    others: list["Member"]
    aim, move, received, payoff = 10.0, 0, 0, 0.0

    def contribute(self) -> None:
        self.move = min(max(round(self.random.gauss(self.aim, 3)), 0), 20)
        self.received, self.payoff = 0, 20.0 - self.move

    def punish(self) -> None:
        for other in self.others:
            aim = -3 + 0.5 * max(self.move - other.move, 0)
            points = min(max(round(self.random.gauss(aim, 2)), 0), 10)
            other.received += points
            self.payoff -= points

    def learn(self) -> None:
        theirs = sum(other.move for other in self.others)
        self.payoff += 0.4 * (self.move + theirs) - 3 * self.received
        lead = self.move - theirs / 3
        change = -0.6 * lead if lead >= 0 else -0.3 * lead + 0.5 * self.received
        self.aim = self.move + change


class Groups(mesa.Model):
    def __init__(self, seed: int) -> None:
        super().__init__(rng=seed)
        self.players = [Member(self) for _ in range(PLAYERS)]
        for place, player in enumerate(self.players):
            group = self.players[place - place % 4 :][:4]
            player.others = [other for other in group if other is not player]

    def step(self) -> None:
        for stage in ("contribute", "punish", "learn"):
            self.agents.do(stage)


def plain(kind: Any, moves: int) -> tuple[float, float]:
    """Median seconds a move, and the mean of the first decision."""
    seconds, means = [], []
    for seed in range(5):
        model, begun = kind(seed), perf_counter()
        for _ in range(ROUNDS):
            model.step()
            means.append(sum(player.move for player in model.players) / PLAYERS)
        seconds.append(perf_counter() - begun)
    return float(np.median(seconds)) / (moves * PLAYERS * ROUNDS), float(np.mean(means))


def simulated(name: str, replicates: int) -> tuple[float, float]:
    """The same for `simulate`, with its set-up and tables. A first call loads or compiles."""
    game, structure, rules, moves, statistic = DESIGNS[name]
    scenario = {"game": game, "structure": f"{structure}:size={PLAYERS}", "rounds": ROUNDS}
    scenario |= {"players": {"rules": rules}}
    seconds = []
    for _ in range(3):
        begun = perf_counter()
        with warnings.catch_warnings(action="ignore"):
            result = simulate(scenario, replicates=replicates, seed=1, workers=1, progress=False)
        seconds.append(perf_counter() - begun)
    mean = result.summary.set_index("statistic")["mean"][statistic]
    return float(np.mean(seconds[1:])) / (moves * PLAYERS * ROUNDS * replicates), float(mean)


def released(name: str, replicates: int) -> tuple[float, float]:
    code = (
        f"from benchmarks.designs import simulated; print(list(simulated({name!r}, {replicates})))"
    )
    with TemporaryDirectory() as folder:
        env = os.environ | {"PYTHONPATH": str(exported(Path(folder)))}
        return json.loads(subprocess.check_output([sys.executable, "-c", code], env=env, cwd=ROOT))


def _rows(name: str, replicates: int, work: str, kind: Any, within: float) -> Iterator[Row]:
    ours = simulated(name, replicates)
    peers = {"plain Mesa": (plain(kind, DESIGNS[name][3]), "")}
    if OPTIONS["peer"]:
        peers[RELEASE] = released(name, replicates), "≥ 3"
    for title, (peer, target) in peers.items():
        yield {
            "work": f"simulate, {work}, {PLAYERS:,} players, {replicates} replicates; {title}",
            "ours": f"{ours[0] * 1e9:.0f} ns a move",
            "peer": f"{peer[0] * 1e9:,.0f} ns",
            "ratio": round(peer[0] / ours[0], 1),
            "target": target,
            "agrees": f"{abs(ours[1] - peer[1]) < within} ({ours[1]:.3f}, {peer[1]:.3f})",
        }


def strangers() -> Iterator[Row]:
    """The larger run is compiled, and the smaller is over before that would pay."""
    for replicates in (100, 20):
        yield from _rows("strangers", replicates, "irl-sg among strangers", Strangers, 0.01)


def punishment() -> Iterator[Row]:
    return _rows("punishment", 16, "public goods with punishment", Groups, 0.3)


def lab_people() -> Iterator[Row]:
    """A what-if at default settings as a whole process, with its report."""
    with TemporaryDirectory() as folder:
        (file := Path(folder, "scenario.toml")).write_text(WHAT_IF, encoding="utf-8")
        process = whole(f"simulate {file} --out {folder}/result", Path(folder, "caches"))
        yield compared("lab-people, 100 players in three structures, 50 rounds", process, None, "")
