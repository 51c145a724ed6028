"""`lab-people` against the public studies: figures of docs/validation.md."""

import mesa_reciprocity as mr
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents.rules.registry import make_rule
from mesa_reciprocity.inference import Collection, evidence_for

pytestmark = pytest.mark.validate


def test_the_shipped_estimates_and_record_come_from_the_studies(data):
    studies, query = Collection("dilemma", data), "study == 'dalbo2011'"
    people = studies.people(without=query)
    found, shipped = (
        each.populations["cooperate"]
        for each in (people, make_rule("lab-people:without=dalbo2011"))
    )
    error = np.sqrt(np.diag(shipped.covariance))
    assert np.abs((found.mean - shipped.mean) / error).max() < 0.5
    again = studies.forecasts(people, only=query, seed=1).set_index("treatment")
    evidence = evidence_for("dilemma")
    recorded = evidence.treatments.query(query).set_index("treatment").loc[again.index]
    np.testing.assert_allclose(again.people, recorded.people, atol=1e-3)
    np.testing.assert_allclose(again["mean"], recorded["mean"], atol=0.03)
    (summary,) = evidence.summary().itertuples()
    assert summary.mae <= 0.08 < summary.regression_mae
    assert summary.held >= 0.85 and summary.width < 0.4


TOO_LOW = pytest.mark.xfail(reason="from these 14 people alone, the forecast is 0.11 too low")


@pytest.mark.parametrize(
    "fitted", ["treatment != 'strangers'", pytest.param("treatment == 'partners'", marks=TOO_LOW)]
)
def test_andreoni_and_millers_strangers_are_forecast_from_their_partners(data, fitted):
    log = pd.read_csv(data / "andreoni1993.csv")
    fit = mr.fit(log.query(fitted), game="dilemma:R=7,S=0,T=12,P=4", seed=1, progress=False)
    assert fit.diagnostics["converged"]
    assert fit.settings["borrowed"]["without"] == ["andreoni1993"]
    strangers = log.query("treatment == 'strangers'")
    found = mr.forecast(fit, log=strangers, by="treatment", replicates=1000, seed=1, workers=1)
    row = found.forecasts.set_index("fit").loc["reciprocator"]
    print(fitted, row[["people", "mean", "low", "high"]].to_dict())
    assert abs(row.people - row["mean"]) <= 0.08
    assert row.low < row.people < row.high
