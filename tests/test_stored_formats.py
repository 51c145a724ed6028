"""What users stored with a release opens whole in every later one. Never regenerate these files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import Prior
from mesa_reciprocity.agents.rules import CoxResponder
from mesa_reciprocity.environments import read_log
from mesa_reciprocity.inference import import_log, load_fit
from mesa_reciprocity.reports import report_html
from mesa_reciprocity.scenarios import simulate

STORED = Path(__file__).parent / "fixtures" / "format-1"
SECOND = STORED.with_name("format-2")

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")


def assert_same_numbers(table, file):
    stored = pd.read_csv(file).select_dtypes("float").dropna(axis=1, how="all")
    stored = stored.drop(columns="level", errors="ignore")
    np.testing.assert_allclose(table[stored.columns].astype(float), stored, rtol=1e-6)


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_logs(name):
    log = read_log(STORED / name)
    assert len(log) == 240
    assert_same_numbers(log, STORED / "log.csv")


@pytest.mark.parametrize("name", ["fit", "fit-ml"])
def test_fits_give_the_tables_that_they_were_saved_with(name):
    fit = load_fit(STORED / name)
    for table in ("population", "participants", "trials"):
        assert_same_numbers(getattr(fit, table), STORED / name / f"{table}.csv")
    assert "To repeat it" in report_html(fit)


def test_a_fit_outlives_a_change_of_default_priors(monkeypatch):
    monkeypatch.setattr(CoxResponder.alpha, "fit_over", (0, 5))
    monkeypatch.setattr(CoxResponder.alpha, "prior", Prior(1.0, width=0.5))
    assert_same_numbers(load_fit(STORED / "fit").population, STORED / "fit" / "population.csv")
    old = load_fit(STORED / "fit-ml")
    assert old.refit(starts=1, bootstrap=0, progress=False).priors == old.priors


def test_scenario():
    contrasts = simulate(STORED / "scenario.toml", progress=False).contrasts
    assert set(contrasts.players) == {"all", "people", "bots"}
    assert set(contrasts["structure.name"]) == {"well-mixed"}


def test_import_options():
    log = import_log(STORED / "export.csv", options=STORED / "options.toml").log
    assert log[["participant", "offer", "action"]].to_numpy().tolist() == [
        ["007", 8, 1],
        ["007", 2, 0],
    ]


@pytest.mark.parametrize(
    ("name", "decisions"),
    [
        ("log.csv", {"contribute": 40, "punish": 120}),
        ("log.parquet", {"contribute": 40, "punish": 120}),
        ("links.csv", {"cooperate": 30, "link": 47}),
    ],
)
def test_logs_with_stages(name, decisions):
    log = read_log(SECOND / name)
    assert log["decision"].value_counts().to_dict() == decisions
    stored = pd.read_csv((SECOND / name).with_suffix(".csv")).select_dtypes("number")
    np.testing.assert_allclose(log[stored.columns].astype(float), stored)


@pytest.mark.parametrize("name", ["fit", "fit-ml", "fit-stages"])
def test_fits_of_format_2_give_the_tables_that_they_were_saved_with(name):
    fit = load_fit(SECOND / name)
    for table in ("population", "participants", "trials"):
        assert_same_numbers(getattr(fit, table), SECOND / name / f"{table}.csv")
    assert "To repeat it" in report_html(fit)


def test_a_track_record_widens_a_scenarios_interval():
    summary = simulate(SECOND / "scenario.toml", progress=False).summary
    row = summary.set_index("statistic").loc["cooperation"]
    # The stored error of six conditions, times its quantile of t.
    assert row.model_error == pytest.approx(1.943 * 0.6503, abs=1e-3)


def test_a_scenario_with_stages():
    summary = simulate(SECOND / "stages.toml", progress=False).summary
    assert summary.set_index("statistic").loc["punishment", "mean"] > 0


def test_import_options_for_pairs_and_timeouts():
    log = import_log(SECOND / "export.csv", options=SECOND / "options.toml").log
    assert log["participant"].tolist() == ["007"] * 3 + ["008"] * 3
    np.testing.assert_array_equal(log["action"].astype(float), [1, 0, np.nan, 0, 1, np.nan])
