import socket
import tomllib
import warnings
from dataclasses import replace

import networkx as nx
import pytest
from click.testing import CliRunner
from mesa_reciprocity.agents import ACCEPT, COOPERATE, OFFER, THRESHOLD, Rule, make_rule
from mesa_reciprocity.agents.decisions import DECISIONS
from mesa_reciprocity.cli import main
from mesa_reciprocity.environments import Design, ReciprocityModel, run
from mesa_reciprocity.environments.games import usual_game
from mesa_reciprocity.inference import fit
from mesa_reciprocity.reports.explorer.editing import Editing
from mesa_reciprocity.reports.explorer.figures import group_colours, network_figure, series_figure
from mesa_reciprocity.reports.explorer.inspecting import describe_player
from mesa_reciprocity.reports.explorer.meanings import state_meanings, summary
from mesa_reciprocity.reports.explorer.menus import NO_RULE, Choice
from mesa_reciprocity.reports.explorer.model import ExplorerModel, try_out
from mesa_reciprocity.reports.explorer.opening import opening_setup
from mesa_reciprocity.reports.explorer.setups import GroupSetup, Setup
from mesa_reciprocity.scenarios import simulate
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
FAILING_FILE = """
from mesa_reciprocity.agents import COOPERATE, PythonPlayer

class Tired(PythonPlayer):
    decision = COOPERATE

    def choose(self, situation):
        return 1 / float(situation.round - 6) < 0
"""


def played(setup, rounds=1):
    model = ExplorerModel(lambda: setup)
    for _ in range(rounds):
        model.step()
    return model


def cooperating(*specs):
    return tuple(GroupSetup({"cooperate": Choice.read(it)}, 1 / len(specs)) for it in specs)


def parameter(model, player, name):
    return describe_player(model, player)["Parameters"].set_index("parameter").value[name]


STAGED = [
    "ultimatum:offers=10|20|30",
    "dilemma:review=0.5",
    "public-goods:endowment=20",
    "public-goods:endowment=10|20,punishment=3,review=0.3",
]


@pytest.mark.parametrize("game", [*SMALL.menus.games, *STAGED])
def test_every_game_plays_and_is_drawn_with_its_usual_players(game):
    model = played(SMALL.with_game(Choice.read(game)).with_group(), 2)
    labels = [panel.get_ylabel() for panel in series_figure(model).axes]
    assert labels == [name.replace("_", "\n") for name in model.series]
    assert ("isolated" in model.series) == ("review" in game)
    colouring = model.colourings[0]
    label = network_figure(model, colouring, 1).axes[1].get_ylabel()
    assert label == f"{colouring.replace('_', ' ')} in round 2"
    assert describe_player(model, 1)["Last round"].payoff[0] == f"{model.agent(1).payoff:.4g}"


@pytest.mark.parametrize("structure", SMALL.menus.structures)
def test_every_network_plays(structure):
    assert len(played(replace(SMALL, structure=structure)).positions) == 16


def test_the_figures_and_tables_show_what_was_played():
    groups = (
        GroupSetup({"cooperate": Choice("cure", "tolerance=2")}),
        GroupSetup({"cooperate": Choice("alld")}, 0.5, "alternate"),
    )
    model = played(replace(SMALL, structure="pairs", noise=0, groups=groups), 5)
    assert list(group_colours(model)) == ["cure: tolerance=2", "alld"]
    cure, alld, everyone = series_figure(model).axes[0].lines
    assert cure.get_ydata().tolist() == [1, 1, 1, 0, 0]
    assert alld.get_ydata().tolist() == [0] * 5
    assert everyone.get_ydata().tolist() == [0.5, 0.5, 0.5, 0, 0]
    player = next(agent.label for agent in model.agents if agent.rule == "cure")
    assert parameter(model, player, "tolerance") == "2"
    assert describe_player(model, player)["Partners met"].gap.tolist() == ["3"]
    assert model.node_names()[player] == f"{player} · cure: tolerance=2 · degree 1"


def test_well_mixed_shows_the_partners_of_the_log_and_marks_the_last():
    setup = replace(SMALL, structure="well-mixed", degree=1, rounds=4)
    setup = setup.with_game(Choice("ultimatum", "memory=per-partner"))
    log = ReciprocityModel(setup.rehearsed[0], rng=setup.seed, compiled=False)
    model = ExplorerModel(lambda: setup)
    player = next(it.label for it in model.agents if "cox-proposer" in it.group)
    assert "Partners met" not in describe_player(model, player)
    for _ in range(4):
        log.step(), model.step()
        rows = log.log.query(f"participant == '{player}'")
        latest = set(rows.partner[rows["round"] == rows["round"].max()])
        met = describe_player(model, player)["Partners met"].set_index("partner")
        assert set(met.index) == set(rows.partner)
        assert set(met.index[met["last met"] == "● last round"]) == latest
        assert set(map(str, model.network()[player])) == latest
        for partner, offers in rows.query("decision == 'propose'").groupby("partner"):
            made = offers.generous.where(offers.action == 1, offers.selfish)
            assert met.offers[partner] == ", ".join(f"{it:g}" for it in made[::-1])


def test_every_rule_and_every_field_of_its_state_is_explained():
    variants = ["q-learning:conditioned=true", "automaton:states=C1111", "memory-n:table=1|0|1|0"]
    rules = [it.thing for it in SMALL.menus.rules.values()] + list(map(make_rule, variants))
    for rule in rules:
        assert summary(rule), rule
        for decision in filter(rule.serves, DECISIONS.values()):
            if isinstance(rule, Rule):
                game = usual_game(decision).changed(continuation=0.5)
                state = rule.serving(decision).start(game.fields(decision))
                assert set(state._fields) <= set(state_meanings(rule)), rule


def test_a_run_ends_at_its_last_round_however_many_steps_follow():
    model = played(replace(SMALL, rounds=2, matches=2), 7)
    assert model.clock == [(1, 1), (1, 2), (2, 1), (2, 2)] and not model.running
    assert series_figure(model).axes[0].lines[0].get_xdata().tolist() == [1, 2, 3, 4]


def test_another_game_keeps_the_groups_and_says_what_it_sets_aside():
    setup = replace(SMALL, groups=cooperating("cure:tolerance=3", "roth-erev:retention=0.5"))
    setup = setup.with_game(Choice("dilemma", "R=4"))
    there = Editing(setup, setup).changed(setup.with_game(Choice("ultimatum")), "game")
    assert list(there.valid.group_names.values()) == [
        "cox-proposer + cox-responder",
        "roth-erev: retention=0.5",
    ]
    assert "set aside until you choose one that has: cure: tolerance=3." in there.notice
    back = there.valid.with_game(there.valid.recalled("dilemma"))
    assert back.scenario() == setup.scenario()


def test_a_slip_in_the_games_settings_leaves_the_groups_alone():
    setup = SMALL.with_game(Choice("ultimatum", "offers=10|20"))
    slipped = Editing(setup, setup).changed(
        setup.with_game(Choice("ultimatum", "offers=x")), "game"
    )
    assert list(slipped.problems) == ["game"] and not slipped.notice
    assert slipped.draft.groups == setup.groups


def test_a_group_of_proposers_sits_out_while_offers_are_scripted():
    setup = replace(SMALL, groups=()).with_game(Choice("ultimatum")).with_group().with_group()
    setup = setup.with_rule(0, ACCEPT, NO_RULE).with_game(Choice("ultimatum", "offers=10"))
    assert {agent.group for agent in played(setup).agents} == {"always-accept"}


def test_a_rule_that_reads_the_continuation_gets_that_of_the_run(tmp_path):
    (tmp_path / "mine.py").write_text(RULE_FILE.replace("self.chance", "situation.continuation"))
    setup = replace(SMALL, menus=opening_setup(rules=[f"{tmp_path}/mine.py:Coin"]).menus, noise=0)
    editing = Editing(setup, setup).changed(
        replace(setup, groups=cooperating("coin (yours)")), "players"
    )
    assert "continuation" in editing.problems[0, "cooperate"]
    editing = editing.changed(replace(editing.draft, rounds=1, continuation=0.999), "rounds")
    assert not editing.problems and played(editing.valid).statistics["cooperation"] > 0.9


@pytest.mark.filterwarnings("ignore:.*players of the same role")
def test_a_rule_for_any_decision_keeps_to_the_one_it_was_chosen_for():
    setup = replace(SMALL, groups=()).with_game(Choice("dual-ultimatum")).with_group()
    setup = setup.with_group().with_players(1, share=0.5)
    setup = setup.with_rule(0, OFFER, Choice("ewa")).with_rule(0, THRESHOLD, NO_RULE)
    assert "players of the same role" in try_out(setup)[0]
    setup = replace(setup, structure="well-mixed")
    held = {tuple(agent.rules) for agent in played(setup).agents if agent.group == "ewa"}
    assert held == {("offer",)}


def test_a_saved_set_up_holds_what_was_chosen():
    setup = replace(SMALL.with_game(Choice("donation", "b=4")), structure="ring", noise=0.1, seed=7)
    setup = replace(setup, rounds=30).with_players(2, place="hubs")
    saved = tomllib.loads(setup.scenario().to_toml())
    assert saved["game"] == {"name": "donation", "b": 4, "noise": 0.1}
    assert saved["structure"] == {"name": "ring", "size": 16, "degree": 4}
    assert saved["players"]["alld"] == {"rules": [{"name": "alld"}], "share": 0.1, "place": "hubs"}
    assert (saved["seed"], saved["rounds"]) == (7, 30)


def with_second(values):
    return SMALL.with_rule(1, COOPERATE, Choice("cure", values))


@pytest.mark.parametrize(
    ("setup", "place", "message"),
    [
        (replace(SMALL, degree=3), "network", "A lattice has degree 4 or 8"),
        (SMALL.with_players(1, share=1.0), "edited", "add up to"),
        (with_second("tolerence=2"), (1, "cooperate"), "tolerance"),
        (with_second("name=alld"), (1, "cooperate"), "from the menu"),
        (with_second("a=mine.py:Mine"), (1, "cooperate"), "cannot name a file"),
        (SMALL.with_game(Choice("dilemma", "noise=0.3")), "game", "slider"),
        (SMALL.with_game(Choice("dilemma", "R")), "game", "Cannot read 'R'"),
        (SMALL.with_game(Choice("dilemma", "R=@R")), "game", "read from a log"),
        (replace(SMALL, size=3600), "edited", "smaller network"),
        (replace(SMALL, seed="1x"), "seed", "whole number"),
        (replace(SMALL, continuation="0,9"), "continuation", "as in 0.9"),
        (replace(SMALL, matches=11), "edited", "up to 10,000 rounds"),
    ],
)
def test_a_bad_set_up_is_explained_at_its_field(setup, place, message):
    editing = Editing(SMALL, SMALL).changed(setup, "edited")
    assert editing.valid is SMALL and message in editing.problems[place]
    later = editing.changed(replace(setup, noise=0.2), "noise")
    assert later.problems == editing.problems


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
    (saved := tmp_path / "downloads" / "scenario.toml").write_text(setup.scenario().to_toml())
    design = load_scenario(saved, allow_code=True).conditions()[0].design
    assert sorted(design.structure.labels) == list("abcd")


def test_a_rule_that_raises_stops_the_run_with_its_name_and_line(tmp_path):
    (tmp_path / "mine.py").write_text(FAILING_FILE)
    model = played(replace(opening_setup(rules=[f"{tmp_path}/mine.py:Tired"]), size=16), 9)
    assert len(model.clock) == 5 and not model.running
    assert "tired failed in `choose`, at line 8 of mine.py. ZeroDivisionError" in model.failure


def test_a_new_run_plays_an_edited_file_and_a_broken_one_is_reported(tmp_path):
    (file := tmp_path / "mine.py").write_text(RULE_FILE.replace("self.chance", "1.0"))
    setup = replace(opening_setup(rules=[f"{file}:Coin"]), size=16, noise=0)
    editing = Editing(setup, setup)
    assert editing.with_edited_files() is editing
    assert played(setup).statistics["cooperation"] == 1
    file.write_text(RULE_FILE.replace("self.chance", "0 * self.chance"))
    editing = editing.with_edited_files()
    assert played(editing.valid).statistics["cooperation"] == 0 and "edited" in editing.notice
    file.write_text("class")
    broken = editing.with_edited_files()
    assert "SyntaxError" in broken.problems["players"] and broken.valid is editing.valid


@pytest.mark.parametrize(("structure", "longest"), [("pairs", 0.6), ("lattice", 3)])
def test_new_partners_are_drawn_side_by_side(structure, longest):
    model = played(replace(SMALL, structure=structure, rounds=1, matches=3, rematch=True), 2)
    steps = [abs(model.positions[a] - model.positions[b]) for a, b in model.network().edges]
    assert all(step.max() <= longest and step.min() < 1e-6 and step.max() != 2 for step in steps)


def test_scripted_responders_can_be_put_on_a_network():
    setup = replace(SMALL, groups=()).with_game(Choice("ultimatum", "offers=2|4,pie=100"))
    setup = setup.with_group().without_script()
    assert setup.game.values == "pie=100" and played(setup).network().number_of_edges() == 32


def test_it_opens_with_a_saved_fit_in_the_fits_game(tmp_path):
    game = "donation:b=4,noise=0.1"
    log = run(Design(game, "pairs:size=10", "tft:lapse=0.3", rounds=30), seed=1).log
    fitted = fit(log, "tft", game=game, method="ml", starts=2, bootstrap=0, seed=1, progress=False)
    fitted.save(tmp_path / "pilot", report=False)
    setup = replace(opening_setup(fits=[tmp_path / "pilot"], rules=["alld"]), size=16)
    assert (setup.game, setup.noise) == (Choice("donation", "b=4,c=1"), 0.1)
    for name in ("pilot (new people)", "pilot (participants)"):
        model = played(setup.with_rule(0, COOPERATE, Choice(name)))
        people = [agent.label for agent in model.agents if agent.group == name]
        lapse = parameter(model, people[0], "lapse")
        assert len(people) == 8 and lapse == f"{fitted.population['mean'][0]:.4g}"


def saved_fit(folder, design, rule, game, **columns):
    log = run(design, seed=1).log.assign(**columns)
    options = {"method": "ml", "starts": 1, "bootstrap": 0, "seed": 1, "progress": False}
    fit(log, rule, game=game, **options).save(folder, report=False)
    return folder


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("ultimatum:offers=5|35|15", "offers=5|35|15|5|35|15,shuffle=false"),
        ("ultimatum:choice_sets=50/10|30/5", "choice_sets="),
    ],
)
def test_a_fit_opens_with_the_offers_of_its_log(tmp_path, game, settings):
    rules = ["cox-responder"] + ["cox-proposer"] * ("sets" in game)
    design = Design(game, "pairs:size=6", rules, rounds=6)
    setup = opening_setup(fits=[saved_fit(tmp_path / "f", design, "logit:lapse=0", "ultimatum")])
    assert settings in setup.game.values
    assert (setup.size, setup.rounds) == (6, 6)
    assert set(setup.readable_game.script.ravel()) == set(design.game.script.ravel())
    assert not any("leaves what the log" in it for it in try_out(setup))

    scripted = setup.with_game(Choice("ultimatum", "offers=10|20|90"))
    assert list(scripted.group_names.values()) == ["f (new people)"]
    with warnings.catch_warnings(action="ignore"):
        simulated = simulate(scripted.scenario().changed(replicates=2), workers=1, progress=False)
    (leaves,) = (it for it in try_out(scripted) if "10 to 90%" in it)
    assert leaves in simulated.notes
    assert opening_setup(fits=[tmp_path / "f"], rules=["cox-proposer"]).readable_game.has_partners


def test_a_fit_opens_with_the_matches_and_payoffs_of_its_log(tmp_path):
    schedule = {"rounds": 1, "continuation": 0.5, "matches": 5, "rematch": True}
    design = Design("dilemma:R=4", "pairs:size=8", "tft:lapse=0.3", **schedule)
    game = "dilemma:R=@reward,continuation=@delta"
    setup = opening_setup(
        fits=[saved_fit(tmp_path / "f", design, "tft", game, reward=4, delta=0.5)]
    )
    opened = setup.scenario().to_table()
    assert opened["structure"] == {"name": "pairs", "size": 8} and opened["game"]["R"] == 4
    assert {key: opened[key] for key in schedule} == schedule


def test_a_rule_chooses_its_game():
    setup = opening_setup(rules=["norm-learning"])
    assert setup.game.name == "ultimatum"
    assert setup.group_names == {0: "cox-proposer + norm-learning"}
    assert "punish" in map(str, played(opening_setup(rules=["punisher"])).game.decisions)


def test_the_command_refuses_bad_input_before_serving():
    done = CliRunner().invoke(main, ["explore", "--game", "dilemma", "--rule", "cox-responder"])
    assert done.exit_code == 2 and "makes none of the decisions of dilemma" in done.output
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = CliRunner().invoke(main, ["explore", "--port", str(taken.getsockname()[1])])
    assert done.exit_code == 2 and "Give another with --port" in done.output


def test_lab_people_say_how_far_they_are_from_their_studies():
    setup = opening_setup(game="dilemma:moves=one", rules=["lab-people"])
    assert setup.rehearsed[1] == []
    (warning,) = replace(setup, degree=8).rehearsed[1]
    assert "is 8 here, and was 1 to 4 in the public studies" in warning
