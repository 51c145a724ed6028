"""A cue that affects each person, and has no effect on average."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.inference import fit
from scipy import stats
from scipy.special import expit

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]

EXPERIMENTS, PEOPLE, ROUNDS = 100, 20, 100


def alarms(formula, experiments):
    """How many of the 90% intervals of the cue's effect exclude 0."""
    rng, count = np.random.default_rng(1), 0
    log = pd.DataFrame(
        product(range(PEOPLE), range(1, ROUNDS + 1)), columns=["participant", "round"]
    )
    log["cue"] = np.where(log["round"] % 2, "face", "none")
    sizes = {"tune": 60, "draws": 25, "chains": 12, "cores": 1, "progress": False}
    for seed in range(experiments):
        level, slope = rng.normal(0, [0.5, 1.5], (PEOPLE, 2))[log["participant"]].T
        log["action"] = 1.0 * (
            rng.random(len(log)) < expit(level + slope * (log["round"] % 2 - 0.5))
        )
        row = fit(log, "coin:lapse=0", formulas=formula, seed=seed, **sizes).contrasts.iloc[0]
        count += not row["low"] < 0 < row["high"]
    print(f"\n{formula}: {count} of {experiments}")
    return count


@pytest.mark.timeout(1800)
def test_a_plain_formula_raises_false_alarms_one_time_in_ten():
    assert stats.binomtest(alarms("chance ~ cue", EXPERIMENTS), EXPERIMENTS, 0.1).pvalue > 0.01


def test_without_personal_slopes_they_are_common():
    assert alarms("chance ~ cue + (1 | participant)", 20) > 7
