import json
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity import scenarios
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.cli.app import main
from mesa_reciprocity.environments import fixation_probability
from mesa_reciprocity.scenarios import evolve

EXAMPLES = Path(scenarios.__file__).parent / "examples"
CONTEST = {
    "game": {"name": "dilemma", "noise": 0.05},
    "players": {"cure": {"rules": "cure", "share": 0.45}, "wsls": {"rules": "wsls"}},
    "evolution": {"process": "replicator", "generations": 500},
}


def command(*arguments):
    return CliRunner().invoke(main, [str(it) for it in arguments], catch_exceptions=False)


def test_varied_keys_reach_the_game_and_the_tables():
    # The thresholds are 0.488 and 0.436.
    final = evolve(CONTEST | {"vary": {"game.noise": [0.01, 0.05]}}).tables()["final"]
    assert final.query("rule == 'cure'").set_index("game.noise").share.round(6).to_dict() == {
        0.01: 0,
        0.05: 1,
    }


def test_continuation_reaches_the_payoffs():
    players = {"tft": {"rules": "tft"}, "alld": {"rules": "alld"}}
    evolution = {"process": "fixation", "size": 20, "selection": 0.5}
    result = evolve({"continuation": 0.9, "players": players, "evolution": evolution})
    expected = fixation_probability("tft", "alld", size=20, selection=0.5, continuation=0.9)
    assert result.payoff.loc["alld", "tft"] == pytest.approx(1.4)
    assert result.pairs.probability[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"evolution": None}, "names no process"),
        ({"evolution": {"process": "replicator", "generation": 5}}, "Did you mean 'generations'"),
        ({"evolution": {"process": "replicator", "grid": "fine"}}, "grid cannot be"),
        ({"evolution": {"process": "fixation", "size": 9}}, "one rule only"),
        ({"rounds": 20}, "Drop rounds"),
        ({"structure": "ring:size=10"}, "structure means nothing"),
        ({"vary": {"evolution.process": ["replicator", "fermi"]}}, "Run each alone"),
    ],
)
def test_bad_scenarios(change, message):
    with pytest.raises(InputError, match=message):
        evolve(CONTEST | change)


@pytest.mark.parametrize(
    ("example", "table", "more"),
    [
        ("simplex", "final", []),
        ("memory-one", "final", []),
        ("fixation", "fixation", []),
        ("lattice", "summary", ["--replicates", 3, "--workers", 1]),
        ("offers", "summary", ["--replicates", 2, "--workers", 1]),
    ],
)
def test_the_examples_run(example, table, more, tmp_path):
    done = command("evolve", EXAMPLES / f"evolve-{example}.toml", "--out", tmp_path / "out", *more)
    assert done.exit_code == 0, done.output
    assert len(pd.read_csv(tmp_path / "out" / f"{table}.csv")) > 2
    assert "<img" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_payoffs_prints_json():
    pair = json.loads(command("payoffs", "alld", "allc", "--noise", 0.1, "--json").stdout)
    assert pair["payoff"] == pytest.approx([4.41, 0.41])
    assert pair["cooperation"] == pytest.approx([0.1, 0.9])


def test_payoffs_says_when_it_simulates():
    printed = command("payoffs", "q-learning", "tft", "--games", 5, "--rounds", 20).stdout
    assert "Simulated, because" in printed
    assert "payoff_se" in printed


def test_payoffs_saves_a_round_robin(tmp_path):
    assert command("payoffs", "alld", "allc", "tft", "--out", tmp_path / "out").exit_code == 0
    payoff = pd.read_csv(tmp_path / "out" / "payoff.csv", index_col="rule")
    assert payoff.loc["alld"].tolist() == pytest.approx([1, 5, 1])


def test_payoffs_needs_two_rules():
    done = command("payoffs", "cure")
    assert done.exit_code == 2
    assert "name it twice" in done.output
