"""Fitted in fixed pairs and run as strangers, a what-if's intervals hold the real strangers."""

import pandas as pd
import pytest
from mesa_reciprocity.inference import fit
from mesa_reciprocity.scenarios import simulate

pytestmark = pytest.mark.validate

GAME = "dilemma:R=7,S=0,T=12,P=4"


@pytest.mark.parametrize("rules", [["memory-one"], []], ids=["memory-one", "default"])
def test_andreoni_and_millers_strangers_from_their_partners(data, rules):
    log = pd.read_csv(data / "andreoni1993.csv")
    people = fit(log[log.treatment == "partners"], *rules, game=GAME, seed=1, progress=False)
    scenario = {
        "rounds": 10,
        "matches": 20,
        "rematch": True,
        "game": f"{GAME},moves=one",
        "structure": {"size": 16},
        "players": {"rules": people},
        "vary": {"structure.name": ["pairs", "well-mixed"]},
    }
    result = simulate(scenario, seed=1, workers=1, progress=False)
    rows = pd.concat([result.summary, result.contrasts]).query("statistic == 'cooperation'")
    partners, strangers = log.groupby("treatment").action.mean()[["partners", "strangers"]]
    rows = rows.assign(people=[partners, strangers, strangers - partners])
    print(rows[["structure.name", "people", "mean", "low", "high", "model_error"]].round(3))
    assert rows.people.between(rows.low, rows.high).all()
