"""Users' rules and games, from a file or an entry point."""

import pytest
from mesa_reciprocity.agents import InputError, list_rules, make_rule
from mesa_reciprocity.environments import Design, run

PLUGIN = """
from mesa_reciprocity.agents import COOPERATE, Real, Rule
from mesa_reciprocity.environments import Game

class Whim(Rule):
    decision = COOPERATE
    chance = Real(0.0, low=0, high=1)

    def choose(self, state, situation):
        return self.chance

class Matching(Game):
    stages = (COOPERATE,)

    def payoff(self, decision, own, other, terms):
        return 7 * own * other
"""


def payoffs(game, rule):
    return set(run(Design(game, "pairs", rule, rounds=2), seed=0).log.payoff)


def test_from_a_file(tmp_path):
    (path := tmp_path / "mine.py").write_text(PLUGIN)
    assert payoffs(f"{path}:Matching", f"{path}:Whim:chance=1") == {7}
    assert make_rule(make_rule(f"{path}:Whim:chance=1").to_table()).chance == 1
    with pytest.raises(InputError, match="Did you mean 'Whim'"):
        make_rule(f"{path}:Whin")


def test_a_file_does_not_run_unless_allowed(tmp_path):
    (path := tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="--allow-code"):
        make_rule(f"{path}:Whim", allow_code=False)
    assert not (tmp_path / "ran").exists()


def test_from_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "my_plugin.py").write_text(PLUGIN)
    (metadata := tmp_path / "my_plugin-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: my-plugin\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[mesa_reciprocity.rules]\nwhimsy = my_plugin:Whim\n"
        "[mesa_reciprocity.games]\nmatching = my_plugin:Matching\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "whimsy" in list_rules()
    assert payoffs("matching", "whimsy:chance=1") == {7}
    assert make_rule("whimsy").to_table() == {"name": "whimsy"}
