import socket
import tomllib
from dataclasses import replace

import networkx as nx
import pytest
from click.testing import CliRunner
from mesa_reciprocity.agents import COOPERATE, OFFER, THRESHOLD, InputError
from mesa_reciprocity.cli import main
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit
from mesa_reciprocity.reports.explorer.model import (
    ExplorerModel,
    describe_player,
    network_figure,
    series_figure,
    try_out,
)
from mesa_reciprocity.reports.explorer.setups import NO_RULE, Choice, Players, Setup, opening_setup
from mesa_reciprocity.scenarios.scenario import load_scenario

SMALL = Setup(size=16)
RULE_FILE = """
from mesa_reciprocity.agents import COOPERATE, Real, Rule

class Coin(Rule):
    decision = COOPERATE
    chance = Real(0.5, low=0, high=1)

    def choose(self, state, situation):
        return self.chance
"""


def played(setup, rounds=1):
    model = ExplorerModel(lambda: setup)
    for _ in range(rounds):
        model.step()
    return model


@pytest.mark.parametrize("game", SMALL.menus.games)
def test_every_game_plays_and_is_drawn_with_its_usual_players(game):
    model = played(SMALL.with_game(Choice(game)).with_group(), 2)
    assert [panel.get_ylabel() for panel in series_figure(model).axes] == list(model.statistics)
    colouring = model.colourings[0]
    assert network_figure(model, colouring, 1).axes[1].get_ylabel() == f"{colouring} in round 2"
    assert describe_player(model, 1)["Last round"].payoff[0] == f"{model.agent(1).payoff:.4g}"


@pytest.mark.parametrize("structure", SMALL.menus.structures)
def test_every_network_plays(structure):
    assert len(played(replace(SMALL, structure=structure)).positions) == 16


def test_the_figures_and_tables_show_what_was_played():
    groups = (
        Players((Choice("cure", "tolerance=2"),)),
        Players((Choice("alld"),), 0.5, "alternate"),
    )
    model = played(replace(SMALL, structure="pairs", noise=0, groups=groups), 5)
    alld, cure, everyone = series_figure(model).axes[0].lines
    assert cure.get_ydata().tolist() == [1, 1, 1, 0, 0]
    assert alld.get_ydata().tolist() == [0] * 5
    assert everyone.get_ydata().tolist() == [0.5, 0.5, 0.5, 0, 0]
    player = next(agent.label for agent in model.agents if agent.group == "cure")
    tables = describe_player(model, player)
    assert tables["Rules and parameters"].tolerance[0] == "2"
    assert tables["State"].gap.tolist() == ["3"]


@pytest.mark.filterwarnings("ignore:.*players of the same role")
def test_a_rule_for_any_decision_keeps_to_the_one_it_was_chosen_for():
    setup = SMALL.with_game(Choice("dual-ultimatum")).with_group().with_players(1, share=0.5)
    setup = setup.with_rule(0, OFFER, Choice("ewa")).with_rule(0, THRESHOLD, Choice(NO_RULE))
    assert "players of the same role" in try_out(setup)[0]
    setup = replace(setup, structure="well-mixed")
    held = {tuple(agent.rules) for agent in played(setup).agents if agent.group == "ewa"}
    assert held == {("offer",)}


def test_a_saved_set_up_holds_what_was_chosen():
    setup = replace(SMALL.with_game(Choice("donation", "b=4")), structure="ring", noise=0.1, seed=7)
    saved = tomllib.loads(setup.with_players(2, place="hubs").scenario(30).to_toml())
    assert saved["game"] == {"name": "donation", "b": 4, "noise": 0.1}
    assert saved["structure"] == {"name": "ring", "size": 16, "degree": 4}
    assert saved["players"]["alld"] == {"rules": [{"name": "alld"}], "share": 0.1, "place": "hubs"}
    assert (saved["seed"], saved["rounds"]) == (7, 30)


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (replace(SMALL, degree=3), "A lattice has degree 4 or 8"),
        (SMALL.with_players(1, share=1.0), "add up to"),
        (SMALL.with_players(0, rules=(Choice("cure", "tolerence=2"),)), "tolerance"),
        (SMALL.with_players(0, rules=(Choice("cure", "name=alld"),)), "from the menu"),
        (SMALL.with_players(0, rules=(Choice("cure", "a=mine.py:Mine"),)), "cannot name a file"),
        (SMALL.with_game(Choice("dilemma", "noise=0.3")), "slider"),
        (SMALL.with_game(Choice("dilemma", "R")), "Cannot read 'R'"),
        (replace(SMALL, size=3600), "smaller network"),
    ],
)
def test_a_bad_set_up_is_explained(setup, message):
    with pytest.raises(InputError, match=message):
        try_out(setup)


def test_it_opens_with_the_users_own_rule_and_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(RULE_FILE)
    nx.write_graphml(nx.star_graph("abcd"), tmp_path / "office.graphml")
    setup = opening_setup(
        game="donation:noise=0,b=5",
        rules=["mine.py:Coin:chance=1", "allc"],
        network=tmp_path / "office.graphml",
    )
    model = played(setup)
    assert sorted(agent.rule for agent in model.agents) == ["allc", "allc", "coin", "coin"]
    assert model.statistics == pytest.approx({"cooperation": 1, "payoff": 4})

    # The browser saves it elsewhere, so its paths must not be relative.
    (tmp_path / "downloads").mkdir()
    (saved := tmp_path / "downloads" / "scenario.toml").write_text(setup.scenario(3).to_toml())
    design = load_scenario(saved, allow_code=True).conditions()[0].design
    assert sorted(design.structure.labels) == list("abcd")


def test_it_opens_with_a_saved_fit_in_the_fits_game(tmp_path):
    game = "donation:b=4,noise=0.1"
    log = run(Design(game, "pairs:size=10", "tft:lapse=0.3", rounds=30), seed=1).log
    fitted = fit(log, "tft", game=game, method="ml", starts=2, bootstrap=0, seed=1, progress=False)
    fitted.save(tmp_path / "pilot")
    setup = replace(opening_setup(fits=[tmp_path / "pilot"], rules=["alld"]), size=16)
    assert (setup.game, setup.noise) == (Choice("donation", "b=4"), 0.1)
    for name in ("pilot (new people)", "pilot (participants)"):
        model = played(setup.with_rule(0, COOPERATE, Choice(name)))
        people = [agent.label for agent in model.agents if agent.group == name]
        shown = describe_player(model, people[0])["Rules and parameters"]
        assert len(people) == 8 and shown.lapse[0] == f"{fitted.population['mean'][0]:.4g}"


def test_a_rule_chooses_its_game():
    setup = opening_setup(rules=["norm-learning"])
    assert setup.game.name == "ultimatum"
    assert setup.group_names == ["cox-proposer + norm-learning"]


def test_the_command_refuses_bad_input_before_serving():
    done = CliRunner().invoke(main, ["explore", "--game", "dilemma", "--rule", "cox-responder"])
    assert done.exit_code == 2 and "makes none of the decisions of dilemma" in done.output
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = CliRunner().invoke(main, ["explore", "--port", str(taken.getsockname()[1])])
    assert done.exit_code == 2 and "Give another with --port" in done.output
