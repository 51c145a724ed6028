"""The errors of forecasts of left-out studies: in a treatment's level, and by kind of change."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..evidence.errors import margin_of, regression
from ..evidence.families.family import Family
from ..evidence.features import change_sizes
from .running import Runs

INTERVAL = 0.9
# Where no study makes a change, so many of the most alike treatments of two studies stand in.
NEAREST = 5
# Where a study changes many things at once, so many of its most alike pairs do.
MANY_PAIRS = 300


def level_record(family: Family, runs: Runs) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Each treatment's forecast, and each statistic's error. `runs.table` has each row's `fold`.

    An interval is widened by the errors of the other folds alone.
    """
    scale = _scale(family, runs.table)
    table = _compared(runs.table, runs.table.people, runs.agents, scale)
    features = [feature.name for feature in family.features]
    errors = {}
    for statistic, rows in table.groupby("statistic", sort=False):
        errors[statistic] = _error(rows) | {"typical": _root_mean_square(rows.miss)}
        for fold, own in rows.groupby("fold"):
            others = rows[rows.fold != fold]
            if len(others):
                line = regression(others[features], others.people / others.scale)
                table.loc[own.index, "regression"] = line(own[features]) * own.scale
            table.loc[own.index, ["low", "high"]] = _widened(own, others, others, floor=0.0)
    kept = ["study", "treatment", "statistic", "people", "mean", "low", "high", "regression"]
    return table.reindex(columns=[*kept, "scale", *features]), errors


def change_record(family: Family, runs: Runs) -> pd.DataFrame:
    """For each statistic and kind of change, in shares: what it did, and how that was forecast."""
    scale, found = _scale(family, runs.table), []
    people, agents = runs.table.people.to_numpy() / scale, runs.agents / scale[:, None]
    for statistic, rows in runs.table.groupby("statistic", sort=False):
        for kind, first, second, size, within in _pairs(family, rows):
            about = runs.table.loc[first, ["study", "fold"]].reset_index(drop=True)
            other = agents[second] if within else np.roll(agents[second], len(agents.T) // 3, 1)
            pairs = _compared(about, people[second] - people[first], other - agents[first], 1.0)
            for fold, own in pairs.groupby("fold"):
                others, known = pairs[pairs.fold != fold], rows[rows.fold != fold]
                pairs.loc[own.index, ["low", "high"]] = _widened(own, others, known)
            summary = {
                "pairs": len(pairs),
                "within": within,
                "size": _root_mean_square(size),
                "ignored": _root_mean_square(pairs.people),
                "ignored_mae": pairs.people.abs().mean(),
                "mae": pairs.miss.abs().mean(),
                "held": pairs.people.between(pairs.low, pairs.high).mean(),
                "width": (pairs.high - pairs.low).mean(),
            }
            # Without its one study, a kind has only wide priors, whose chance would hide the miss.
            summary["sd"] = _error(pairs)["sd"] if within else _root_mean_square(pairs.miss)
            found.append({"statistic": statistic, "kind": kind} | summary)
    return pd.DataFrame(found)


def _pairs(family: Family, rows: pd.DataFrame) -> Iterator[tuple[str, Any, Any, Any, bool]]:
    """By kind, the pairs of treatments of one pool that differ in that kind alone."""
    first, second = (rows.iloc[side] for side in np.triu_indices(len(rows), 1))
    sizes = change_sizes(family, first, second)
    together = (first[["study", "pool"]].to_numpy() == second[["study", "pool"]].to_numpy()).all(1)
    for kind, size in sizes.items():
        rest = sum(sizes.values()) - size
        chosen = np.flatnonzero(together & (size > 0) & (rest < 1e-9))
        if not len(chosen) and len(among := np.flatnonzero(together & (size > 0))) >= MANY_PAIRS:
            chosen = among[np.argsort(rest[among], kind="stable")[:MANY_PAIRS]]
        if not (within := bool(len(chosen))):
            differing = np.flatnonzero(size > 0)
            chosen = differing[np.argsort(rest[differing], kind="stable")[:NEAREST]]
        if len(chosen):
            yield kind, first.index[chosen], second.index[chosen], size[chosen], within


def _scale(family: Family, table: pd.DataFrame) -> Any:
    scale = np.ones(len(table))
    for statistic, feature in family.statistics.items():
        scale = np.where(table.statistic == statistic, table[feature], scale) if feature else scale
    return scale


def _compared(about: pd.DataFrame, people: Any, agents: Any, scale: Any) -> pd.DataFrame:
    """`miss` is in shares, as is `chance`, the variance that the forecast already holds."""
    mean = np.nanmean(agents, axis=1)
    low, high = np.nanquantile(agents, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=1)
    miss, chance = (people - mean) / scale, np.nanvar(agents, axis=1) / scale**2
    forecast = {"people": people, "mean": mean, "low": low, "high": high}
    return about.assign(**forecast, scale=scale, miss=miss, chance=chance)


def _error(rows: pd.DataFrame) -> dict[str, Any]:
    """The likeliest error beyond chance. A mean of variances would follow the vaguest forecast."""
    sds = np.linspace(0, rows.miss.abs().max(), 201)
    variances = rows.chance.to_numpy()[:, None] + sds**2 + 1e-12
    deviance = np.log(variances) + rows.miss.to_numpy()[:, None] ** 2 / variances
    return {"sd": float(sds[np.nansum(deviance, axis=0).argmin()]), "folds": rows.fold.nunique()}


def _widened(
    own: pd.DataFrame, others: pd.DataFrame, known: pd.DataFrame, floor: float = -np.inf
) -> Any:
    """By the errors of `others`, as `Evidence.margin` would with only the rows `known`."""
    if others.empty:
        return own[["low", "high"]]
    margin = margin_of(_error(others)["sd"], known.fold.nunique(), INTERVAL) * own.scale
    low = own["mean"] - np.hypot(own["mean"] - own.low, margin)
    high = own["mean"] + np.hypot(own.high - own["mean"], margin)
    return np.column_stack([np.maximum(low, np.minimum(floor, own.low)), high])


def _root_mean_square(values: Any) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
