"""The loop at full size: the demo, a fit of real responders on networks, and a recovery study."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mesa_reciprocity.inference import fit, import_log
from mesa_reciprocity.reports import report_html
from mesa_reciprocity.scenarios import recover, simulate

pytestmark = [
    pytest.mark.validate,
    pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning"),
]


def test_the_demo_finds_its_people_and_its_scenario_runs_again(tmp_path):
    command = Path(sys.executable).with_name("reciprocity")
    subprocess.run([command, "demo", "--out", "demo"], cwd=tmp_path, check=True)
    subprocess.run(
        [command, "simulate", "demo/scenario.toml", "--out", "again"], cwd=tmp_path, check=True
    )
    people = pd.read_csv(tmp_path / "demo/people.csv").query("parameter == 'reference'")
    assert people["true"].corr(people["mean"]) > 0.8
    first, again = (tmp_path / it / "contrasts.csv" for it in ("demo/whatif", "again"))
    assert first.read_text() == again.read_text()
    assert len(list(tmp_path.glob("demo/**/report.html"))) == 3


def ring_against_mixed(people):
    scenario = {
        "seed": 1,
        "rounds": 100,
        "last": 50,
        "game": "ultimatum",
        "structure": {"name": "ring", "size": 30, "degree": 2},
        "players": {"rules": [{"fit": people}, "cox-proposer"]},
        "vary": {"structure.name": ["ring", "well-mixed"]},
    }
    return simulate(scenario, workers=1)


def test_real_responders_on_a_ring_and_well_mixed(data):
    columns = {"participant": "sub", "round": "trial", "action": "choice", "offer": "unfairness"}
    options = {"yes": ["0"], "amounts": "proposer", "fraction": True}
    log = import_log(data / "heffner2022.csv", columns=columns, **options).log
    result = ring_against_mixed(fit(log, "cox-responder", seed=1, progress=False))
    print(result, result.contrasts.round(4).to_string(), sep="\n")
    found = result.contrasts.set_index("statistic").loc["acceptance"]
    assert found["low"] < found["expected_low"] <= found["expected_high"] < found["high"]
    assert "offers of 20 to 80%" in " ".join(result.notes)


def test_a_mixed_population_is_classified_person_by_person():
    players = {
        "a": {"rules": "tft:lapse=0.05", "count": 6},
        "b": {"rules": "cure:tolerance=3,lapse=0.05", "count": 8},
        "bots": {"rules": "memory-one:cc=0.5,cd=0.5,dc=0.5,dd=0.5"},
    }
    scenario = {
        "seed": 1,
        "replicates": 1,
        "game": "dilemma:noise=0.1",
        "structure": "ring:size=20,degree=2",
        "players": players,
        "recover": {"draws": 200, "tune": 200, "players": ["a", "b"]},
        "vary": {"rounds": [4, 80]},
    }
    result = recover(scenario, workers=1)
    print(result.confusion, result.parameters, sep="\n")
    long = result.confusion.query("rounds == 80").set_index(["generating", "chosen"])["count"]
    assert long.sum() == 14 and long["cure", "cure"] == 8 and long["tft", "tft"] >= 5
    shares = result.estimates.query("parameter == 'share' and rounds == 80")
    assert shares["true"].tolist() == pytest.approx([6 / 14, 8 / 14])
    widths = result.parameters.query("parameter == 'tolerance' and unit == 'participant'")["width"]
    assert widths.iloc[1] < widths.iloc[0]
    assert "Recovery in each design" in report_html(result)


def test_a_recovery_study_is_the_same_on_two_workers():
    scenario = {
        "seed": 1,
        "rounds": 20,
        "replicates": 2,
        "structure": "pairs:size=20",
        "players": {"rules": "tft:lapse=0.3"},
    }
    serial, spread = (recover(scenario, workers=workers) for workers in (1, 2))
    assert len(serial.estimates) == 2 and serial.estimates.equals(spread.estimates)
