"""One fit's predictive density by one method, and the standard errors of such densities."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...runtime.pool import map_parts
from ..estimation.results import Fit
from ..likelihood.preparing import PERSON
from ..model.marginal import Likelihood
from .folds import refit_and_predict


@dataclass
class Score:
    """`people` has each participant's `decisions` and `elpd`."""

    people: pd.DataFrame
    columns: dict[str, float] = field(default_factory=dict)
    unconverged: int = 0
    # The Monte Carlo error of each person's term, where those are sampled.
    errors: Floats = field(default_factory=lambda: np.zeros(0))
    # Each trial's term, where there are such.
    trials: Floats | None = None


def standard_error(terms: Floats, clusters: Indices) -> float:
    """Of their sum."""
    if not np.isfinite(terms).all():
        return np.nan
    sums = np.bincount(clusters, terms - terms.mean())
    return float(np.sqrt(len(sums) * sums.var(ddof=1))) if len(sums) > 1 else np.nan


def by_trial(fit: Fit) -> Score:
    # It needs Numba, which a comparison by AIC can do without.
    from .psis import leave_one_out, relative_efficiency

    elpd, fitted = np.empty((2, fit.scored.sum()))
    chunks, doubtful = fit._importance_ratios(), 0
    efficiency = relative_efficiency(fit.posterior["posterior"])
    for places, ratios, kind in chunks:
        loo = leave_one_out(ratios, efficiency)
        elpd[places], fitted[places] = loo.elpd[kind], loo.fitted[kind]
        doubtful += int((loo.pareto_k > loo.limit)[kind].sum())
    # Summed by person only after each trial has been left out on its own.
    trials = fit.replay.log.loc[fit.scored, PERSON].assign(decisions=1, elpd=elpd)
    people = trials.groupby(PERSON, sort=False).sum().reset_index()
    return Score(people, {"p_loo": (fitted - elpd).sum(), "high_k": doubtful}, trials=elpd)


def by_aic(fit: Fit) -> Score:
    model, estimated = fit._model, fit._estimated
    assert estimated is not None
    counts = np.bincount(model.sample.person, fit.scored).astype(int)
    logs = Likelihood(model, fit.scored).by_person(estimated.variables)[0]
    people = _per_person(fit.people.assign(decisions=counts, log_likelihood=logs)[counts > 0])
    people["elpd"] -= fit.n_parameters / len(people)
    criteria = {name: fit.diagnostics[name] for name in ("log_likelihood", "aic", "bic")}
    return Score(people, criteria)


def by_refitting(
    fits: Mapping[str, Fit], masks: Mapping[str, list[Any]], pool: Mapping[str, Any]
) -> dict[str, dict[str, Score]]:
    jobs = [(name, method, mask) for name in fits for method in masks for mask in masks[method]]
    parts = [(fits[name], mask, method == "participants") for name, method, mask in jobs]
    refits = list(zip(jobs, map_parts(refit_and_predict, parts, **pool), strict=True))
    scores: dict[str, dict[str, Score]] = {method: {} for method in masks}
    for method in masks:
        for name in fits:
            own = [refit for job, refit in refits if job[:2] == (name, method)]
            found = pd.concat([refit["people"] for refit in own])
            people, errors = _per_person(found), found["mc_error"].to_numpy()
            columns = {"mc_error": float(np.sqrt((errors**2).sum()))}
            failed = sum(not refit["converged"] for refit in own)
            scores[method][name] = Score(people, columns, failed, errors)
    return scores


def _per_person(table: pd.DataFrame) -> pd.DataFrame:
    people = table[[*PERSON, "decisions"]].assign(elpd=table["log_likelihood"].to_numpy())
    return people.sort_values(PERSON, ignore_index=True)
