"""Agents running free and forecasting, against people: figures of docs/validation.md."""

import pandas as pd
import pytest
from mesa_reciprocity.inference import check, fit, import_log
from mesa_reciprocity.inference.forecasting.forecasting import forecast

pytestmark = [
    pytest.mark.validate,
    pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning"),
]


def test_irl_sg_forecasts_treatments_that_it_never_saw(data):
    game = "dilemma:R=@R,S=@S,T=@T,P=@P,continuation=@continuation"
    settings = {"method": "ml", "starts": 1, "bootstrap": 0, "seed": 1, "progress": False}
    fitted = fit(pd.read_csv(data / "dbf2018.csv"), "irl-sg", game=game, **settings)
    found = forecast(fitted, leave_out="design", by="treatment", folds=5, seed=1)
    print(found)
    best = found.errors.iloc[0]
    assert best.fit == "irl-sg" and best.mae <= 0.08 and best.coverage >= 0.8


def test_steady_cooperators_let_agents_run_free_as_the_people_of_li_et_al_did(data):
    columns = {"session": "treatment", "participant": "pair+player", "group": "pair"}
    columns["action"] = "implemented"
    log = import_log(data / "li2022.csv", columns=columns, yes=["1"]).log
    rules = ["memory-one:lapse=0", "memory-one:first=1,cc=1,lapse=0"]
    fitted = fit(log, rules, by="treatment", seed=1, progress=False)
    assert fitted.diagnostics["converged"]
    for players in ("fitted", "new"):
        free = check(fitted, players=players, seed=1).overall.query("mode == 'free running'")
        print(free.to_string())
        assert free.treatment.tolist() == ["error", "no_error"]
        assert free["mean"].tolist() == pytest.approx([0.627, 0.733], abs=0.05)
