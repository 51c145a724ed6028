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
PEOPLE = {"rules": {"fit": "fit"}}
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


def first(table, players="all"):
    return table.query("players == @players and statistic == 'cooperation'").iloc[0]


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
    chance = simulated(folder, vary={"game.R": [32, 38]}, players=PEOPLE)
    within = simulated(folder, vary={"game.R": [32, 38]}, players=PEOPLE, track_record="record")
    # Within the log's range, the record takes the place of the public studies.
    level, change = (first(table) for table in (within.summary, within.contrasts))
    assert level.model_error == pytest.approx(margin("cooperation"))
    assert change.model_error == pytest.approx(2**0.5 * margin("cooperation"))
    replicates = chance.replicates.query(
        "`game.R` == 32 and players == 'all' and statistic == 'cooperation'"
    )
    spread = replicates.value.mean() - replicates.value.quantile(0.05)
    assert level["mean"] - level.low == pytest.approx(
        np.hypot(spread, margin("cooperation")), abs=0.01
    )
    # Beyond it, they add to it.
    assert first(result.contrasts, "people").high > change.high + 0.01
    outside = result.distances.query("beyond != 0")
    assert outside[["game.R", "setting", "beyond"]].to_numpy().tolist() == [[46, "R", 6]]
    shown = page(result)
    assert "R = 46 is 6 above the tested 30 to 40" in shown.verdict
    assert "distances" in result.tables()
    pd.testing.assert_frame_equal(simulated(folder, track_record=tested).summary, result.summary)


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
