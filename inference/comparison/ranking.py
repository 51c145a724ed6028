"""Ranking fits of the same data by how well they predict what they have not seen."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ...runtime.errors import InputError, ResultWarning, unknown
from ...runtime.pool import Checkpoint
from ...runtime.result import Result
from ...runtime.storage import versions
from ..estimation.results import Fit
from ..likelihood.preparing import PERSON, Log
from .candidates import (
    FitSource,
    check_comparable,
    describe,
    identity,
    is_ml,
    named_fits,
    shared_clusters,
)
from .caveats import caveats_about
from .folds import later_rounds, participant_folds
from .scores import Score, by_aic, by_refitting, by_trial, standard_error

LEFT_OUT = ("trials", "participants", "rounds")
# What each method asks. Fits by maximum likelihood have `aic` in place of `trials`.
QUESTIONS = {
    "trials": "How well does a fit fill in one move of a person whose other moves, later ones "
    "too, it has seen? For a rule that depends on history, this is not a forecast.",
    "participants": "How well does a fit predict a new person from the same population, each move "
    "from the history before it?",
    "rounds": "How well does a fit of a person's earlier rounds predict their later ones, each "
    "move from the history before it?",
    "aic": "How well would the fitted values predict new people, by Akaike's large-sample "
    "approximation? Nothing is held out.",
}


@dataclass(repr=False)
class Comparison(Result):
    """`table` has a row per method and fit, best first. `participants` splits it by person."""

    kind = "comparison"
    table: pd.DataFrame
    participants: pd.DataFrame
    settings: dict[str, Any]
    warnings: Sequence[str] = ()
    _checkpoint: Checkpoint | None = None

    @property
    def top(self) -> str:
        """The fit with the highest elpd, by the first method."""
        return self.table.fit.iloc[0]

    @property
    def tied(self) -> list[str]:
        """The other fits within two standard errors of `top`, by the first method."""
        first = self.table[self.table.method == self.table.method.iloc[0]]
        return first.fit[first.tied].tolist()

    @property
    def best(self) -> str:
        """The simplest of `top` and the fits that tie with it."""
        return self.table.fit[self.table.chosen].iloc[0]

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"comparison": self.table, "participants": self.participants}

    def saved(self) -> None:
        if self._checkpoint:
            self._checkpoint.clear()


def compare(
    fits: Sequence[FitSource] | Mapping[str, FitSource],
    *,
    leave_out: str | Sequence[str] = "trials",
    folds: int = 5,
    later: float = 0.25,
    cluster: str | None = None,
    log: Log | None = None,
    interval: float = 0.9,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    parts: Path | str | None = None,
    allow_code: bool = False,
    progress: bool = False,
) -> Comparison:
    """Rank fits, or the folders that hold them, by expected log predictive density.

    Leaving out `trials` is PSIS-LOO. Leaving out `participants` refits each fit `folds` times,
    and leaving out `rounds` refits it once, without the `later` share of each person's rounds.
    With `cluster`, a column or `auto`, folds and standard errors are over sets of participants.
    `log` supplies that column if the fits did not keep it.
    Finished refits are kept in the folder `parts`, so that an interrupted run resumes.
    """
    methods = list(dict.fromkeys([leave_out] if isinstance(leave_out, str) else leave_out))
    for method in set(methods or [""]) - set(LEFT_OUT):
        raise unknown("thing to leave out", method, LEFT_OUT)
    if folds < 2 or not 0 < later < 1:
        raise InputError("Give 2 or more folds, and a share of later rounds between 0 and 1.")
    if not 0 < interval < 1:
        raise InputError(f"interval is {interval}. Give a share, such as 0.95.")
    named = named_fits(fits, allow_code)
    check_comparable(named, methods)
    clusters, doubts = shared_clusters(list(named.values()), cluster, log)
    work = [*map(identity, named.values()), clusters.tolist()]
    refitted = [method for method in methods if method != "trials"]
    kept = Checkpoint(parts if refitted else None, [work, refitted, folds, later], seed=seed)
    first, masks = next(iter(named.values())), {}
    if "participants" in methods:
        rng = np.random.default_rng(kept.seed)
        masks["participants"] = participant_folds(list(named.values()), folds, rng, clusters)
    if "rounds" in methods:
        masks["rounds"] = [later_rounds(first, later)]
    scores = {}
    if "trials" in methods:
        method, measure = ("aic", by_aic) if is_ml(first) else ("trials", by_trial)
        scores[method] = {name: measure(fit) for name, fit in named.items()}
        methods[methods.index("trials")] = method
    label = "Refitting" if progress else None
    pool = {"workers": workers, "scheduler": scheduler, "checkpoint": kept, "label": label}
    scores |= by_refitting(named, masks, pool)
    for score in (
        table for each in scores.values() for table in each.values() if cluster is not None
    ):
        score.cluster(first.people[PERSON].assign(cluster=clusters))
    people = pd.concat(
        {
            (method, name): score.people
            for method in methods
            for name, score in scores[method].items()
        },
        names=["method", "fit"],
    ).reset_index(["method", "fit"])
    settings = {
        "methods": methods,
        "fits": {name: describe(fit) for name, fit in named.items()},
        "decision": first.decision.name,
        "data": first.data_digest,
        "folds": len(masks["participants"]) if "participants" in masks else None,
        "seed": kept.seed if "participants" in masks else None,
        "later": later if "rounds" in masks else None,
        "cluster": cluster,
        "clusters": scores[methods[0]][next(iter(named))].independent if cluster else None,
        "interval": interval,
        "versions": versions("arviz"),
    }
    ranked = [_ranked(method, scores[method], named, interval) for method in methods]
    table = pd.concat(ranked, ignore_index=True)
    doubts = list(dict.fromkeys([*caveats_about(named, table, scores), *doubts]))
    for text in doubts:
        warnings.warn(text, ResultWarning, stacklevel=2)
    return Comparison(table, people.reset_index(drop=True), settings, doubts, kept)


def _ranked(
    method: str, scores: Mapping[str, Score], fits: Mapping[str, Fit], interval: float = 0.9
) -> pd.DataFrame:
    leader = max(scores.values(), key=lambda score: score.units.sum())
    if not np.isfinite(leader.units.sum()):
        raise InputError("Each fit rules out some move that was made. Let them fit a lapse.")
    rows = [
        {
            "method": method,
            "fit": name,
            "parameters": fits[name].n_parameters,
            "decisions": score.people.decisions.sum(),
            "elpd": score.units.sum(),
            "se": standard_error(score.units, score.clusters),
            "difference": (score.units - leader.units).sum(),
            "difference_se": standard_error(score.units - leader.units, score.clusters),
            "per_move": np.exp(score.units.sum() / score.people.decisions.sum()),
        }
        for name, score in scores.items()
    ]
    table = pd.DataFrame(rows).sort_values("elpd", ascending=False, kind="stable")
    close = table.difference >= -2 * table.difference_se.fillna(0)
    top = table.index == table.index[0]
    reach = stats.t.ppf(0.5 + interval / 2, leader.independent - 1) * table.difference_se
    table = table.assign(
        chosen=table.index == table.parameters[close].idxmin(),
        top=top,
        tied=close & ~top,
        difference_low=table.difference - reach,
        difference_high=table.difference + reach,
    )
    return table.join(pd.DataFrame([score.columns for score in scores.values()]))
