"""Fits as people wait for them: the whole process, with no compiled code in any cache.

The peers are release 0.1.0, taken from this repository's history, and the same model in CmdStan,
which cmdstanpy finds through the variable CMDSTAN. Each runs 4 chains on all cores.
"""

import json
import logging
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from mesa_reciprocity.environments import Design, run
from scipy.special import logit

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "298b7af"
ROUNDS, WANTED_ESS = 60, 400
NAMES = ("envy", "sensitivity", "rate")
AXES = {"chain_axis": 0, "draw_axis": 1}
# Posterior means agree if none is further apart than this many Monte Carlo standard errors.
MAX_Z = 4
HEFFNER = (
    "--rule cox-responder --column participant=sub --column round=trial --column action=choice "
    "--column offer=unfairness --yes 0 --amounts proposer --fraction"
)

type Row = dict[str, Any]


class Timed(NamedTuple):
    seconds: float
    # Chains × draws × the population's means and spreads, on the logit scale.
    draws: Any

    @property
    def ess(self) -> float:
        return float(array_stats.ess(self.draws, **AXES).min())

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s (ESS {self.ess:,.0f})"


def simulated_log(people: int, seed: int, rounds: int = ROUNDS) -> pd.DataFrame:
    def spread(typical: float) -> dict[str, Any]:
        return {"distribution": "lognorm", "s": 0.4, "scale": typical}

    rule = {"name": "norm-learning", "envy": spread(2), "sensitivity": spread(0.2)}
    rule |= {"rate": spread(0.1), "lapse": 0.03}
    game = {"name": "ultimatum", "offers": {"distribution": "normal", "loc": 25, "scale": 12}}
    design = Design(game, {"name": "pairs", "size": people}, [rule], rounds=rounds)
    return run(design, seed=seed).log


def start(arguments: str, caches: Path, release: bool = False) -> subprocess.Popen[bytes]:
    """`reciprocity fit`, writing to `caches/fit`. A new folder means that nothing is compiled."""
    caches.mkdir(exist_ok=True)
    env = os.environ | {"XDG_CACHE_HOME": str(caches), "NUMBA_CACHE_DIR": str(caches)}
    env |= {
        "PYTENSOR_FLAGS": f"base_compiledir={caches}",
        "MPLCONFIGDIR": matplotlib.get_cachedir(),
    }
    if release:
        env["PYTHONPATH"] = str(caches.parent / RELEASE)
    command = [sys.executable, "-c", "from mesa_reciprocity.cli import main; main()", "fit"]
    command += [*shlex.split(arguments), "--seed", "1", "--overwrite", "--out", str(caches / "fit")]
    return subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def timed(arguments: str, caches: Path, release: bool = False) -> Timed:
    if release and not (unpacked := caches.parent / RELEASE).exists():
        archive = ["git", "archive", f"--prefix={RELEASE}/mesa_reciprocity/", RELEASE]
        files = subprocess.check_output(archive, cwd=ROOT)
        subprocess.run(["tar", "x", "-C", unpacked.parent], input=files, check=True)
    begun = perf_counter()
    process = start(arguments, caches, release)
    errors = process.communicate()[1]
    seconds = perf_counter() - begun
    assert process.returncode == 0, errors.decode()
    with xr.open_datatree(caches / "fit" / "posterior.nc") as tree:
        drawn = tree["posterior"]
        names = sorted(
            str(name) for name in drawn if "intercept" in str(name) or ".sd[" in str(name)
        )
        return Timed(seconds, np.stack([drawn[name].values for name in names], axis=-1))


def stan(log: pd.DataFrame, priors: dict[str, Any], folder: Path, draws: int) -> Timed:
    from cmdstanpy import CmdStanModel

    logging.getLogger("cmdstanpy").disabled = True
    log, each = (
        log.sort_values(["participant", "round"]),
        [priors[name] for name in (*NAMES, "lapse")],
    )
    data = {
        "people": len(log) // ROUNDS,
        "rounds": ROUNDS,
        "offer": log["offer"].to_numpy().reshape(-1, ROUNDS),
        "sign": 2 * log["action"].to_numpy().reshape(-1, ROUNDS) - 1,
        "first_norm": 50,
        "spread": [measure["spread"] for measure in each[:3]],
        "location": [logit(measure["typical"] / measure["high"]) for measure in each],
    } | {key: [measure[key] for measure in each] for key in ("high", "width")}
    folder.mkdir()
    begun = perf_counter()
    # CmdStan builds beside the file.
    file = shutil.copy(Path(__file__).with_name("norm_learning.stan"), folder)
    sizes = {"chains": 4, "iter_warmup": 500, "iter_sampling": draws}
    model = CmdStanModel(stan_file=file, stanc_options={"O1": True})
    result = model.sample(data, **sizes, seed=1, inits=1, show_progress=False)
    mean, sd = (
        result.stan_variable(kind).reshape(4, draws, -1).T for kind in ("intercept", "sigma")
    )
    in_order = [mean[0], sd[0], mean[3], mean[2], sd[2], mean[1], sd[1]]
    return Timed(perf_counter() - begun, np.transpose(in_order))


def enough(attempt: Callable[[int], Timed]) -> Timed:
    """A peer's first run that reaches the wanted ESS. The shorter ones before it do not count."""
    draws = 500
    while (found := attempt(draws)).ess < WANTED_ESS:
        draws = int(1.2 * draws * WANTED_ESS / found.ess)
    return found


def beside(work: str, ours: Timed, peer: Timed, target: str) -> Row:
    errors = np.hypot(*(array_stats.mcse(run.draws, **AXES) for run in (ours, peer)))
    z = np.abs((ours.draws.mean(axis=(0, 1)) - peer.draws.mean(axis=(0, 1))) / errors).max()
    return {
        "work": work,
        "ours": ours,
        "peer": peer,
        "ratio": f"{peer.seconds / ours.seconds:.1f}×",
        "target": target,
        "agrees": f"{'yes' if z < MAX_Z else 'no'} (means within {z:.1f} standard errors)",
    }


def alone(work: str, seconds: float, target: str) -> Row:
    blank = dict.fromkeys(("peer", "ratio", "agrees"), "")
    return blank | {"work": work, "ours": f"{seconds:.1f} s", "target": target}


def norm_learning() -> Iterator[Row]:
    for people in (30, 300):
        with TemporaryDirectory() as name:
            yield from _norm_learning(people, Path(name))


def _norm_learning(people: int, folder: Path) -> Iterator[Row]:
    log, work = simulated_log(people, seed=1), f"norm learning, {people} × {ROUNDS}"
    log.to_csv(folder / "log.csv", index=False)
    arguments = f"{folder / 'log.csv'} --rule norm-learning"
    ours = timed(arguments, folder / "ours")
    before = enough(lambda n: timed(f"{arguments} --draws {n}", folder / f"old{n}", release=True))
    yield beside(f"{work}, beside 0.1.0", ours, before, "≥ 4×")
    priors = json.loads((folder / "ours" / "fit" / "fit.json").read_text())["priors"]
    peer = enough(lambda draws: stan(log, priors, folder / f"stan{draws}", draws))
    yield beside(f"{work}, beside CmdStan", ours, peer, "10×")


def real_responders() -> Iterator[Row]:
    """Both at their default settings. It needs the study's file, as the tests do."""
    file = ROOT.parent / "shared" / "data" / "heffner2022.csv"
    if not file.is_file():
        return
    with TemporaryDirectory() as name:
        folders = Path(name, "ours"), Path(name, "old")
        ours, before = (
            timed(f"{file} {HEFFNER}", folder, folder.name == "old") for folder in folders
        )
        size = sum(file.stat().st_size for file in (folders[0] / "fit").rglob("*")) / 1e6
    work = f"715 real responders, in a fit of {size:.1f} MB, beside 0.1.0"
    yield beside(work, ours, before, "≥ 4×, under 25 MB")


def waits() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        log, caches = Path(name, "log.csv"), Path(name, "mixture")
        for people, when, target in ((30, "cold", 15), (40, "again with another log", 5)):
            simulated_log(people, seed=people, rounds=2 * people).to_csv(log, index=False)
            begun, shown = perf_counter(), b""
            with start(f"{log} --rule norm-learning --rule roth-erev", caches) as process:
                while b"Warming up" not in shown:
                    shown += (more := os.read(process.stderr.fileno(), 1000))  # type: ignore[union-attr]
                    assert more, shown.decode()
                seconds = perf_counter() - begun
                process.terminate()
            work = f"a mixture of two learning rules until it samples, {when}"
            yield alone(work, seconds, f"< {target} s")
        simulated_log(20, seed=1, rounds=50).to_csv(log, index=False)
        seconds = timed(f"{log} --rule norm-learning --method ml", Path(name, "ml")).seconds
        yield alone(
            "maximum likelihood, 1,000 rows, 4 parameters, 200 resamples", seconds, "< 15 s"
        )
