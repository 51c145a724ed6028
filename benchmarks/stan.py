"""The same hierarchical model in CmdStan, which cmdstanpy finds through the variable CMDSTAN."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import logit

from .fitting import AXES, ROUNDS, Fitted, beside, fitted, simulated_log
from .processes import Process, Row

NAMES = ("envy", "sensitivity", "rate")
WANTED_ESS = 400


def stan(log: pd.DataFrame, priors: dict[str, Any], folder: Path, draws: int) -> Fitted:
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
    return Fitted(Process(perf_counter() - begun, np.nan, True), np.transpose(in_order))


def norm_learning() -> Iterator[Row]:
    """CmdStan's first run that reaches the wanted ESS counts, and the shorter ones do not."""
    for people in (30, 300) if "CMDSTAN" in os.environ else ():
        with TemporaryDirectory() as name:
            folder, log, draws = Path(name), simulated_log(people, seed=1), 500
            log.to_csv(folder / "log.csv", index=False)
            ours = fitted(f"{folder / 'log.csv'} --rule norm-learning", folder / "ours")
            priors = json.loads((folder / "ours" / "fit" / "fit.json").read_text())["priors"]
            while (peer := stan(log, priors, folder / f"stan{draws}", draws)).ess < WANTED_ESS:
                draws = int(1.2 * draws * WANTED_ESS / peer.ess)
            errors = np.hypot(*(array_stats.mcse(side.draws, **AXES) for side in (ours, peer)))
            gaps = np.abs(ours.draws.mean(axis=(0, 1)) - peer.draws.mean(axis=(0, 1))) / errors
            row = beside(f"norm-learning, {people} × {ROUNDS}; CmdStan", ours, peer, "")
            yield row | {"agrees": f"means within {gaps.max():.1f} standard errors"}
