"""Hierarchical norm learning beside the same model in CmdStan, and the cost of a second fit.

cmdstanpy finds CmdStan through the variable CMDSTAN. Both sides run the same chains, warm-up and
draws on all cores. Times include warm-up, and our pilot run, and leave out compilation.
"""

import logging
import shutil
import tempfile
import warnings
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from mesa_reciprocity.agents import ResultWarning
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import Fit, fit
from mesa_reciprocity.inference.estimation import bayes
from mesa_reciprocity.inference.likelihood import symbolic

ROUNDS = 60
NAMES = ("envy", "sensitivity", "rate")
# Participants, with the chains, warm-up and draws that both sides run.
SIZES = {30: (4, 500, 1000), 300: (2, 400, 600)}
AXES = {"chain_axis": 0, "draw_axis": 1}
# Posterior means agree if none is further apart than this many Monte Carlo standard errors.
MAX_Z = 4.5

type Row = dict[str, Any]


def simulated_log(people: int, seed: int) -> pd.DataFrame:
    def spread(typical: float) -> dict[str, Any]:
        return {"distribution": "lognorm", "s": 0.4, "scale": typical}

    rule = {"name": "norm-learning", "envy": spread(2), "sensitivity": spread(0.2)}
    rule |= {"rate": spread(0.1), "lapse": 0.03}
    game = {"name": "ultimatum", "offers": {"distribution": "normal", "loc": 25, "scale": 12}}
    design = Design(game, {"name": "pairs", "size": people}, [rule], rounds=ROUNDS)
    return run(design, seed=seed).log


def fitted(log: pd.DataFrame, chains: int, tune: int, draws: int, seed: int = 1) -> Fit:
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        sizes = {"chains": chains, "tune": tune, "draws": draws}
        return fit(log, "norm-learning", **sizes, seed=seed, progress=False)


def ours(log: pd.DataFrame, chains: int, tune: int, draws: int) -> tuple[float, Any, Fit]:
    """Seconds, and chains × draws × (intercepts, spreads, each person's parameters)."""
    small = fitted(log, 1, 10, 10)
    model, settings = (
        small._model,
        small.settings | {"chains": chains, "tune": tune, "draws": draws},
    )
    start = perf_counter()
    drawn = bayes.sample_posterior(model, settings, cores=None, progress=False)[0]
    seconds = perf_counter() - start
    columns = [drawn[f"{name}.intercept"] for name in (*NAMES, "lapse")]
    columns += [drawn[f"{name}.sd[1|participant]"] for name in NAMES]
    for name in NAMES:
        linear = drawn[f"{name}.intercept"] + drawn[f"{name}.effect[1|participant]"]
        columns.append(model.predictors[name].prior.value(linear))
    return seconds, np.concatenate(columns, axis=-1), small


@cache
def stan_model() -> Any:
    from cmdstanpy import CmdStanModel

    logging.getLogger("cmdstanpy").disabled = True
    # CmdStan builds beside the file.
    folder = tempfile.TemporaryDirectory()
    file = shutil.copy(Path(__file__).with_name("norm_learning.stan"), folder.name)
    model = CmdStanModel(stan_file=file, stanc_options={"O1": True})
    model.folder = folder
    return model


def stan(like: Fit, chains: int, tune: int, draws: int) -> tuple[float, Any]:
    people = len(like.people)
    priors = [like._model.predictors[name].prior for name in (*NAMES, "lapse")]
    data = {
        "people": people,
        "rounds": ROUNDS,
        "offer": like.log["offer"].to_numpy().reshape(people, ROUNDS),
        "sign": 2 * like.log["action"].to_numpy().reshape(people, ROUNDS) - 1,
        "first_norm": like.rules[0].first_norm,
        "spread": [it.spread for it in priors[:3]],
    } | {key: [getattr(it, key) for it in priors] for key in ("high", "location", "width")}
    model = stan_model()
    start = perf_counter()
    result = model.sample(
        data,
        chains=chains,
        iter_warmup=tune,
        iter_sampling=draws,
        seed=1,
        inits=1,
        show_progress=False,
    )
    seconds = perf_counter() - start
    columns = [result.stan_variable(name) for name in ("intercept", "sigma", *NAMES)]
    return seconds, np.concatenate(columns, axis=-1).reshape(chains, draws, -1)


def norm_learning(sizes: dict[int, tuple[int, int, int]] = SIZES) -> list[Row]:
    """The lowest bulk ESS, over population and individual parameters, per second of sampling."""
    rows = []
    for people, size in sizes.items():
        seconds, drawn, like = ours(simulated_log(people, seed=1), *size)
        sides = [(seconds, drawn), stan(like, *size)]
        lowest = [array_stats.ess(draws, **AXES).min() for _, draws in sides]
        rates = [ess / seconds for ess, (seconds, _) in zip(lowest, sides, strict=True)]
        errors = np.hypot(*(array_stats.mcse(draws, **AXES) for _, draws in sides))
        z = np.abs(np.subtract(*(draws.mean(axis=(0, 1)) for _, draws in sides)) / errors).max()
        widths = np.divide(*(draws.std(axis=(0, 1)) for _, draws in sides))
        same = z < MAX_Z and abs(np.median(widths) - 1) < 0.05
        texts = [
            f"{rate:.1f} ESS/s ({ess:.0f} in {seconds:.1f} s)"
            for rate, ess, (seconds, _) in zip(rates, lowest, sides, strict=True)
        ]
        rows.append(
            {
                "work": f"hierarchical norm learning, {people} × {ROUNDS}, beside CmdStan",
                "ours": texts[0],
                "peer": texts[1],
                "ratio": f"{rates[0] / rates[1]:.1f}×",
                "target": "≥ 3×",
                "agrees": f"{'yes' if same else 'no'} (means within {z:.1f} standard errors)",
            }
        )
    return rows


def second_fit(people: int = 30) -> list[Row]:
    """A short fit of another simulated log of the same design, and then the first one again."""
    first, second = (simulated_log(people, seed) for seed in (1, 2))
    before = fitted(first, 2, 100, 100)
    compilations, start = symbolic.compilations, perf_counter()
    fitted(second, 2, 100, 100)
    seconds, compiled = perf_counter() - start, symbolic.compilations - compilations
    same = fitted(first, 2, 100, 100).population.equals(before.population)
    return [
        {
            "work": "a second fit of the same shape (2 chains of 100 + 100)",
            "ours": f"{compiled} compilations, {seconds:.1f} s in all",
            "peer": "",
            "ratio": "",
            "target": "no compilation",
            "agrees": "yes" if same else "no",
        }
    ]
