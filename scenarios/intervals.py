"""Means and intervals over replicates, of which several share each posterior draw."""

from collections.abc import Iterator, Sequence
from math import erfc
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..agents.assignment import Floats, Indices
from .conditions import Condition

INTERVAL = 0.9


def tails_of(interval: float) -> tuple[float, float]:
    return round(0.5 - interval / 2, 12), round(0.5 + interval / 2, 12)


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    expected_low: float
    expected_high: float
    se: float
    # The Monte Carlo error of either end of the expected interval.
    expected_se: float
    replicates: int


class Measured(NamedTuple):
    """A condition's results, each as replicates × (players, statistic)."""

    values: pd.DataFrame
    # Their plain mean, and its error, are those of the values weighted by the rounds played.
    # Where matches end at random, a mean of `values` would count the short ones too much.
    weighted: pd.DataFrame

    @classmethod
    def of(cls, values: pd.DataFrame, weights: pd.DataFrame) -> "Measured":
        weights = weights / weights.where(values.notna()).mean()
        mean = (values * weights).mean()
        return cls(values, values + (weights - 1) * (values - mean))


def replicates_per_draw(replicates: int) -> int:
    """Enough to tell an experiment's chance from the fit's uncertainty, and many draws too."""
    return 4 if replicates >= 100 else 2


def estimate(values: Floats, per_draw: int, interval: float = INTERVAL) -> Estimate:
    """Summarise replicates, each `per_draw` in a row with one posterior draw. NaN is left out.

    A draw's mean holds chance as well as its expected value. A one-way analysis of variance finds
    the variance of the expected values alone, and the means are shrunk until they have it.
    """
    known = np.isfinite(values)
    draw = np.unique(np.flatnonzero(known) // per_draw, return_inverse=True)[1]
    values, sizes = values[known], np.bincount(draw)
    count, draws = len(values), len(sizes)
    tails = tails_of(interval)
    mean, (low, high) = values.mean(), np.quantile(values, tails)
    if count == 1:
        low = high = np.nan
    gaps = np.bincount(draw, values - mean) / sizes
    se = np.sqrt(((sizes * gaps) ** 2).sum() * draws / (draws - 1)) / count if draws > 1 else np.nan
    if per_draw == 1:
        return Estimate(mean, low, high, mean, mean, se, se, count)
    if draws < 2 or count == draws:
        return Estimate(mean, low, high, np.nan, np.nan, se, np.nan, count)

    within = ((values - mean - gaps[draw]) ** 2).sum() / (count - draws)
    between = (sizes * gaps**2).sum() / (draws - 1)
    size = (count - (sizes**2).sum() / count) / (draws - 1)
    alike = max(between - within, 0) / (between + (size - 1) * within) if between else 0
    low, high = _next_value(values, count / (1 + (size - 1) * alike), tails)
    doubt = np.sqrt(2 * max(between, within) ** 2 / (draws - 1) + 2 * within**2 / (count - draws))
    variance, doubt = _mean_above_zero(between - within, doubt) / size, doubt / size
    shrinkage = min(np.sqrt(variance / gaps.var(ddof=1)), 1) if gaps.var() else 0
    ends = mean + shrinkage * np.quantile(gaps, tails, method="median_unbiased")
    ends = _nested(ends, mean, low, high)

    # The root bends near 0, so take the largest slope within two errors of the variance.
    steps = np.array([-2, -1, 1])
    slopes = (np.sqrt(np.maximum(variance + steps * doubt, 0)) - np.sqrt(variance)) / steps
    # What a sample's quantile adds, in σ²/n, to the variance of its mean less z σ.
    z = NormalDist().inv_cdf(tails[1])
    added = tails[0] * tails[1] / NormalDist().pdf(z) ** 2 - 1 - z**2 / 2
    error = np.sqrt(se**2 + (z * slopes.max()) ** 2 + added * variance / draws)
    return Estimate(mean, low, high, ends[0], ends[1], se, error, count)


def _next_value(values: Floats, independent: float, tails: tuple[float, float]) -> Floats:
    """Where one more value falls, if these are worth so many independent ones.

    It lies below the kth of n with the chance k / (n + 1), so plain percentiles hold too little.
    """
    levels = ((independent + 1) * np.array(tails) - 0.5) / independent
    return np.quantile(values, levels.clip(0, 1), method="hazen")


def _nested(ends: Any, mean: float, low: float, high: float) -> Floats:
    """An expected value varies less than an experiment does, so any excess is Monte Carlo error."""
    return np.clip(ends, np.minimum(low, mean), np.maximum(high, mean))


def _mean_above_zero(estimate: float, error: float) -> float:
    """A variance's mean, given a normal estimate of it. Cutting at 0 would claim certainty."""
    if not error:
        return 0.0
    z = max(estimate / error, -30)
    return error * (z + NormalDist().pdf(z) / (erfc(-z / 2**0.5) / 2))


def summarise(
    conditions: Sequence[Condition],
    measured: Sequence[Measured],
    per_draw: int,
    interval: float,
) -> pd.DataFrame:
    rows = [
        {**condition.values, **row}
        for condition, table in zip(conditions, measured, strict=True)
        for row in _estimates(table, per_draw, interval)
    ]
    return pd.DataFrame(rows)


def pairs_of(conditions: Sequence[Condition]) -> Iterator[tuple[int, int, str]]:
    """Each contrast: the numbers of a condition and of its baseline, and the key that differs."""
    numbers = {tuple(each.values.values()): number for number, each in enumerate(conditions)}
    for place, (key, baseline) in enumerate(conditions[0].values.items()):
        for values, number in numbers.items():
            if values[place] != baseline:
                yield number, numbers[(*values[:place], baseline, *values[place + 1 :])], key


def contrast(
    conditions: Sequence[Condition],
    measured: Sequence[Measured],
    per_draw: int,
    interval: float,
) -> pd.DataFrame:
    """Each value against its key's first, with the other keys held equal.

    A replicate has the same people and luck in both conditions, which makes the mean precise. No
    real experiment has, so `low` and `high` set it against another replicate of its draw.
    """
    others = _next_in_draw(len(measured[0].values), per_draw)
    rows = []
    for number, baseline, key in pairs_of(conditions):
        table = measured[number]
        base = Measured(
            *(each.reindex(columns=table.values.columns) for each in measured[baseline])
        )
        apart = table.values - base.values.reindex(others).to_numpy()
        names = {**conditions[number].values, "key": key, "baseline": conditions[0].values[key]}
        change = Measured(apart, table.weighted - base.weighted)
        rows += [names | row for row in _estimates(change, per_draw, interval)]
    columns = [*conditions[0].values, "key", "baseline", "players", "statistic", *Estimate._fields]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(baseline=pd.Series([row["baseline"] for row in rows], dtype=object))


def _next_in_draw(replicates: int, per_draw: int) -> Indices:
    """For each replicate, another with the same posterior draw, or −1 if there is none."""
    numbers, size = np.arange(replicates), per_draw if per_draw > 1 else replicates
    first = numbers - numbers % size
    others = first + (numbers + 1 - first) % np.minimum(size, replicates - first)
    return np.where(others == numbers, -1, others)


def _estimates(table: Measured, per_draw: int, interval: float) -> Iterator[dict[str, Any]]:
    columns = zip(table.values.columns, *(each.to_numpy().T for each in table), strict=True)
    for (players, statistic), values, weighted in columns:
        if np.isfinite(weighted).any():
            found = estimate(weighted, per_draw, interval)._replace(low=np.nan, high=np.nan)
            if np.isfinite(values).sum() > 1:
                _, low, high, *_ = estimate(values, per_draw, interval)
                ends = _nested([found.expected_low, found.expected_high], found.mean, low, high)
                found = found._replace(
                    low=low, high=high, expected_low=ends[0], expected_high=ends[1]
                )
            yield {"players": players, "statistic": statistic} | found._asdict()
