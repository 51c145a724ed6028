"""How often a recovery study's experiments detect each effect, and how many people that takes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import binomtest

WANTED_POWER = 0.8
# A power of 80% then has a standard error of 6 points.
FEWEST_EXPERIMENTS = 40
CONTRAST = ["decision", "rule", "parameter", "level", "baseline"]
POWER = ["power", "power_se", "power_low", "power_high"]
MEASURES = ["participants", "true", "mean", "bias", "width", "coverage", *POWER, "experiments"]


def effects_table(found: pd.DataFrame, keys: Sequence[str], interval: float) -> pd.DataFrame:
    """From a row per experiment and contrast, a row per condition and contrast.

    Too few experiments give no power.
    """
    rows = []
    for names, own in found.groupby([*keys, *CONTRAST], sort=False):
        count, known = len(own), own[own["true"].notna()]
        detected = binomtest(int(((own["low"] > 0) | (own["high"] < 0)).sum()), count)
        rate = detected.statistic
        error = np.sqrt(rate * (1 - rate) / count)
        power = rate, error, *detected.proportion_ci(interval, method="wilson")
        size, true, mean = round(own["participants"].mean()), own["true"].mean(), own["mean"].mean()
        bias, width = (own["mean"] - own["true"]).mean(), (own["high"] - own["low"]).mean()
        coverage = known["true"].between(known["low"], known["high"]).mean()
        rows.append((*names, size, true, mean, bias, width, coverage, *power, count))
    table = pd.DataFrame(rows, columns=[*keys, *CONTRAST, *MEASURES])
    table.loc[table["experiments"] < FEWEST_EXPERIMENTS, POWER] = np.nan
    return table


def beside_size(keys: Sequence[str]) -> list[str]:
    """The varied keys that do not set the number of people."""
    return [key for key in keys if key.rpartition(".")[2] not in ("size", "count")]


def sizes_table(effects: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """For each effect that is not 0, the fewest simulated participants that gave enough power.

    Where none did, `reached` is false, and the row is that of the most.
    """
    rest, rows = beside_size(keys), []
    real = effects[(effects["true"] != 0) & effects["power"].notna()]
    real = real.sort_values("participants", kind="stable")
    for _, own in real.groupby([*rest, *CONTRAST], sort=False):
        enough = own[own["power"] >= WANTED_POWER]
        rows.append(enough.index[0] if len(enough) else own.index[-1])
    table = effects.loc[sorted(rows), [*rest, *CONTRAST, "true", "participants", *POWER]]
    return table.assign(reached=table["power"] >= WANTED_POWER).reset_index(drop=True)
