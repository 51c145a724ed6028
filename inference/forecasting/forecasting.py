"""Would a fit have foretold a condition that it never saw?"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.rules.lab_people import names_lab_people
from ...environments.games import GameSpec
from ...runtime.errors import warn_of
from ...runtime.pool import Checkpoint, map_parts
from ...runtime.result import Result
from ...runtime.storage import versions
from ..checks.checking import check_sizes
from ..checks.seating import Role, listed
from ..comparison.ranking import describe
from ..estimation.results import Fit
from ..likelihood.preparing import Log
from . import track_record
from .conditions import CONDITION
from .errors import (
    CHANCE,
    CONDITION_VALUE,
    Forecasted,
    Played,
    baseline_entries,
    error_in,
    fit_entry,
)
from .folds import FEWEST_CONDITIONS
from .plan import FITTED, OTHER, FitSource, Plan, named_fits
from .replaying import Part

type Done = Mapping[Part, Mapping[str, Any]]


@dataclass(repr=False)
class Forecast(Result):
    """`forecasts` sets each fit and baseline beside the people, and `errors` ranks them."""

    kind = "forecast"
    errors: pd.DataFrame
    forecasts: pd.DataFrame
    # The same by round and by match.
    courses: pd.DataFrame
    # The settings of each condition that was forecast.
    conditions: pd.DataFrame
    settings: dict[str, Any]
    # How the designs were replayed.
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    _records: dict[str, Any] = field(default_factory=dict)
    _checkpoint: Checkpoint | None = None
    _inputs: Sequence[Path] = ()
    # What the players knew and did, in words.
    experiment: str = ""

    def tables(self) -> Mapping[str, pd.DataFrame]:
        names = ("errors", "forecasts", "courses", "conditions")
        return {name: getattr(self, name) for name in names}

    def track_record(self, fit: Fit) -> track_record.TrackRecord:
        """What this forecast found out about one of its fits."""
        return track_record.record_of(self._records, fit, "This forecast")

    def write(self, folder: Path) -> None:
        super().write(folder)
        text = json.dumps(self._records | {"settings": self.settings}, indent=2, ensure_ascii=False)
        (folder / track_record.FILE).write_text(text + "\n", encoding="utf-8")

    def saved(self) -> None:
        if self._checkpoint:
            self._checkpoint.clear()


def forecast(
    fits: FitSource | Sequence[FitSource] | Mapping[str, FitSource],
    *,
    leave_out: str | None = None,
    log: Log | None = None,
    by: str | None = None,
    folds: int | None = None,
    game: GameSpec | None = None,
    other_role: Role | Sequence[Role] | None = None,
    replicates: int = 200,
    interval: float = 0.9,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    parts: Path | str | None = None,
    allow_code: bool = False,
    progress: bool = False,
) -> Forecast:
    """Replay designs that the fits have not seen with new people, and score the result.

    Parameters
    ----------
    fits : Fit, path, "lab-people", or a list or dict of them
        Fits of one log, or their folders. A dict names them. A public study that the log is from
        is left out of `lab-people`.
    leave_out : str, optional
        A column of the fitted log. Each of its values is forecast by a refit without it.
    log : DataFrame or path, optional
        Another experiment to forecast. With `leave_out`, the fitted log, for its other columns.
    by : str, optional
        The column whose values are reported apart. By default, `leave_out`.
    folds : int, optional
        Leave the values out in so many sets, and not one by one.
    game : str or Game, optional
        The game of the other log, if it is not the fits'.
    other_role : Fit, path, Rule, str, or a list of them, optional
        Who makes each of the game's other decisions.
    replicates, interval, seed
        How often each design is played, the share that intervals hold, and the seed.
    workers, scheduler : optional
        How many processes refit, or the address of a Dask cluster that does.
    parts : path, optional
        A folder for finished refits, so that an interrupted run resumes.
    allow_code : bool
        Whether to run the Python files that a saved fit names.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Forecast
        With the tables `errors`, `forecasts`, `courses` and `conditions`.

    Examples
    --------
    >>> mr.forecast("results/fit", leave_out="treatment").errors  # doctest: +SKIP
    """
    check_sizes(replicates, interval)
    named = named_fits(fits, allow_code)
    plan = Plan(named, leave_out, log, by, folds, game, listed(other_role))
    kept = Checkpoint(parts, [plan.description(), replicates], seed=seed)
    forecaster, work = plan.forecaster(replicates, kept.seed), plan.parts()
    label = "Forecasting" if progress else None
    pool: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "checkpoint": kept}
    results = map_parts(forecaster, work, small=plan.small, label=label, **pool)
    done = dict(zip(work, results, strict=True))
    entries, records, terms = _entries(plan, done, interval)
    column = plan.by or "log"
    settings = {
        "fits": {
            name: describe(fit) if isinstance(fit, Fit) else fit.label
            for name, fit in plan.sources.items()
        },
        "other_role": {name: source.label for name, source in plan.roles.items()} or None,
        "decision": plan.decision.name,
        "options": plan.decision.options,
        "leave_out": leave_out,
        "by": column,
        "folds": len(plan.folds) if leave_out else None,
        "regression": terms,
        "public_errors": list(plan.records) or None,
        "replicates": replicates,
        "interval": interval,
        "data": plan.first and plan.first.data_digest,
        "seed": kept.seed,
        "versions": versions("pandas"),
    }
    errors = pd.DataFrame(
        {"fit": name, "statistic": statistic} | entry.errors()
        for (name, statistic), entry in entries.items()
    )
    order = errors.groupby("statistic", sort=False).ngroup()
    errors = errors.iloc[np.lexsort([errors.mae, order])].reset_index(drop=True)
    forecasts = _stacked({key: entries[key].forecasts.reset_index() for key in entries}, column)
    courses = _stacked({key: entry.courses() for key, entry in entries.items()}, column)
    conditions = plan.settings_by_value(next(iter(named)), plan.target)
    conditions = conditions.drop(columns=column, errors="ignore").rename_axis(column).reset_index()
    outer = [result for part, result in done.items() if not part.inner]
    notes = list(dict.fromkeys([*plan.notes, *_notes(outer, plan)]))
    doubts = [*plan.doubts, *_chance_only(forecasts), *_doubts(done)]
    warn_of(doubts)
    written = {"format": track_record.FORMAT, "by": column, "fits": records}
    sources = [*(fits.values() if isinstance(fits, Mapping) else listed(fits)), log]
    inputs = [
        Path(source)
        for source in sources
        if isinstance(source, str | Path) and not names_lab_people(source)
    ]
    tables = errors, forecasts, courses, conditions
    return Forecast(*tables, settings, notes, doubts, written, kept, inputs, plan.experiment_words)


def _entries(
    plan: Plan, done: Done, interval: float
) -> tuple[dict[tuple[str, str], Forecasted], dict[str, Any], list[str]]:
    """Every forecast by fit and statistic, each fit's track record, and the regression's terms."""
    entries: dict[tuple[str, str], Forecasted] = {}
    records = {name: _blank_record(plan, name) for name in plan.fits}
    terms: list[str] = []
    for statistic in plan.observed[plan.target].moves:
        for name in plan.sources:
            entry, error, misses = _fit_entry(plan, done, name, statistic, interval)
            entries[name, statistic] = entry
            if (record := records.get(name)) is None:
                continue
            record["mae"][statistic] = float((misses.people - misses["mean"]).abs().mean())
            if error and error.conditions >= FEWEST_CONDITIONS:
                record["errors"][statistic] = error._asdict()
        folds = [fold.left_out if plan.target == FITTED else None for fold in plan.folds]
        if plan.fits and statistic in plan.observed[FITTED].moves:
            logs = plan.observed[FITTED], plan.observed[plan.target]
            baselines = baseline_entries(*logs, entry.rows, statistic, folds, interval)
            for name, baseline, used in baselines:
                entries[name, statistic] = baseline
                terms += used
        elif not plan.fits and name in plan.records:
            public = plan.records[name].baselines(plan.sources[name], statistic, entry.rows)
            entries |= {(baseline, statistic): found for baseline, found in public}
    return entries, records, list(dict.fromkeys(terms))


def _fit_entry(
    plan: Plan, done: Done, name: str, statistic: str, interval: float
) -> tuple[Forecasted, track_record.Error | None, pd.DataFrame]:
    """A fit's forecast, and the error and table of all its trials on unseen conditions."""
    outer = [done[plan.outer_part(name, fold)] for fold in plan.folds]
    played = Played(outer, statistic, plan.observed[plan.target])
    tables = {
        part: Played([result], statistic, plan.observed[FITTED]).table(CONDITION_VALUE)
        for part, result in done.items()
        if part.inner and part.fit == name and statistic in plan.observed[FITTED].moves
    }
    errors: dict[int, track_record.Error | None] = {}
    for fold, result in zip(plan.folds, outer, strict=True):
        parts = [(plan.inner_part(name, trial), trial.tested) for trial in fold.inner]
        inner = [
            tables[part][tables[part].index.isin(tested, level=CONDITION)]
            for part, tested in parts
            if part in tables
        ]
        bounds = result["bounds"][result["statistics"].tolist().index(statistic)]
        bounds, public = plan.bounds(statistic, bounds), plan.records.get(name)
        own = error_in(inner, bounds)
        hidden = fold.left_out if plan.target == FITTED else frozenset()
        for each in fold.left_out:
            errors[each] = public.error(statistic, each, bounds, own, hidden) if public else own
    trials = [played.table(CONDITION_VALUE), *(inner if plan.target == OTHER else ())]
    overall = error_in(trials, plan.bounds(statistic, played.bounds))
    return fit_entry(played, errors, interval), overall, pd.concat(trials)


def _blank_record(plan: Plan, name: str) -> dict[str, Any]:
    logs = [plan.target, *([FITTED] if plan.target == OTHER and plan.folds[0].inner else [])]
    settings = pd.concat([plan.settings_by_value(name, log) for log in logs]).dropna(axis=1)
    return {
        "model": track_record.model_digest(plan.fits[name]),
        "conditions": sum(int(plan.observed[log].rows[CONDITION].nunique()) for log in logs),
        "mae": {},
        "errors": {},
        "settings": settings.set_axis(settings.index.map(str)).to_dict("split"),
    }


def _stacked(tables: Mapping[tuple[str, str], pd.DataFrame], column: str) -> pd.DataFrame:
    table = pd.concat(tables, names=["fit", "statistic"]).reset_index(["fit", "statistic"])
    table.insert(0, column, table.pop("value"))
    return table.sort_values(column, kind="stable", ignore_index=True)


def _notes(outer: Sequence[Mapping[str, Any]], plan: Plan) -> list[str]:
    # Each part counts the moves that it lost. They are counted once for all, below.
    notes = [note for fold in outer for note in fold["notes"].tolist() if "Left out" not in note]
    played = np.unique(np.concatenate([fold["rows"] for fold in outer]))
    if lost := len(plan.observed[plan.target].rows) - len(played):
        notes.append(f"Left out on both sides: {lost:,} moves whose other side is unknown.")
    return notes


def _chance_only(forecasts: pd.DataFrame) -> list[str]:
    main = forecasts[forecasts.statistic == forecasts.statistic.iloc[0]]
    if not (count := int((main.interval == CHANCE).sum())):
        return []
    return [
        f"{count} of the intervals hold chance only, and so are too narrow. No public study shows "
        f"the model's error there, and measuring it needs {FEWEST_CONDITIONS} conditions in the "
        "fitted log (see --by)."
    ]


def _doubts(done: Done) -> list[str]:
    failed = [part.fit for part in done if not part.inner and not done[part]["converged"]]
    return [
        f"{name} did not converge in {failed.count(name)} of the fits that forecast, so its "
        "agents may be wrong. See its own report, and fit it with more --draws or --starts."
        for name in dict.fromkeys(failed)
    ]
