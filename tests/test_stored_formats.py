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
