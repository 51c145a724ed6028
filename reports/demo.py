"""A what-if that needs no data, and a simulated log with its fit, on which to try the rest."""

import sys
import tomllib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..environments.logs.log import write_log
from ..runtime.errors import ResultWarning
from ..runtime.result import Result
from ..scenarios.sweep import WhatIf, simulate

if TYPE_CHECKING:
    from ..inference.estimation.results import Fit

PAIRS, ROUNDS = 40, 60
# The responder's amounts, in per cent: generous, selfish.
DEMO_SETS = [[50, 10], [45, 15], [40, 20], [35, 25], [50, 30], [30, 10]]
DEMO_RESPONDERS = {
    "name": "cox-responder",
    "alpha": {"distribution": "lognorm", "s": 0.4, "scale": 0.3},
    "reference": {"distribution": "normal", "loc": 26, "scale": 8},
    "lapse": 0.04,
}
EXPERIMENT = {
    "rounds": ROUNDS,
    "replicates": 1,
    "game": {"name": "ultimatum", "choice_sets": DEMO_SETS},
    "structure": {"name": "pairs", "size": 2 * PAIRS},
    "players": {
        "proposers": {"rules": "cox-proposer:lapse=0.3", "share": 0.5},
        "responders": {"rules": [DEMO_RESPONDERS]},
    },
}
WHAT_IF = """\
# People like those of public studies play in pairs, among strangers, and on a lattice.
# Edit this file, and run: reciprocity simulate scenario.toml
format = 1
seed = {seed}
rounds = 50

[game]
name = "dilemma"
R = 3
S = 0
T = 5
P = 1
# A player makes one move toward all neighbours.
moves = "one"

[structure]
name = "pairs"
size = 100

[players]
rules = "lab-people"

[vary]
"structure.name" = ["pairs", "well-mixed", "lattice"]
"""


@dataclass(repr=False)
class Demo(Result):
    kind = "demo"

    seed: int
    log: pd.DataFrame
    # Each responder's true parameters beside their estimates.
    people: pd.DataFrame
    fit: "Fit"
    whatif: WhatIf
    warnings: Sequence[str] = ()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"people": self.people}

    @property
    def parts(self) -> Mapping[str, Result]:
        """The results in folders of their own, each with its report."""
        return {"fit": self.fit, "whatif": self.whatif}

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_log(self.log, folder / "log.csv")
        (folder / "scenario.toml").write_text(WHAT_IF.format(seed=self.seed), encoding="utf-8")
        for name, result in self.parts.items():
            (folder / name).mkdir()
            result.write(folder / name)


def run_demo(seed: int = 1, *, progress: bool = True) -> Demo:
    """Set pairs against strangers and a lattice. Then simulate an experiment, and fit it."""

    def say(step: str) -> None:
        if progress:
            print(step, file=sys.stderr)

    say("1. How much do people cooperate in pairs, among strangers, and on a lattice?")
    whatif = simulate(tomllib.loads(WHAT_IF.format(seed=seed)), progress=progress)

    say(f"2. Simulating an experiment: {PAIRS} pairs play {ROUNDS} ultimatum games.")
    with warnings.catch_warnings():
        # Its intervals, which one replicate cannot give, are not used.
        warnings.simplefilter("ignore", ResultWarning)
        experiment = simulate(EXPERIMENT, seed=seed, log=True, progress=False)
    log = experiment.log.drop(columns=["replicate", "players"])

    say("3. Fitting the responders.")
    from ..inference.estimation.fitting import fit

    fitted = fit(log, "cox-responder", seed=seed, progress=progress)

    responders = experiment.players.query("decision == 'accept'")
    truth = responders.melt("participant", ["alpha", "reference"], "parameter", "true")
    people = truth.merge(fitted.participants[["participant", "parameter", "mean", "low", "high"]])
    return Demo(seed, log, people, fitted, whatif, whatif.warnings)
