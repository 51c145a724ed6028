"""Exact payoffs beside Axelrod's simulated match, and Fig. 3 of Li et al. at full size."""

import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from mesa_reciprocity.environments import payoffs

from .simulation import Row, whole_process

FIGURE_3 = """\
seed = 1
[players.cure]
rules = ["cure:lapse=0.02"]
[evolution]
process = "replicator"
grid = true
generations = 1_000_000
mutation = 0.1
mutation_from = 2000
"""


def _timed(first: str, second: str) -> tuple[float, float]:
    """The median seconds, and the payoff."""
    seconds = []
    for _ in range(21):
        start = perf_counter()
        payoff = payoffs(first, second, noise=0.05).payoff[0]
        seconds.append(perf_counter() - start)
    return float(np.median(seconds)), payoff


def one_pair() -> list[Row]:
    import axelrod

    start = perf_counter()
    players = axelrod.GTFT(p=0.3), axelrod.WinStayLoseShift()
    match = axelrod.Match(players, turns=100_000, noise=0.05, seed=1)
    match.play()
    simulated, peer = match.final_score_per_turn()[0], perf_counter() - start
    (finite, exact), (counted, cure) = _timed("gtft", "wsls"), _timed("cure", "gtft")
    return [
        {
            "work": "exact payoff of GTFT and WSLS; an Axelrod match of 100,000 rounds",
            "ours": f"{finite * 1e3:.1f} ms",
            "peer": f"{peer * 1e3:,.0f} ms",
            "ratio": round(peer / finite),
            "target": "milliseconds",
            "agrees": abs(exact - simulated) < 0.03,
        },
        {
            "work": "exact payoff of CURE and GTFT",
            "ours": f"{counted * 1e3:.1f} ms",
            "peer": "",
            "ratio": "",
            "target": "milliseconds",
            "agrees": abs(cure - 2.84660) < 1e-5,
        },
    ]


def figure_3() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        (scenario := Path(folder) / "scenario.toml").write_text(FIGURE_3)
        seconds, memory = whole_process("evolve", str(scenario), "--out", f"{folder}/out")
        share = pd.read_csv(f"{folder}/out/final.csv", index_col="rule").share["cure"]
    return [
        {
            "work": "14,642 rules × 1,000,000 generations, whole process",
            "ours": f"{seconds:.0f} s, {memory:.1f} GB, CURE ends at {share:.2f}",
            "peer": "",
            "ratio": "",
            "target": "< 180 s, < 4 GB, CURE > 0.6",
            "agrees": share > 0.6,
        }
    ]
