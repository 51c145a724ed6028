"""How alike two players' brain signals are in each condition, after Shaw et al. 2018."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ...agents.assignment import Floats
from ...runtime.errors import InputError, check_interval, check_known
from ..posterior.population import tails

# Fisher's z has a variance of 1/(n − 3).
FEWEST_VOLUMES = 4
FEWEST_DYADS = 3


@dataclass(frozen=True)
class DyadCorrelation:
    """`r` is dyads × conditions × regions. It is NaN where either player's signal is flat."""

    r: Floats
    conditions: tuple[Any, ...]
    # The nilearn masker that turned images into regions, if there were images.
    masker: Any = None

    @property
    def z(self) -> Floats:
        """Fisher's transformation of `r`."""
        return np.arctanh(np.clip(self.r, -1 + 1e-15, 1 - 1e-15))

    def table(self) -> pd.DataFrame:
        """`dyad` and `region` (both from 0), `condition`, `r` and `z`."""
        dyads, _, regions = self.r.shape
        index = pd.MultiIndex.from_product(
            [range(dyads), self.conditions, range(regions)], names=["dyad", "condition", "region"]
        )
        return pd.DataFrame({"r": self.r.ravel(), "z": self.z.ravel()}, index).reset_index()

    def contrast(
        self,
        condition: Any,
        baseline: Any,
        *,
        interval: float = 0.9,
        permutations: int = 5000,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """For each region, the two-sided paired t test of z in one condition against another.

        Parameters
        ----------
        condition, baseline
            Two of `conditions`.
        interval : float
            The share that the interval from `low` to `high` holds.
        permutations, seed : int
            How many random changes of the dyads' signs are tried, if there are more than that.

        Returns
        -------
        DataFrame
            `difference`, `low`, `high`, `t` and `p`. `p_fwe` holds the family-wise error over all
            regions, by the largest absolute t when the dyads' differences change sign.

        Examples
        --------
        >>> found.contrast("PR", "PP", interval=0.95)
        """
        check_interval(interval)
        if condition == baseline or baseline is None:
            raise InputError(f"A contrast needs two conditions. Give one besides '{condition}'.")
        differences = self._scores(condition, baseline)
        test = stats.ttest_1samp(differences, 0.0)
        low, high = test.confidence_interval(interval)
        columns = {
            "difference": differences.mean(axis=0),
            "low": low,
            "high": high,
            "t": test.statistic,
            "p": test.pvalue,
            "p_fwe": _family_wise(differences, permutations, np.random.default_rng(seed)),
        }
        return pd.DataFrame(columns).rename_axis("region").reset_index()

    def correlate(
        self, values: Any, condition: Any, baseline: Any = None, *, interval: float | None = None
    ) -> pd.DataFrame:
        """For each region, Spearman's ρ between a value for each dyad, such as α, and z.

        Parameters
        ----------
        values : array
            One for each dyad, or posterior draws × dyads.
        condition, baseline
            z is that of `condition`, minus that of `baseline` if there is one.
        interval : float, default 0.9
            For draws, the share that the interval from `low` to `high` holds.

        Returns
        -------
        DataFrame
            `rho` and an uncorrected `p`. Draws give the mean of their ρ, with `low` and `high`:
            the doubt about these dyads' values alone.

        Examples
        --------
        >>> found.correlate(fit.draws("cox-proposer", "alpha"), "PR", "PP")
        """
        scores, values = self._scores(condition, baseline), np.asarray(values, dtype=float)
        dyads = len(scores)
        if values.ndim not in (1, 2) or values.shape[-1] != dyads or np.isnan(values).any():
            raise InputError(
                f"Give a number for each of the {dyads} dyads, or draws × {dyads}, with none "
                f"missing. These have the shape {values.shape}."
            )
        rho = _unit(stats.rankdata(np.atleast_2d(values).T, axis=0)).T @ _unit(
            stats.rankdata(scores, axis=0)
        )
        columns = {"rho": rho.mean(axis=0)}
        if values.ndim == 2:
            check_interval(interval := 0.9 if interval is None else interval)
            columns["low"], columns["high"] = np.quantile(rho, tails(interval), axis=0)
        elif interval is not None:
            raise InputError("interval has no effect unless the values are draws. Leave it out.")
        else:
            null = stats.beta(dyads / 2 - 1, dyads / 2 - 1, loc=-1, scale=2)
            columns["p"] = 2 * null.sf(np.abs(rho[0]))
        return pd.DataFrame(columns).rename_axis("region").reset_index()

    def image(self, values: Any) -> Any:
        """One value per region, such as a contrast's `t`, as a NIfTI image. NaN becomes 0."""
        if self.masker is None:
            raise InputError("These signals came as arrays, so there is no image to fill.")
        return self.masker.inverse_transform(np.nan_to_num(np.asarray(values, dtype=float)))

    def _scores(self, condition: Any, baseline: Any) -> Floats:
        if len(self.r) < FEWEST_DYADS:
            raise InputError(f"A test needs at least {FEWEST_DYADS} dyads, not {len(self.r)}.")
        z = dict(zip(self.conditions, self.z.swapaxes(0, 1), strict=True))
        check_known("condition", [condition] if baseline is None else [condition, baseline], z)
        return z[condition] - z.get(baseline, 0.0)


def intra_dyad_correlation(
    first: Sequence[Any],
    second: Sequence[Any],
    conditions: Sequence[Any],
    *,
    runs: Sequence[Any] | None = None,
    mask: Any = None,
) -> DyadCorrelation:
    """Correlate each dyad's two signals, region by region, over each condition's volumes.

    Parameters
    ----------
    first, second : list
        For each dyad, one player's array of volumes × regions, or a 4D NIfTI image or its path.
    conditions : list
        A label for each volume, or such a list for each dyad. None leaves a volume out.
    runs : list, optional
        Likewise. Each run's mean is removed, since a shift between runs would pass for a
        correlation.
    mask : image, path or nilearn masker, optional
        What images need, to give all players the same voxels or regions.

    Returns
    -------
    DyadCorrelation

    Examples
    --------
    >>> found = intra_dyad_correlation(proposers, responders, ["PR"] * 60 + ["PP"] * 60)
    >>> found.contrast("PR", "PP")
    """
    if isinstance(first, str | PathLike) or not len(first) or len(first) != len(second):
        raise InputError("Give two lists of signals of equal length, with one item per dyad.")
    labels = _per_dyad(conditions, len(first), "conditions")
    blocks = labels if runs is None else _per_dyad(runs, len(first), "runs")
    names = tuple(pd.concat(labels).dropna().unique())
    if not names:
        raise InputError("No volume has a condition. Label those that count.")
    masker = None if mask is None else _masker(mask)
    found: list[Floats] = []
    for dyad, (label, block) in enumerate(zip(labels, blocks, strict=True)):
        one, other = _signals(first[dyad], masker), _signals(second[dyad], masker)
        regions = found[0].shape[1] if found else one.shape[1]
        if not one.shape == other.shape == (len(label), regions) or len(block) != len(label):
            raise InputError(
                f"Dyad {dyad} has signals of shapes {one.shape} and {other.shape}. Both must be "
                f"{len(label)} labelled volumes × {regions} regions, with a run for each volume."
            )
        correlations = []
        for name in names:
            kept = (label == name).to_numpy()
            if kept.sum() < FEWEST_VOLUMES:
                raise InputError(
                    f"Dyad {dyad} has {kept.sum()} volumes in the condition '{name}', and a "
                    f"correlation needs {FEWEST_VOLUMES}. Leave the dyad or the condition out."
                )
            codes = pd.factorize(block[kept], use_na_sentinel=False)[0]
            correlations.append((_unit(one[kept], codes) * _unit(other[kept], codes)).sum(axis=0))
        found.append(np.array(correlations))
    return DyadCorrelation(np.array(found), names, masker)


def label_volumes(
    events: pd.DataFrame, volumes: int, repetition_time: float, *, delay: float = 0.0
) -> list[Any]:
    """Label each volume of a scan with the event that was under way.

    Parameters
    ----------
    events : DataFrame
        With `onset`, `duration` and `trial_type`. Events of different types may not overlap.
    volumes : int
        How many the scan has.
    repetition_time : float
        Seconds from one volume to the next.
    delay : float
        The haemodynamic lag, in seconds.

    Returns
    -------
    list
        Each volume's `trial_type`, or None.

    Examples
    --------
    >>> conditions = label_volumes(events, volumes=720, repetition_time=2, delay=5)
    """
    check_known("column", {"onset", "duration", "trial_type"}, events.columns, "of the events")
    if not repetition_time > 0:
        raise InputError(f"The repetition time is {repetition_time}. Give it in seconds, above 0.")
    # Rounded, so that a volume which starts with an event falls inside it.
    times = np.round(np.arange(volumes) * repetition_time - delay, 6)
    labels = np.full(volumes, None)
    for onset, duration, name in events[["onset", "duration", "trial_type"]].to_numpy():
        during = (round(onset, 6) <= times) & (times < round(onset + duration, 6))
        if other := min(set(labels[during]) - {None, name}, default=None):
            raise InputError(
                f"The events '{name}' and '{other}' overlap at {onset:g} s. Keep only the rows "
                "that name conditions."
            )
        labels[during] = name
    return labels.tolist()


def _per_dyad(labels: Sequence[Any], dyads: int, what: str) -> list[pd.Series]:
    items = list(labels)
    if not items or not np.ndim(items[0]):
        return [pd.Series(items, dtype=object)] * dyads
    if len(items) != dyads:
        raise InputError(
            f"There are {len(items)} lists of {what} for {dyads} dyads. Give one each."
        )
    return [pd.Series(list(item), dtype=object) for item in items]


def _masker(mask: Any) -> Any:
    try:
        from nilearn.maskers import NiftiMasker
    except ImportError:
        raise InputError(
            "Images need nilearn. In the checkout, run: pip install '.[imaging]'"
        ) from None
    return (mask if hasattr(mask, "transform") else NiftiMasker(mask, standardize=None)).fit()


def _signals(source: Any, masker: Any) -> Floats:
    if masker is not None:
        source = masker.transform(source)
    elif isinstance(source, str | PathLike) or hasattr(source, "affine"):
        raise InputError("Images need mask=, so that all players have the same voxels or regions.")
    signals = np.asarray(source, dtype=float)
    if signals.ndim not in (1, 2):
        raise InputError(
            f"A player's signal has the shape {signals.shape}. Give volumes × regions for each "
            "dyad, in a list even if there is one dyad."
        )
    return signals.reshape(len(signals), -1)


def _unit(columns: Floats, blocks: Any = None) -> Floats:
    """Columns with no mean within any block, and of length 1. Flat ones become NaN."""
    blocks = np.zeros(len(columns)) if blocks is None else blocks
    centred = columns.astype(float)
    for block in np.unique(blocks):
        centred[blocks == block] -= centred[blocks == block].mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 1e-12 * np.linalg.norm(columns, axis=0), length, np.nan)


def _family_wise(differences: Floats, permutations: int, rng: np.random.Generator) -> Floats:
    """Changing signs leaves the sum of squares alone, so |t| rises with the scaled |sum|."""
    dyads = len(differences)
    with np.errstate(invalid="ignore"):
        scaled = differences / np.linalg.norm(differences, axis=0)
    observed, known = np.abs(scaled.sum(axis=0)), np.nan_to_num(scaled)
    signs: Iterable[Any] = product((1.0, -1.0), repeat=dyads)
    if 2**dyads > permutations:
        signs = [np.ones(dyads), *rng.choice((1.0, -1.0), (permutations, dyads))]
    largest = np.sort([np.abs(np.asarray(sign) @ known).max() for sign in signs])
    beyond = len(largest) - np.searchsorted(largest, observed - 1e-12)
    return np.where(np.isnan(observed), np.nan, beyond / len(largest))
