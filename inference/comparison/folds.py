"""Predicting moves that a fit has not seen: one trial, whole participants, or later rounds."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Indices
from ...runtime.errors import InputError, ResultWarning
from ..estimation.results import Fit
from ..likelihood.preparing import PERSON
from .candidates import is_ml


def participant_folds(
    fits: list[Fit], folds: int, rng: np.random.Generator, clusters: Indices
) -> list[Any]:
    """Masks of rows. Each cluster is in one.

    Each population's clusters are dealt out evenly.
    """
    scored, person = fits[0].scored, fits[0]._model.sample.person
    cluster = clusters[person]
    populations = [fit._model.sample.population[person] for fit in fits]
    rows = pd.DataFrame(np.transpose(populations)[scored])
    strata = rows.groupby(cluster[scored]).min().sample(frac=1, random_state=rng)
    order = strata.sort_values(list(strata), kind="stable").index
    fold = order.get_indexer(cluster) % folds
    if any(pd.Series(fold[scored]).groupby(rows[each]).nunique().min() < 2 for each in rows):
        raise InputError(
            "Predicting a new participant needs two or more in each population, in different "
            "folds. Raise --folds, or leave out trials or rounds instead."
        )
    return [scored & (fold == number) for number in range(min(folds, len(order)))]


def later_rounds(fit: Fit, share: float) -> Any:
    """The mask of each participant's last rounds, counted across matches and rounded down."""
    rows = fit.replay.log.loc[fit.scored, [*PERSON, "match", "round"]]
    rows["time"] = rows.groupby(["match", "round"]).ngroup()
    turn = rows.groupby(PERSON).time.rank(method="dense")
    turns = turn.groupby([rows[name] for name in PERSON]).transform("max")
    mask = np.zeros(len(fit.replay.log), dtype=bool)
    mask[fit.scored] = turn > turns - np.floor(share * turns + 1e-9)
    if not mask.any():
        raise InputError(
            f"Nobody played enough rounds to hold out a share of {share:g}. Raise --later."
        )
    return mask


def refit_and_predict(part: tuple[Fit, Any, bool]) -> dict[str, Any]:
    """Fit without scoring the masked rows, and then predict them. They stay in the history."""
    fit, held_out, new_participants = part
    with warnings.catch_warnings():
        # The comparison reports unconverged refits and rough densities, once for all of them.
        warnings.simplefilter("ignore", ResultWarning)
        plain = {"bootstrap": 0, "cluster": None} if is_ml(fit) else {}
        refit = fit.refit(score_where=fit.scored & ~held_out, cores=1, progress=False, **plain)
        people = refit.held_out_log_likelihood(held_out, new_participants=new_participants)
    return {"people": people, "converged": np.array(bool(refit.diagnostics["converged"]))}
