"""The power that `recover` reports, against the two-sample t test. The people are simulated."""

import numpy as np
import pytest
from mesa_reciprocity.scenarios import recover
from scipy import stats

pytestmark = [
    pytest.mark.validate,
    pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning"),
]

EXPERIMENTS, EACH, ROUNDS, BETWEEN_PEOPLE = 75, 15, 40, 0.1


def group(centre):
    chance = {"distribution": "normal", "loc": centre, "scale": BETWEEN_PEOPLE}
    return {"rules": [{"name": "coin", "chance": chance}], "count": EACH}


@pytest.mark.parametrize("effect", [0, 0.1])
def test_power_is_that_of_a_t_test_on_peoples_means(effect):
    scenario = {
        "seed": 1,
        "rounds": ROUNDS,
        "game": "dilemma",
        "structure": {"name": "pairs", "size": 2 * EACH},
        "players": {"a": group(0.5 - effect / 2), "b": group(0.5 + effect / 2)},
        "recover": {"rules": "coin:lapse=0", "formulas": "chance ~ players"},
    }
    found = recover(scenario, replicates=EXPERIMENTS, workers=1, progress=False)
    variance = BETWEEN_PEOPLE**2 + (0.25 - effect**2 / 4 - BETWEEN_PEOPLE**2) / ROUNDS
    freedom, shift = 2 * EACH - 2, effect / np.sqrt(2 * variance / EACH)
    critical = stats.t.ppf(0.95, freedom)
    right = stats.nct.sf(critical, freedom, shift) + stats.nct.cdf(-critical, freedom, shift)
    error = np.sqrt(right * (1 - right) / EXPERIMENTS)
    row = found.effects.iloc[0]
    print(f"\n{row.to_dict()}\nclosed form {right:.3f} ± {error:.3f}", flush=True)
    print(f"{found.fits['converged'].sum()} of {len(found.fits)} fits converged", flush=True)
    assert row["true"] == pytest.approx(effect, abs=1e-4)
    assert row["power"] <= right + 2 * error
    assert not effect or row["power"] >= right - 2 * error
