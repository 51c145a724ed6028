"""The engine beside plain Mesa, Axelrod and a hand-written Numba loop."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from mesa_reciprocity.environments import Design, Group, ReciprocityModel, run

from . import peers

NOISE, PLAYERS, ROUNDS = 0.05, 10_000, 100
GAME = f"dilemma:noise={NOISE}"
MOVES = 4 * PLAYERS * ROUNDS
COMMAND = str(Path(sys.executable).parent / "reciprocity")

type Row = dict[str, Any]


def timed(prepare: Callable[[], Callable[[], float]], repeats: int) -> tuple[float, float]:
    """The median seconds of the prepared work, and its mean cooperation."""
    seconds, answers = [], []
    for _ in range(repeats):
        work = prepare()
        start = perf_counter()
        answers.append(work())
        seconds.append(perf_counter() - start)
    return float(np.median(seconds)), float(np.mean(answers))


def stepping(model: Any) -> Callable[[], float]:
    def work() -> float:
        model.run_for(ROUNDS)
        return float(np.mean(model.datacollector.model_vars["cooperation"]))

    return work


def beside(work: str, ours: tuple[float, float], peer: tuple[float, float], target: str) -> Row:
    """Each side is (seconds per move, mean cooperation)."""
    return {
        "work": work,
        "ours": f"{ours[0] * 1e9:.1f} ns a move",
        "peer": f"{peer[0] * 1e9:,.1f} ns",
        "ratio": round(peer[0] / ours[0], 2),
        "target": target,
        "agrees": abs(ours[1] - peer[1]) < 0.005,
    }


def per_move(measured: tuple[float, float], moves: int) -> tuple[float, float]:
    return measured[0] / moves, measured[1]


def on_a_graph() -> list[Row]:
    graph = nx.random_regular_graph(4, PLAYERS, seed=1)

    def both(rules: list[str], compiled: bool = True) -> tuple[Any, Any]:
        nx.set_node_attributes(graph, dict(zip(graph, rules, strict=True)), "rule")
        groups = {rule: Group(rule, place="rule") for rule in dict.fromkeys(rules)}

        def ours() -> Any:
            return ReciprocityModel(GAME, graph, groups, rng=1, log=False, compiled=compiled)

        # Compiling is part of the set-up.
        ours().step()
        return (
            per_move(timed(lambda: stepping(ours()), 9), MOVES),
            per_move(timed(lambda: stepping(peers.PlainModel(graph, rules, NOISE, 1)), 3), MOVES),
        )

    cure, plain = both(["cure"] * PLAYERS)
    uncompiled, _ = both(["cure"] * PLAYERS, compiled=False)
    mix, plain_mix = both(list(peers.MIX) * (PLAYERS // len(peers.MIX)))
    turns = 100_000
    match = per_move(timed(lambda: lambda: peers.axelrod_match(turns, NOISE), 3), 2 * turns)
    opposite, rng = np.roll(np.arange(4 * PLAYERS), 2 * PLAYERS), np.random.default_rng(1)
    peers.numba_loop(opposite, 1, NOISE, rng)
    loop = per_move(
        timed(lambda: lambda: peers.numba_loop(opposite, ROUNDS, NOISE, rng)[0], 9), MOVES
    )
    return [
        beside("CURE, 10,000 players; plain Mesa", cure, plain, "≥ 100"),
        beside("CURE, 10,000 players; one Axelrod match", cure, match, "≥ 500"),
        beside("CURE, 10,000 players; Numba by hand", cure, loop, "≥ 0.25"),
        beside("the same, not compiled; plain Mesa", uncompiled, plain, ""),
        beside("five rules, 10,000 players; plain Mesa", mix, plain_mix, "≥ 40"),
    ]


def cooperation(design: Design, **settings: Any) -> float:
    totals = run(design, seed=1, log=False, **settings).totals
    return totals.query("statistic == 'cooperation'").value.mean()


def replicates() -> list[Row]:
    ring = nx.circulant_graph(50, (1, 2))

    def ours() -> float:
        return cooperation(Design(GAME, "ring:size=50", "cure", rounds=ROUNDS), replicates=1000)

    def plain() -> float:
        models = (peers.PlainModel(ring, ["cure"] * 50, NOISE, seed) for seed in range(1000))
        return float(np.mean([stepping(model)() for model in models]))

    moves = 1000 * 50 * 4 * ROUNDS
    sides = per_move(timed(lambda: ours, 5), moves), per_move(timed(lambda: plain, 1), moves)
    return [beside("1,000 replicates of 50 players, set-up included; plain Mesa", *sides, "≥ 50")]


def whole_process(*arguments: str) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    start = perf_counter()
    process = subprocess.Popen(
        [COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"reciprocity {' '.join(arguments)} failed")
    return perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def simulated(players: int, replicates: int) -> tuple[float, float, bool]:
    """Seconds, peak memory, and whether cooperation matches equation 1 of Li et al."""
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder) / "scenario.toml"
        scenario.write_text(
            f"format = 1\nseed = 1\nrounds = {ROUNDS}\nlast = 50\nreplicates = {replicates}\n"
            f'[game]\nname = "dilemma"\nnoise = {NOISE}\n'
            f'[structure]\nname = "ring"\nsize = {players}\n[players.all]\nrules = ["cure"]\n'
        )
        measured = whole_process("simulate", str(scenario), "--out", f"{folder}/out")
        summary = pd.read_csv(f"{folder}/out/summary.csv").set_index("statistic")
    e = NOISE
    expected = 1 - e * (4 - 7 * e) / (3 - 4 * e - 2 * e**2)
    return *measured, abs(summary["mean"]["cooperation"] - expected) < 0.005


def commands() -> list[Row]:
    def row(work: str, ours: str, target: str, agrees: Any = "") -> Row:
        return {
            "work": work,
            "ours": ours,
            "peer": "",
            "ratio": "",
            "target": target,
            "agrees": agrees,
        }

    help_seconds = np.median([whole_process("--help")[0] for _ in range(5)])
    small = sorted(simulated(50, 20) for _ in range(3))[1]
    million = simulated(1_000_000, 1)
    return [
        row("--help, whole process", f"{help_seconds:.2f} s", "< 0.5 s"),
        row("a small simulate, whole process", f"{small[0]:.1f} s", "< 5 s", small[2]),
        row(
            "1,000,000 players × 100 rounds, whole process",
            f"{million[0]:.1f} s, {million[1]:.2f} GB",
            "< 120 s, < 3 GB",
            million[2],
        ),
    ]


def scaling() -> list[Row]:
    """Without the command's start-up and report, which would flatter the ratio."""

    def cost(players: int) -> tuple[float, float]:
        design = Design(GAME, f"ring:size={players}", "cure", rounds=ROUNDS)
        work = partial(cooperation, design, compiled=False)
        return per_move(timed(lambda: work, 3), 4 * players * ROUNDS)

    work = "1,000,000 players, not compiled; the same with 100,000"
    return [beside(work, cost(1_000_000), cost(100_000), "about 1")]
