"""Setting forecasts beside the people: means, intervals, time courses, and their errors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import t as student

from .baselines import MEAN, REGRESSION, best_line, line_through
from .conditions import CELL, CONDITION, Observed
from .folds import FEWEST_CONDITIONS, Conditions
from .track_record import Error

CHANCE, WITH_ERROR = "chance only", "chance and error"
CLOCKS = ("round", "match")
# What a baseline or an error is computed from: the rows of one condition and reported value.
CONDITION_VALUE = [CONDITION, "value"]


class Played:
    """One statistic of some parts' agents, beside the people whose rows they played."""

    def __init__(
        self, parts: Sequence[Mapping[str, Any]], statistic: str, people: Observed
    ) -> None:
        at = parts[0]["statistics"].tolist().index(statistic)
        cells, rows = (np.concatenate([part[name] for part in parts]) for name in ("cells", "rows"))
        sums, counts = np.concatenate([part["by_cell"][:, at] for part in parts], axis=-1)
        self._sums, self._counts = pd.DataFrame(sums.T, cells), pd.DataFrame(counts.T, cells)
        total, weight = np.concatenate([part["by_row"][:, at] for part in parts], axis=-1)
        self.rows = people.rows.loc[rows].assign(
            people=people.moves[statistic], total=total, weight=weight
        )
        lowest, highest = np.transpose([part["bounds"][at] for part in parts])
        self.bounds = lowest.min(), highest.max()

    def table(self, keys: list[str], interval: float = 0.9) -> pd.DataFrame:
        """For each value of the keys: the people's mean, and the agents' over the replicates."""
        cells = self.rows.drop_duplicates(CELL).set_index(CELL).loc[self._sums.index]
        groups = [cells[key] for key in keys]
        means = self._sums.groupby(groups).sum() / self._counts.groupby(groups).sum()
        low, high = means.quantile([(1 - interval) / 2, (1 + interval) / 2], axis=1).to_numpy()
        columns = {
            "people": self.rows.groupby(keys).people.mean(),
            "mean": means.mean(axis=1),
            "low": low,
            "high": high,
            # The forecast's own mean is uncertain too.
            "chance": means.var(axis=1) * (1 + 1 / means.shape[1]),
        }
        return pd.DataFrame(columns)


def error_in(tables: Sequence[pd.DataFrame], bounds: Any) -> Error | None:
    """From tables by `CONDITION_VALUE`, of conditions that their fits had not seen."""
    known = [table.dropna(subset=["people", "mean"]) for table in tables]
    if not (conditions := sum(len(table.index.unique(CONDITION)) for table in known)):
        return None
    misses = pd.concat(known)
    gaps = (misses.people - misses["mean"]).to_numpy()
    return Error.of(gaps, misses.chance.to_numpy(), conditions, bounds)


@dataclass(frozen=True)
class Forecasted:
    """One fit's or baseline's forecast of one statistic."""

    # By reported value: `people`, `mean`, `low`, `high` and `interval`.
    forecasts: pd.DataFrame
    # As `Played.rows`.
    rows: pd.DataFrame

    def courses(self) -> pd.DataFrame:
        tables = {}
        for clock in CLOCKS:
            if self.rows[clock].nunique() > 1:
                tables[clock] = _means(self.rows.assign(level=self.rows[clock]), ["value", "level"])
        if not tables:
            return pd.DataFrame(columns=["clock", "value", "level", "n", "people", "mean"])
        return pd.concat(tables, names=["clock"]).reset_index()

    def errors(self) -> dict[str, float]:
        found = self.forecasts.dropna(subset=["people", "mean"])
        sessions, courses = _means(self.rows, ["value", "session"]), self.courses()
        held = (found.low - 1e-9 <= found.people) & (found.people <= found.high + 1e-9)
        errors = {
            "mae": (found.people - found["mean"]).abs().mean(),
            "session_mse": ((sessions.people - sessions["mean"]) ** 2).mean(),
            "coverage": held[found.low.notna()].mean(),
            "width": (found.high - found.low).mean(),
        }
        for clock in CLOCKS:
            course = courses[courses.clock == clock].dropna()
            gaps = (course.people - course["mean"]).abs() * course.n
            each = gaps.groupby(course.value).sum() / course.n.groupby(course.value).sum()
            errors[f"{clock}_mae"] = each.astype(float).mean()
        return errors


def _means(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups = rows.groupby(keys)
    mean = groups.total.sum() / groups.weight.sum()
    return pd.DataFrame({"n": groups.people.count(), "people": groups.people.mean(), "mean": mean})


def fit_entry(played: Played, errors: Mapping[int, Error | None], interval: float) -> Forecasted:
    """`errors` has, for each condition, what an inner leave-out without it found."""
    table = played.table(["value"], interval).assign(interval=CHANCE)
    for value, conditions in played.rows.groupby("value")[CONDITION].unique().items():
        found = [error for each in conditions if (error := errors[each]) is not None]
        if len(found) == len(conditions):
            sd = float(np.sqrt(np.mean([record.sd**2 for record in found])))
            error = min(found, key=lambda record: record.conditions)._replace(sd=sd)
            mean, low, high = table.loc[value, ["mean", "low", "high"]]
            low, high = error.widened(mean, low, high, interval)
            table.loc[value, ["low", "high", "interval"]] = low, high, WITH_ERROR
    return Forecasted(table.drop(columns="chance"), played.rows)


def baseline_entries(
    training: Observed,
    tested: Observed,
    rows: pd.DataFrame,
    statistic: str,
    folds: Sequence[Conditions | None],
    interval: float,
) -> Iterator[tuple[str, Forecasted, list[str]]]:
    """Each baseline's forecast of `rows`, and the settings that it used.

    A fold is left out of `training`. None stands for all rows, and leaves nothing out. There is no
    baseline if the remaining rows never show the statistic.
    """
    known = training.rows.assign(people=training.moves[statistic]).dropna(subset="people")
    shared = [setting for setting in training.settings if setting in tested.settings]
    enough = training.rows[CONDITION].nunique() >= FEWEST_CONDITIONS
    for name, fitted in ((MEAN, line_through), (REGRESSION, best_line)):
        parts, terms = [], list[str]()
        for fold in folds:
            seen = known if fold is None else known[~known[CONDITION].isin(fold)]
            if seen.empty:
                return
            part = rows if fold is None else rows[rows[CONDITION].isin(fold)]
            units = [seen[column] for column in CONDITION_VALUE]
            settings = training.settings.loc[seen.index, shared].groupby(units).mean()
            line = fitted(settings, seen.people.groupby(units).mean())
            terms += line.terms
            tested_units = [part[column] for column in CONDITION_VALUE]
            there = tested.settings.loc[part.index, shared].groupby(tested_units)
            bounds = seen.people.min(), seen.people.max()
            mean = line.at(there.transform("mean")).clip(*bounds)
            spare = max(seen[CONDITION].nunique() - 1, 1)
            margin = student.ppf((1 + interval) / 2, spare) * line.error
            margin = margin if enough and np.isfinite(margin) else np.nan
            low, high = np.clip([mean - margin, mean + margin], *bounds)
            forecast = {"mean": mean, "low": low, "high": high}
            course = np.clip(mean + _course(seen, part), *bounds)
            parts.append(part.assign(**forecast, total=course, weight=1.0))
        whole = pd.concat(parts)
        table = whole.groupby("value")[["people", "mean", "low", "high"]].mean()
        table["interval"] = pd.Series(WITH_ERROR, table.index).where(table.low.notna())
        yield name, Forecasted(table, whole), list(dict.fromkeys(terms))


def _course(seen: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """How far from their condition's mean the people seen were in each row's round and match."""
    left = seen.people - seen.groupby(CONDITION_VALUE).people.transform("mean")
    course = pd.Series(0.0, rows.index)
    for clock in CLOCKS:
        effects = left.groupby(seen[clock]).mean()
        left = left - seen[clock].map(effects)
        course += np.interp(rows[clock], effects.index, effects)
    return course - course.groupby([rows[column] for column in CONDITION_VALUE]).transform("mean")
