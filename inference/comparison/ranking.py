"""Ranking fits of the same data by how well they predict what they have not seen."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.casting import Floats
from ...agents.errors import InputError, ResultWarning, unknown
from ...environments.jobs.pool import Checkpoint, map_parts
from ...environments.jobs.result import Result
from ...environments.jobs.storage import versions
from ..likelihood.preparing import PERSON
from ..posterior.held_out import no_population
from ..posterior.results import Fit, load_fit
from .folds import later_rounds, leave_one_out, participant_folds, refit_and_predict

type FitSource = Fit | Path | str

FEW_PARTICIPANTS = 10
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
    def best(self) -> str:
        """The simplest fit within two standard errors of the best, by the first method."""
        return self.table.fit[self.table.chosen].iloc[0]

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"comparison": self.table, "participants": self.participants}

    def saved(self) -> None:
        if self._checkpoint:
            self._checkpoint.clear()


@dataclass
class _Score:
    """One fit by one method. `units` are the independent terms of its log density."""

    people: pd.DataFrame
    units: Floats
    columns: dict[str, float] = field(default_factory=dict)
    unconverged: int = 0


def compare(
    fits: Sequence[FitSource] | Mapping[str, FitSource],
    *,
    leave_out: str | Sequence[str] = "trials",
    folds: int = 5,
    later: float = 0.25,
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
    Finished refits are kept in the folder `parts`, so that an interrupted run resumes.
    """
    methods = list(dict.fromkeys([leave_out] if isinstance(leave_out, str) else leave_out))
    for method in set(methods or [""]) - set(LEFT_OUT):
        raise unknown("thing to leave out", method, LEFT_OUT)
    if folds < 2 or not 0 < later < 1:
        raise InputError("Give 2 or more folds, and a share of later rounds between 0 and 1.")
    named = _named(fits, allow_code)
    _check_comparable(named, methods)
    work = [[it.data_digest, it.settings, it.population.to_csv()] for it in named.values()]
    refitted = [method for method in methods if method != "trials"]
    kept = Checkpoint(parts if refitted else None, [work, refitted, folds, later], seed=seed)
    first, masks = next(iter(named.values())), {}
    if "participants" in methods:
        rng = np.random.default_rng(kept.seed)
        masks["participants"] = participant_folds(list(named.values()), folds, rng)
    if "rounds" in methods:
        masks["rounds"] = [later_rounds(first, later)]
    scores = {}
    if "trials" in methods:
        method, measure = ("aic", _aic) if _is_ml(first) else ("trials", _by_trial)
        scores[method] = {name: measure(fit) for name, fit in named.items()}
        methods[methods.index("trials")] = method
    label = "Refitting" if progress else None
    pool = {"workers": workers, "scheduler": scheduler, "checkpoint": kept, "label": label}
    scores |= _held_out(named, masks, pool)
    people = pd.concat(
        {(it, name): score.people for it in methods for name, score in scores[it].items()},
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
        "versions": versions("arviz"),
    }
    table = pd.concat([_ranked(it, scores[it], named) for it in methods], ignore_index=True)
    doubts = _doubts(named, table, scores)
    for text in doubts:
        warnings.warn(text, ResultWarning, stacklevel=2)
    return Comparison(table, people.reset_index(drop=True), settings, doubts, kept)


def describe(fit: Fit) -> str:
    """A fit's rules, with what sets it apart from another fit of them."""
    settings = fit.settings
    details = [*map(str, settings["formulas"] or ())]
    details += [f"by {settings['by']}"] if settings["by"] else []
    details += [f"pooling {settings['pooling']}"] if settings["pooling"] != "partial" else []
    rules = " + ".join(rule.label for rule in fit.rules)
    return f"{rules} ({'; '.join(details)})" if details else rules


def _named(fits: Sequence[FitSource] | Mapping[str, FitSource], allow_code: bool) -> dict[str, Fit]:
    if isinstance(fits, Fit | Path | str) or len(fits) < 2:
        raise InputError("A comparison needs two fits or more, of the same log.")
    sources = list(fits.values() if isinstance(fits, Mapping) else fits)
    loaded = [it if isinstance(it, Fit) else load_fit(it, allow_code=allow_code) for it in sources]
    if isinstance(fits, Mapping):
        return dict(zip(map(str, fits), loaded, strict=True))
    choices = [
        (" + ".join(rule.label for rule in fit.rules), describe(fit))
        if isinstance(source, Fit)
        else (Path(source).resolve().name, str(source))
        for source, fit in zip(sources, loaded, strict=True)
    ]
    for names in zip(*choices, strict=True):
        if len(set(names)) == len(names):
            return dict(zip(names, loaded, strict=True))
    twice = next(name for name in names if names.count(name) > 1)
    raise InputError(
        f"Two of the fits are both '{twice}'. List each once, or in Python, name them in a dict."
    )


def _is_ml(fit: Fit) -> bool:
    return fit.settings["method"] == "ml"


def _check_comparable(fits: Mapping[str, Fit], methods: list[str]) -> None:
    first_name, first = next(iter(fits.items()))
    for name, fit in fits.items():
        if fit.settings["prior_only"]:
            raise InputError(f"{name} holds its prior alone. Compare fits to the data.")
        if fit.decision != first.decision:
            difference = f"one fits '{first.decision}' and the other '{fit.decision}'"
        elif first.scored.sum() != fit.scored.sum():
            difference = f"they score {first.scored.sum():,} and {fit.scored.sum():,} moves"
        elif fit.data_digest != first.data_digest or not np.array_equal(fit.scored, first.scored):
            difference = "their moves differ"
        else:
            difference = ""
        if difference:
            raise InputError(
                f"{first_name} and {name} are fits of different data: {difference}. Fit both to "
                "one log, with the same --decision, --where and --score-where."
            )
        if "trials" in methods and _is_ml(fit) != _is_ml(first):
            raise InputError(
                f"Only one of {first_name} and {name} has a posterior, so LOO and AIC would be "
                "mixed. Fit both by one --method, or pass --leave-out participants or rounds."
            )
        if "participants" in methods and fit._model.unpooled:
            raise no_population(name, fit._model)


def _by_trial(fit: Fit) -> _Score:
    loo = leave_one_out(fit.pointwise_log_likelihood())
    # Summed by person only after each trial has been left out on its own.
    trials = fit.replay.log.loc[fit.scored, PERSON].assign(decisions=1, elpd=loo.elpd)
    columns: dict[str, Any] = {
        "p_loo": (loo.fitted - loo.elpd).sum(),
        "high_k": (loo.pareto_k > loo.limit).sum(),
    }
    return _Score(trials.groupby(PERSON, sort=False).sum().reset_index(), loo.elpd, columns)


def _aic(fit: Fit) -> _Score:
    people = _per_person([fit.held_out_log_likelihood(fit.scored, new_participants=True)])
    people["elpd"] -= fit.n_parameters / len(people)
    criteria = {name: fit.diagnostics[name] for name in ("log_likelihood", "aic", "bic")}
    return _Score(people, people.elpd.to_numpy(), criteria)


def _held_out(
    fits: Mapping[str, Fit], masks: Mapping[str, list[Any]], pool: Mapping[str, Any]
) -> dict[str, dict[str, _Score]]:
    jobs = [(name, method, it) for name in fits for method in masks for it in masks[method]]
    parts = [(fits[name], mask, method == "participants") for name, method, mask in jobs]
    results = map_parts(refit_and_predict, parts, **pool)
    scores: dict[str, dict[str, _Score]] = {method: {} for method in masks}
    for method in masks:
        for name in fits:
            own = [it for job, it in zip(jobs, results, strict=True) if job[:2] == (name, method)]
            people = _per_person([it["people"] for it in own])
            failed = sum(not it["converged"] for it in own)
            scores[method][name] = _Score(people, people.elpd.to_numpy(), unconverged=failed)
    return scores


def _per_person(tables: list[pd.DataFrame]) -> pd.DataFrame:
    people = pd.concat(tables).rename(columns={"log_likelihood": "elpd"})
    return people.sort_values(PERSON, ignore_index=True)[[*PERSON, "decisions", "elpd"]]


def _ranked(method: str, scores: Mapping[str, _Score], fits: Mapping[str, Fit]) -> pd.DataFrame:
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
            "se": _standard_error(score.units),
            "difference": (score.units - leader.units).sum(),
            "difference_se": _standard_error(score.units - leader.units),
            "per_move": np.exp(score.units.sum() / score.people.decisions.sum()),
            "chosen": False,
        }
        | score.columns
        for name, score in scores.items()
    ]
    table = pd.DataFrame(rows).sort_values("elpd", ascending=False, kind="stable")
    close = table[table.difference >= -2 * table.difference_se.fillna(0)]
    table.loc[close.parameters.idxmin(), "chosen"] = True
    return table


def _doubts(
    fits: Mapping[str, Fit], table: pd.DataFrame, scores: Mapping[str, Mapping[str, _Score]]
) -> list[str]:
    doubts = []
    if unsure := [name for name, fit in fits.items() if not fit.diagnostics["converged"]]:
        doubts.append(
            f"These fits fail their own diagnostics, and may rank wrongly: {_and(unsure)}."
        )
    for method, scored in scores.items():
        if failed := [
            f"{it.unconverged} of {name}" for name, it in scored.items() if it.unconverged
        ]:
            doubts.append(
                f"Some refits without {method} fail their diagnostics: {_and(failed)}. They use "
                "the fit's own settings, so fit it with more draws."
            )
        rows = table[table.method == method]
        if method == "trials":
            doubts += _doubts_about_trials(rows, scored)
        elif (count := len(scored[rows.fit.iloc[0]].people)) < FEW_PARTICIPANTS:
            doubts.append(f"Standard errors from only {count} participants are rough.")
    return list(dict.fromkeys(doubts))


def _doubts_about_trials(rows: pd.DataFrame, scores: Mapping[str, _Score]) -> list[str]:
    doubts, leader = [], rows.fit.iloc[0]
    if high := [f"{it.high_k:,.0f} under {it.fit}" for it in rows.itertuples() if it.high_k]:
        doubts.append(
            f"Of {rows.decisions.iloc[0]:,} trials, a high Pareto k makes LOO unreliable for "
            f"{_and(high)}. Confirm a close result with --leave-out rounds."
        )
    for row in rows[rows.difference < -2 * rows.difference_se].itertuples():
        gaps = scores[row.fit].people.elpd - scores[leader].people.elpd
        error = _standard_error(gaps.to_numpy())
        if len(gaps) >= FEW_PARTICIPANTS and -row.difference < 2 * error:
            doubts.append(
                f"The lead of {leader} over {row.fit} varies by person, and may not hold for "
                f"others: over participants, it is {-row.difference:.1f} ± {error:.1f}."
            )
    return doubts


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _standard_error(terms: Floats) -> float:
    """Of their sum."""
    known = len(terms) > 1 and np.isfinite(terms).all()
    return float(np.sqrt(len(terms) * terms.var(ddof=1))) if known else np.nan
