"""Where matches end at random, a mean counts every round alike."""

import numpy as np
import pytest
from mesa_reciprocity.scenarios import simulate


def test_means_and_their_errors_are_those_of_all_rounds_together():
    scenario = {
        "game": "dilemma",
        "structure": "pairs:size=2",
        "rounds": 1,
        "players": {"d": {"rules": "alld", "share": 0.5}, "t": {"rules": "tft"}},
        "vary": {"continuation": [0.25, 0.75]},
    }
    found = simulate(scenario, replicates=4000, seed=0, workers=1, progress=False)
    wanted = "players == 't' and statistic == 'cooperation'"
    # Tit for tat cooperates once in a match of 1 / (1 − continuation) rounds on average.
    rows, continuation = found.summary.query(wanted), np.array([0.25, 0.75])
    error = (1 - continuation) * np.sqrt(continuation / 4000)
    assert (abs(rows["mean"] - (1 - continuation)) < 3 * error).all()
    assert rows["se"].tolist() == pytest.approx(error, rel=0.1)
    # One experiment can still be a single round.
    assert rows["high"].tolist() == [1, 1]
    assert found.contrasts.query(wanted)["mean"].item() == pytest.approx(
        rows["mean"].diff().iloc[1]
    )
