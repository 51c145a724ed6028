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
from ...runtime.errors import InputError, unknown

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
        self, condition: Any, baseline: Any, *, permutations: int = 5000, seed: int | None = 0
    ) -> pd.DataFrame:
        """Per region, the two-sided paired t test of z in `condition` against z in `baseline`.

        `low` and `high` bound the mean difference at 90%. `p_fwe` holds the family-wise error
        over all regions, by the largest absolute t when the dyads' differences change sign.
        """
        if condition == baseline or baseline is None:
            raise InputError(f"A contrast needs two conditions. Give one besides '{condition}'.")
        differences = self._scores(condition, baseline)
        test = stats.ttest_1samp(differences, 0.0)
        low, high = test.confidence_interval(0.9)
        columns = {
            "difference": differences.mean(axis=0),
            "low": low,
            "high": high,
            "t": test.statistic,
            "p": test.pvalue,
            "p_fwe": _family_wise(differences, permutations, np.random.default_rng(seed)),
        }
        return pd.DataFrame(columns).rename_axis("region").reset_index()

    def correlate(self, values: Any, condition: Any, baseline: Any = None) -> pd.DataFrame:
        """Per region, Spearman's ρ between a value per dyad, such as α, and z or its contrast.

        One value per dyad gives `rho` and an uncorrected `p`. Posterior draws × dyads give the
        mean of the draws' ρ, with `low` and `high`: the doubt about these dyads' values alone.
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
            columns["low"], columns["high"] = np.quantile(rho, [0.05, 0.95], axis=0)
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
        for name in (condition,) if baseline is None else (condition, baseline):
            if name not in z:
                raise unknown("condition", name, z)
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

    `first` and `second` hold one item per dyad: an array of volumes × regions, or a 4D NIfTI
    image or its path. Images need `mask`: a mask image, or a nilearn masker. `conditions` labels
    each volume (None leaves it out), once for all dyads or once for each; so does `runs`, whose
    means are removed, since a shift between runs would pass for a correlation.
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
    """Each volume's `trial_type`, or None: that of the event under way `delay` seconds earlier."""
    for name in {"onset", "duration", "trial_type"} - set(events.columns):
        raise unknown("column", name, events.columns, "of the events")
    if not repetition_time > 0:
        raise InputError(f"The repetition time is {repetition_time}. Give it in seconds, above 0.")
    # Rounded, so that a volume which starts with an event falls inside it.
    times = np.round(np.arange(volumes) * repetition_time - delay, 6)
    labels = np.full(volumes, None)
    for onset, duration, name in events[["onset", "duration", "trial_type"]].to_numpy():
        during = (round(onset, 6) <= times) & (times < round(onset + duration, 6))
        for other in set(labels[during]) - {None, name}:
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
