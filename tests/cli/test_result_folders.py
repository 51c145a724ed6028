"""No command loses a file of the user's, or its own work."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.cli import main
from mesa_reciprocity.reports import save, saving
from mesa_reciprocity.reports.page import Page
from mesa_reciprocity.scenarios import simulate

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
SCENARIO = 'rounds = 2\nreplicates = 20\nstructure = "pairs"\nplayers.rules = "tft"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(saving, "page_of", lambda result: Page("", ""))
    shutil.copytree(STORED / "fit", "fit")
    Path("s.toml").write_text(SCENARIO)
    Path("data").mkdir()
    for name in ("log.csv", "scores.csv"):
        shutil.copy(STORED / "log.csv", f"data/{name}")


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def everything():
    return {it: it.is_file() and it.read_bytes() for it in Path().rglob("*")}


@pytest.mark.parametrize("flag", ["", "--overwrite"])
@pytest.mark.parametrize(
    "line",
    [
        "check fit --out fit",
        "simulate s.toml --out fit",
        "payoffs tft alld --out fit",
        "fit fit/log.parquet --rule tft --out fit",
        "fit data/log.csv --participants fit/participants.csv --rule tft --out fit",
        "simulate s.toml --log --out data",
        "score data/scores.csv --rule tft --out data",
        "demo --out data",
    ],
)
def test_a_refusal_comes_before_the_work_and_does_not_suggest_overwriting(line, flag):
    before = everything()
    ended = run(f"{line} {flag}")
    assert ended.exit_code == 2 and ended.output.startswith("Error")
    assert "another --out" in ended.output and "--overwrite" not in ended.output
    assert everything() == before


def test_saving_in_python_spares_a_fit_and_a_log():
    before, result = everything(), simulate("s.toml", log=True)
    for out in ("fit", "data"):
        with pytest.raises(InputError, match="another --out"):
            result.save(out, overwrite=True)
        with pytest.raises(InputError, match="another --out"):
            save(result, out, overwrite=True)
    assert everything() == before


def test_a_result_can_stand_beside_the_users_files_and_be_replaced():
    for _ in range(2):
        assert run("simulate s.toml --out data --overwrite").exit_code == 0
    assert Path("data/log.csv").read_bytes() == (STORED / "log.csv").read_bytes()


def test_work_is_kept_when_its_place_is_taken_meanwhile(monkeypatch):
    def taking(result):
        Path("out/report.html").mkdir(parents=True)
        return Page("", "")

    monkeypatch.setattr(saving, "page_of", taking)
    ended = run("simulate s.toml --out out")
    assert ended.exit_code == 2 and "is kept in" in ended.output
    assert Path("out-2/summary.csv").exists() and not Path("out/summary.csv").exists()


def test_a_terminated_save_leaves_nothing(monkeypatch):
    monkeypatch.setattr(saving, "page_of", lambda result: os.kill(os.getpid(), signal.SIGTERM))
    before = everything()
    assert run("payoffs tft alld --out results/out").exit_code == 128 + signal.SIGTERM
    assert everything() == before


def test_a_file_in_place_of_the_parts_is_named():
    Path("out.parts").touch()
    ended = run("simulate s.toml --out out")
    assert ended.exit_code == 2 and "out.parts (it is a file)" in ended.output
