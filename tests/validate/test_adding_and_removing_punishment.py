"""One condition of Fraser and Nettle's study is fitted, and the other is forecast."""

import mesa_reciprocity as mr
import pandas as pd
import pytest
from mesa_reciprocity.inference.collecting.collection import Collection

pytestmark = pytest.mark.validate

GAME = {"name": "public-goods", "r": 1.6, "endowment": 20}


@pytest.fixture(scope="module")
def log(data):
    log = pd.read_csv(data / "fraser_nettle.csv", dtype={"group": "str"})
    return log.rename(columns={"contribution": "action"}).assign(decision="contribute")


def forecast_of_the_other(log, punishable, folder, *rule):
    """The fit, and the what-if's row for the other condition, with its people's mean."""
    seen, unseen = (log[log.punishable == value] for value in (punishable, 1 - punishable))
    game = GAME | {"punishment": 3 * punishable}
    result = mr.fit(seen.assign(match=1), *rule, game=game, seed=1, progress=False)
    assert result.diagnostics["converged"]
    result.save(folder, report=False)
    scenario = {
        "game": GAME | {"punishment": 3 - 3 * punishable},
        "structure": {"name": "groups", "size": unseen.participant.nunique()},
        "rounds": 10,
        "players": {"rules": [{"fit": str(folder)}, "lab-people"]},
    }
    summary = mr.simulate(scenario, seed=1, replicates=400, workers=1, progress=False).summary
    row = summary.query("players == 'all' and statistic == 'contribution'").iloc[0]
    row = row[["mean", "low", "high"]].astype(float)
    row["people"] = unseen.action.mean()
    print(f"\nfitted {seen.action.mean():.2f}, forecast {row.round(2).to_dict()}")
    assert abs(row["mean"] - row.people) <= 2 and row.low <= row.people <= row.high
    return result


@pytest.mark.parametrize("punishable", [0, 1])
def test_with_the_whole_study_out_of_the_prior(log, punishable, tmp_path):
    result = forecast_of_the_other(log, punishable, tmp_path / "fit")
    assert result.settings["borrowed"]["without"] == ["fraser_nettle"]


@pytest.fixture(scope="module")
def collection(data):
    return Collection("public-goods", data)


@pytest.mark.parametrize("half", [0, 1])
def test_with_the_tested_groups_out_of_the_prior(log, collection, half, tmp_path):
    groups = sorted(log.group.unique().tolist())[half::2]
    people = collection.people(f"study == 'fraser_nettle' and group in {groups}")
    for punishable in (0, 1):
        forecast_of_the_other(
            log[log.group.isin(groups)], punishable, tmp_path / f"{punishable}", people
        )
