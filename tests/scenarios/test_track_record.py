"""A scenario that names a saved forecast."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit
from mesa_reciprocity.inference.forecasting.forecasting import forecast
from mesa_reciprocity.reports.pages.whatif import page
from mesa_reciprocity.scenarios import load_scenario, simulate

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

GAME = "dilemma:R={},S=12,T=50,P=25"
# The fit takes these for one chance, so that its forecasts miss.
CHANCES = {30: 0.35, 32: 0.6, 34: 0.4, 36: 0.65, 38: 0.45, 40: 0.55}
OPTIONS = {"game": GAME.format("@R"), "method": "ml", "starts": 1, "bootstrap": 10, "seed": 1}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    logs = [
        run(
            Design(GAME.format(R), "pairs:size=20", f"coin:chance={p}", rounds=10), seed=R
        ).log.assign(session=str(R), R=R)
        for R, p in CHANCES.items()
    ]
    folder = tmp_path_factory.mktemp("study")
    people = fit(pd.concat(logs), "coin:chance=fit,lapse=0", progress=False, **OPTIONS)
    people.save(folder / "fit", report=False)
    tested = forecast(people, leave_out="R", replicates=20, seed=1, workers=1)
    tested.save(folder / "record", report=False)
    return folder, people, tested


def simulated(folder, **keys):
    scenario = {
        "seed": 1,
        "rounds": 10,
        "replicates": 40,
        "game": GAME.format(32),
        "structure": "pairs:size=20",
        "players": {"people": {"rules": {"fit": "fit"}}, "bots": {"rules": "tft", "count": 2}},
        "vary": {"game.R": [32, 46]},
    }
    return simulate(load_scenario(scenario | keys, folder=folder), workers=1, progress=False)


def test_the_record_widens_the_interval_and_places_the_scenario(study):
    folder, people, tested = study
    result, margin = simulated(folder, track_record="record"), tested.track_record(people).margin
    assert 0.15 < margin("cooperation") < 0.35
    for table, low, errors in ((result.summary, "low", 1), (result.contrasts, "separate_low", 2)):
        wider = table.dropna(subset="forecast_low")
        assert set(wider["players"]) == {"all", "people"}
        assert set(wider["statistic"]) <= set(tested.track_record(people).statistics)
        row = wider.query("statistic == 'cooperation'").iloc[0]
        assert (row["mean"] - row["forecast_low"]) ** 2 == pytest.approx(
            (row["mean"] - row[low]) ** 2 + errors * margin("cooperation") ** 2
        )
    outside = result.distances.query("beyond != 0")
    assert outside[["game.R", "setting", "beyond"]].to_numpy().tolist() == [[46, "R", 6]]
    shown = page(result)
    assert "R = 46 is 6 above the tested 30 to 40" in shown.verdict
    assert "untested" not in shown.verdict and "distances" in result.tables()
    in_memory = simulated(folder, track_record=tested).summary
    np.testing.assert_allclose(in_memory["forecast_high"], result.summary["forecast_high"])


def test_without_a_record_the_forecast_is_called_untested(study):
    result = simulated(study[0])
    assert "This forecast is untested" in page(result).verdict
    assert "forecast_low" not in result.summary


def test_a_record_that_cannot_serve_is_refused(study):
    folder, people, _ = study
    other = {"rules": people.refit(where="round < 9", bootstrap=0)}
    for keys, message in (
        ({"track_record": "fit"}, "Name a folder that `forecast` wrote"),
        ({"track_record": 3}, "folder of a saved forecast"),
        ({"track_record": "record", "players": {"rules": "tft"}}, "no player here comes from"),
        ({"track_record": "record", "players": other}, "another model, or of another log"),
    ):
        with pytest.raises(InputError, match=message):
            simulated(folder, **keys)
