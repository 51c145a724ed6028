"""Fits at default settings, each as a whole process, beside the last release.

A row that needs a study's file is left out where that is absent, as the tests are.
"""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from mesa_reciprocity.environments import Design, run

from .processes import DATA, RELEASE, Process, Row, compared, start, whole

ROUNDS = 60
AXES = {"chain_axis": 0, "draw_axis": 1}
HEFFNER = (
    "--rule cox-responder --column participant=sub --column round=trial --column action=choice "
    "--column offer=unfairness --yes 0 --amounts proposer --fraction"
)


class Fitted(NamedTuple):
    process: Process
    # Chains × draws × the population's means and spreads, on the logit scale.
    draws: Any = None
    # The mean log probability of the log's moves, which does not depend on ranges or priors.
    score: float = np.nan

    @property
    def ess(self) -> float:
        return float(array_stats.ess(self.draws, **AXES).min())

    def __str__(self) -> str:
        if self.draws is None:
            return str(self.process)
        r_hat = array_stats.rhat(self.draws, **AXES).max()
        return f"{self.process} (ESS {self.ess:,.0f}, R-hat {r_hat:.3f})"


def simulated_log(people: int, seed: int, rounds: int = ROUNDS) -> pd.DataFrame:
    def spread(typical: float) -> dict[str, Any]:
        return {"distribution": "lognorm", "s": 0.4, "scale": typical}

    rule = {"name": "norm-learning", "envy": spread(2), "sensitivity": spread(0.2)}
    rule |= {"rate": spread(0.1), "lapse": 0.03}
    game = {"name": "ultimatum", "offers": {"distribution": "normal", "loc": 25, "scale": 12}}
    design = Design(game, {"name": "pairs", "size": people}, [rule], rounds=rounds)
    return run(design, seed=seed).log


def fitted(arguments: str, folder: Path, release: bool = False) -> Any:
    process = whole(f"fit {arguments} --seed 1 --out {folder / 'fit'}", folder, release)
    if process is None or not process.finished:
        return process and Fitted(process)
    score = np.log(
        pd.read_csv(folder / "fit" / "trials.csv", usecols=["p_observed"]).p_observed
    ).mean()
    with xr.open_datatree(folder / "fit" / "posterior.nc") as tree:
        drawn = tree["posterior"]
        names = sorted(name for name in map(str, drawn) if "intercept" in name or ".sd[" in name)
        return Fitted(process, np.dstack([drawn[name].values for name in names]), score)


def beside(work: str, ours: Fitted, peer: Fitted | None, target: str) -> Row:
    scores = ", ".join(f"{side.score:.4f}" for side in (ours, peer) if side and side.score < 0)
    row = compared(work, ours.process, peer and peer.process, target, f"mean log p: {scores}")
    return row | {"ours": str(ours), "peer": str(peer or "")}


def _both(work: str, log: Path | pd.DataFrame, options: str, target: str) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        if isinstance(log, pd.DataFrame):
            log.to_csv(Path(name, "log.csv"), index=False)
            log = Path(name, "log.csv")
        if log.is_file():
            ours = fitted(f"{log} {options}", Path(name, "ours"))
            peer = fitted(f"{log} {options}", Path(name, "release"), release=True)
            yield beside(f"{work}; {RELEASE}", ours, peer, target)


def dbf2018() -> Iterator[Row]:
    options = "--rule irl-sg --game dilemma:R=@R,S=@S,T=@T,P=@P,continuation=@continuation"
    return _both("irl-sg on dbf2018.csv", DATA / "dbf2018.csv", options, "about 180 s")


def herrmann2008() -> Iterator[Row]:
    options = "--rule conditional-contributor --game public-goods:endowment=20,r=1.6,punishment=3"
    work = "conditional-contributor on herrmann2008.csv"
    return _both(work, DATA / "herrmann2008.csv", options, "≥ 3×")


def heffner2022() -> Iterator[Row]:
    return _both("cox-responder on heffner2022.csv", DATA / "heffner2022.csv", HEFFNER, "≥ 1×")


def roth_erev() -> Iterator[Row]:
    def among_people(a: float, b: float) -> dict[str, Any]:
        return {"distribution": "beta", "a": a, "b": b}

    rule = {
        "name": "roth-erev",
        "retention": among_people(18, 2),
        "experimentation": among_people(4, 16),
    }
    log = run(Design("dilemma", "pairs:size=20", [rule], rounds=120), seed=1).log
    moves = log.set_index(["participant", "round"]).action
    log["others"] = moves[list(zip(log.partner, log["round"], strict=True))].to_numpy()
    log = log[log.participant != log.participant.iloc[0]].drop(columns="partner")
    options = "--rule roth-erev --game dilemma:R=3,S=0,T=5,P=1"
    return _both("roth-erev, 19 × 120, simulated", log, options, "< 60 s")


def norm_learning() -> Iterator[Row]:
    work = f"norm-learning, 30 × {ROUNDS}, simulated"
    return _both(work, simulated_log(30, seed=1), "--rule norm-learning", "≥ 0.8×")


def waits() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        log, caches = Path(name, "log.csv"), Path(name, "mixture")
        for people, when, target in ((30, "cold", 15), (40, "again with another log", 5)):
            simulated_log(people, seed=people, rounds=2 * people).to_csv(log, index=False)
            command = f"fit {log} --rule norm-learning --rule roth-erev --out {name}/fit{people}"
            begun, shown = perf_counter(), b""
            with start(command, caches, stderr=subprocess.PIPE) as process:
                while b"Warming up" not in shown:
                    shown += (more := os.read(process.stderr.fileno(), 1000))
                    assert more, shown.decode()
                seconds = perf_counter() - begun
                process.terminate()
            work = f"a mixture of two learning rules until it samples, {when}"
            yield compared(work, f"{seconds:.1f} s", None, f"< {target} s")
        simulated_log(20, seed=1, rounds=50).to_csv(log, index=False)
        command = f"fit {log} --rule norm-learning --method ml --seed 1 --out {name}/ml"
        work = "maximum likelihood, 1,000 rows, 4 parameters, 200 resamples"
        yield compared(work, whole(command, Path(name, "caches")), None, "< 15 s")
