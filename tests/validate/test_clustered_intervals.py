"""Do intervals cover in simulated pairs whose two members share their level of cooperation?"""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.inference import fit

pytestmark = [
    pytest.mark.validate,
    pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning"),
]

EXPERIMENTS, PAIRS, ROUNDS = 100, 30, 20
ML = {"method": "ml", "starts": 1, "cores": 1, "progress": False}


def pairs(rng):
    """The population cooperates in half of its moves."""
    person, turn = np.divmod(np.arange(2 * PAIRS * ROUNDS), ROUNDS)
    action = rng.random(len(person)) < rng.uniform(0, 1, PAIRS)[person // 2]
    columns = {"participant": person, "partner": person ^ 1, "round": turn + 1}
    return pd.DataFrame(columns | {"action": action * 1})


def test_clustered_intervals_cover_where_plain_ones_do_not():
    covered = []
    for seed in range(EXPERIMENTS):
        log, row = pairs(np.random.default_rng(seed)), {}
        for cluster in ("participant", None):
            found = fit(log, "coin:lapse=0", cluster=cluster, bootstrap=100, seed=seed, **ML)
            chance = found.population.iloc[0]
            row[cluster or "pairs"] = chance["low"] <= 0.5 <= chance["high"]
        covered.append(row)
    shares, error = pd.DataFrame(covered).mean(), np.sqrt(0.9 * 0.1 / EXPERIMENTS)
    print(f"\nOf {EXPERIMENTS} 90% intervals, covering: {shares.to_dict()} ± {error:.3f}")
    assert shares["pairs"] == pytest.approx(0.9, abs=2 * error)
    assert shares["participant"] < 0.9 - 2 * error
