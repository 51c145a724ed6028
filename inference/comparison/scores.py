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
from .folds import leave_one_out, refit_and_predict


@dataclass
class Score:
    """`units` are the terms of the log density. They are independent, or their `clusters` are."""

    people: pd.DataFrame
    units: Floats
    columns: dict[str, float] = field(default_factory=dict)
    unconverged: int = 0
    # The Monte Carlo error of each person's term, where those are sampled.
    errors: Floats = field(default_factory=lambda: np.zeros(0))
    clusters: Indices | None = None

    def cluster(self, numbers: pd.DataFrame) -> None:
        """From now on the units are people, within these clusters."""
        self.units = self.people.elpd.to_numpy()
        self.clusters = pd.factorize(self.people.merge(numbers, "left", on=PERSON).cluster)[0]

    @property
    def independent(self) -> int:
        return len(self.units) if self.clusters is None else int(self.clusters.max()) + 1


def standard_error(terms: Floats, clusters: Indices | None = None) -> float:
    """Of their sum."""
    if not np.isfinite(terms).all():
        return np.nan
    apart = terms - terms.mean()
    sums = apart if clusters is None else np.bincount(clusters, apart)
    return float(np.sqrt(len(sums) * sums.var(ddof=1))) if len(sums) > 1 else np.nan


def by_trial(fit: Fit) -> Score:
    elpd, fitted = np.empty((2, fit.scored.sum()))
    doubtful = 0
    for places, logs in fit._pointwise_chunks():
        loo = leave_one_out(logs)
        elpd[places], fitted[places] = loo.elpd, loo.fitted
        doubtful += int((loo.pareto_k > loo.limit).sum())
    # Summed by person only after each trial has been left out on its own.
    trials = fit.replay.log.loc[fit.scored, PERSON].assign(decisions=1, elpd=elpd)
    people = trials.groupby(PERSON, sort=False).sum().reset_index()
    return Score(people, elpd, {"p_loo": (fitted - elpd).sum(), "high_k": doubtful})


def by_aic(fit: Fit) -> Score:
    model, estimated = fit._model, fit._estimated
    assert estimated is not None
    counts = np.bincount(model.sample.person, fit.scored).astype(int)
    logs = Likelihood(model, fit.scored).by_person(estimated.variables)[0]
    people = _per_person(fit.people.assign(decisions=counts, log_likelihood=logs)[counts > 0])
    people["elpd"] -= fit.n_parameters / len(people)
    criteria = {name: fit.diagnostics[name] for name in ("log_likelihood", "aic", "bic")}
    return Score(people, people.elpd.to_numpy(), criteria)


def by_refitting(
    fits: Mapping[str, Fit], masks: Mapping[str, list[Any]], pool: Mapping[str, Any]
) -> dict[str, dict[str, Score]]:
    jobs = [(name, method, mask) for name in fits for method in masks for mask in masks[method]]
    parts = [(fits[name], mask, method == "participants") for name, method, mask in jobs]
    results = map_parts(refit_and_predict, parts, **pool)
    scores: dict[str, dict[str, Score]] = {method: {} for method in masks}
    for method in masks:
        for name in fits:
            own = [
                result
                for job, result in zip(jobs, results, strict=True)
                if job[:2] == (name, method)
            ]
            found = pd.concat([density["people"] for density in own])
            people, errors = _per_person(found), found["mc_error"].to_numpy()
            columns = {"mc_error": float(np.sqrt((errors**2).sum()))}
            failed = sum(not density["converged"] for density in own)
            scores[method][name] = Score(people, people.elpd.to_numpy(), columns, failed, errors)
    return scores


def _per_person(table: pd.DataFrame) -> pd.DataFrame:
    people = table[[*PERSON, "decisions"]].assign(elpd=table["log_likelihood"].to_numpy())
    return people.sort_values(PERSON, ignore_index=True)
