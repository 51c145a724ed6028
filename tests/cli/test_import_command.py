from pathlib import Path

import pytest
from click.testing import CliRunner
from mesa_reciprocity.cli import main

OPTIONS = "--column participant=who --column round=trial --column action=choice --yes 0"
TEXT = "Pilot\nwho,trial,choice\na,1,0\na,2,1\nb,1,0\nb,2,\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("raw.csv").write_text(TEXT)
    return lambda arguments: CliRunner().invoke(main, ["import", *arguments.split()])


def test_it_says_what_it_understood_and_can_repeat_it(run):
    done = run(f"raw.csv {OPTIONS} --out a.csv --save-options how.toml --left-out rows.csv")
    for line in (
        "yes is 0 and no is 1",
        "2 participants in 1 session. Rounds each: 2.",
        "3 decisions and 1 missed trial. Rate of yes: 0.667.",
        "1 above the header: raw.csv, row 1",
    ):
        assert line in done.output
    assert Path("rows.csv").read_text() == "file,row,reason\nraw.csv,1,above the header\n"
    assert run("raw.csv --options how.toml --out b.csv").exit_code == 0
    assert Path("b.csv").read_text() == Path("a.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("raw.csv --out a.csv", "--column participant=NAME"),
        ("raw.csv --column who", "NAME=SOURCE"),
        ("absent.csv", "no file absent.csv"),
        (f"raw.csv {OPTIONS} --out a.xlsx", "CSV or Parquet"),
        (f"raw.csv {OPTIONS} --out raw.csv --overwrite", "Write to another file"),
        (f"raw.csv {OPTIONS} --format otre", "'otree'"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(run, arguments, message):
    done = run(arguments)
    assert (done.exit_code, message in done.output) == (2, True), done.output
    assert [(it.name, it.read_text()) for it in Path().iterdir()] == [("raw.csv", TEXT)]


@pytest.mark.filterwarnings("always")
def test_a_warning_comes_last(run):
    rows = "".join(f"1,a,1,{at},{at * 5},{int(at < 5)}\n" for at in range(1, 12))
    Path("log.csv").write_text("session,participant,match,round,offer,action\n" + rows)
    done = run("log.csv")
    assert done.output.splitlines()[-1].startswith("Warning: Acceptance falls")


@pytest.mark.parametrize("condition", ["late", "late=1", "late==True", "rt>3", "rt=3.5.."])
def test_missed_trials_are_marked_by_a_flag_a_value_or_a_bound(run, condition):
    Path("raw.csv").write_text("participant,round,action,late,rt\na,1,1,0,1\na,2,0,1,4\n")
    for arguments in (f"--missed-where {condition} --save-options a.toml", "--options a.toml"):
        assert "1 decision and 1 missed trial" in run(f"raw.csv {arguments}").output


def test_other_commands_do_not_describe_a_file_that_is_a_log_already(run):
    Path("log.csv").write_text("participant,round,action\na,1,1\na,2,0\n")
    for arguments, described in (("log.csv --out a", False), (f"raw.csv {OPTIONS} --out b", True)):
        done = CliRunner().invoke(main, f"score {arguments} --rule coin:decision=cooperate")
        assert (done.exit_code, "Read 1 file" in done.output) == (0, described), done.output
