"""Ranking fits of the same data by how well they predict what they have not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ...environments.design.words import describe_log
from ...runtime.errors import InputError, check_interval, check_known, warn_of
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
from .caveats import about_pareto_k, warnings_about
from .folds import later_rounds, participant_folds
from .scores import Score, by_aic, by_refitting, by_trial, standard_error

# Two standard errors, as a quantile. With few clusters, that of a t distribution lies further out.
TIE = stats.norm.cdf(2)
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
    notes: Sequence[str] = ()
    _checkpoint: Checkpoint | None = None
    # What the players knew and did, in words.
    experiment: str = ""

    @property
    def top(self) -> str:
        """The fit with the highest elpd, by the first method."""
        return self.table.fit.iloc[0]

    best = top

    @property
    def tied(self) -> list[str]:
        """The other fits within about two standard errors of `top`, by the first method."""
        first = self.table[self.table.method == self.table.method.iloc[0]]
        return first.fit[first.tied].tolist()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"comparison": self.table, "participants": self.participants}

    def saved(self) -> None:
        if self._checkpoint:
            self._checkpoint.clear()


def compare(
    fits: Sequence[FitSource] | Mapping[str, FitSource],
    *,
    leave_out: str | Sequence[str] = "trials",
    folds: int | None = None,
    later: float | None = None,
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
    """Rank fits of one log by their expected log predictive density (elpd).

    Parameters
    ----------
    fits : list or dict
        Fits or their folders. A dict names them.
    leave_out : {"trials", "participants", "rounds"} or a list of them
        What is predicted: single trials by PSIS-LOO, or new participants or later rounds by
        refitting.
    folds : int, default 5
        Into how many sets the participants are split.
    later : float, default 0.25
        The share of each participant's rounds that is left out.
    cluster : str, optional
        A column whose values are the units of folds and standard errors. By default, the units
        are the sets of people who met only each other.
    log : DataFrame or path, optional
        Supplies that column, if the fits did not keep it.
    interval : float
        The share that the intervals of differences hold.
    seed : int, optional
        For dealing out the folds.
    workers, scheduler : optional
        How many processes refit, or the address of a Dask cluster that does.
    parts : path, optional
        A folder for finished refits, so that an interrupted run resumes.
    allow_code : bool
        Whether a saved fit may run the code of a user's own rule or game.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Comparison
        `top` is the fit with the highest elpd, and `tied` lists those that cannot be told from it.

    Examples
    --------
    >>> ranking = mr.compare(["results/cox", "results/norm"], leave_out="rounds")
    >>> ranking.top, ranking.tied
    """
    methods = list(dict.fromkeys([leave_out] if isinstance(leave_out, str) else leave_out))
    check_known("thing to leave out", methods or [""], LEFT_OUT)
    _refuse_unused(methods, folds=folds, later=later, workers=workers, scheduler=scheduler)
    folds, later = 5 if folds is None else folds, 0.25 if later is None else later
    if folds < 2 or not 0 < later < 1:
        raise InputError("Give 2 or more folds, and a share of later rounds between 0 and 1.")
    check_interval(interval)
    named = named_fits(fits, allow_code)
    check_comparable(named, methods)
    found = shared_clusters(list(named.values()), cluster, log)
    clusters = found.numbers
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
        "clusters": found.description if len(people.drop_duplicates(PERSON)) > 1 else "trials",
        "interval": interval,
        "versions": versions("arviz"),
    }
    numbers = first.people[PERSON].assign(cluster=clusters)
    ranked = [_ranked(method, scores[method], named, numbers, interval) for method in methods]
    table = pd.concat(ranked, ignore_index=True)
    doubts, notes = about_pareto_k(table)
    doubts = [*warnings_about(named, scores), *doubts, *found.warnings]
    warn_of(doubts)
    notes += found.notes
    return Comparison(
        table,
        people.reset_index(drop=True),
        settings,
        doubts,
        notes,
        kept,
        describe_log(first.replay),
    )


def _refuse_unused(methods: Sequence[str], **given: Any) -> None:
    read = {"folds"} if "participants" in methods else set()
    read |= {"later"} if "rounds" in methods else set()
    read |= {"workers", "scheduler"} if read else set()
    if unused := [name for name in given if given[name] is not None and name not in read]:
        raise InputError(
            f"--{unused[0]} has no effect when only {' and '.join(methods)} are left out. Drop it, "
            "or change --leave-out."
        )


def _ranked(
    method: str,
    scores: Mapping[str, Score],
    fits: Mapping[str, Fit],
    numbers: pd.DataFrame,
    interval: float = 0.9,
) -> pd.DataFrame:
    """`numbers` has each participant's `cluster`."""
    people = next(iter(scores.values())).people
    clusters = pd.factorize(people.merge(numbers, "left", on=PERSON).cluster)[0]
    terms: dict[str, Any] = {name: score.people.elpd.to_numpy() for name, score in scores.items()}
    if len(people) == 1 and method == "trials":
        terms = {name: score.trials for name, score in scores.items()}
        clusters = np.arange(people.decisions.sum())
    leader = max(terms.values(), key=np.sum)
    if not np.isfinite(leader.sum()):
        raise InputError("Each fit rules out some move that was made. Let them fit a lapse.")
    rows = [
        {
            "method": method,
            "fit": name,
            "parameters": fits[name].n_parameters,
            "decisions": people.decisions.sum(),
            "elpd": own.sum(),
            "se": standard_error(own, clusters),
            "difference": (own - leader).sum(),
            "difference_se": standard_error(own - leader, clusters),
            "per_move": np.exp(own.sum() / people.decisions.sum()),
        }
        for name, own in terms.items()
    ]
    table = pd.DataFrame(rows).sort_values("elpd", ascending=False, kind="stable")
    top, errors = table.index == table.index[0], stats.t(clusters.max())
    reach, margin = (errors.ppf(level) * table.difference_se for level in (0.5 + interval / 2, TIE))
    table = table.assign(
        top=top,
        # Without a standard error, nothing tells two possible fits apart.
        tied=~top & np.isfinite(table.elpd) & ~(table.difference < -margin),
        margin=margin,
        difference_low=table.difference - reach,
        difference_high=table.difference + reach,
    )
    return table.join(pd.DataFrame([score.columns for score in scores.values()]))
