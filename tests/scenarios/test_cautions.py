"""What a what-if notes. Draws come from the priors, which serve as well and cost nothing."""

import networkx as nx
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, ResultWarning
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit
from mesa_reciprocity.scenarios import simulate

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

GAME = "dilemma:R=32,S=12,T=50,P=25"
BASE = {"seed": 1, "rounds": 6, "replicates": 2, "game": GAME, "structure": "pairs:size=8"}


@pytest.fixture(scope="module")
def log():
    """Fixed partners at R = 32, and changing ones at R = 40 and 48."""
    sessions = [("fixed", "pairs", 32), ("changing", "well-mixed", 40)]
    sessions += [("changing", "well-mixed", 48)]
    logs = [
        run(Design(GAME, f"{structure}:size=8", "random", rounds=6), seed=number)
        .log.drop(columns="payoff")
        .assign(session=str(number), treatment=treatment, R=reward)
        for number, (treatment, structure, reward) in enumerate(sessions)
    ]
    return pd.concat(logs, ignore_index=True)


def drawn(log, rule="coin:chance=fit", game=GAME, **options):
    return fit(log, rule, game=game, prior_only=True, draws=20, seed=1, **options)


def noted(rules, **keys):
    scenario = BASE | {"players": {"rules": rules}} | keys
    return " ".join(simulate(scenario, workers=1, progress=False).notes)


@pytest.mark.parametrize("chosen", ["by", "covariate", "fitted", "listed"])
def test_coverage_is_that_of_the_population_in_use(log, chosen):
    options = {"by": "treatment"} if chosen == "by" else {"formulas": ["chance ~ treatment"]}
    people = drawn(log, **options)
    rules = {"fit": people, "given": {"treatment": "fixed"}}
    if chosen == "fitted":
        rules["players"] = "fitted"
    elif chosen == "listed":
        rules = people.players(participants=[(0, it) for it in range(1, 9)])
    assert "leaves" not in noted([rules])
    assert ": fixed partners)" in noted([rules], structure="well-mixed:size=8")


def test_each_population_of_a_mixed_crowd_is_checked(log):
    text = noted([{"fit": drawn(log, by="treatment")}])
    assert "fixed partners (the log where treatment = changing: changing partners)" in text


def test_a_setting_is_checked_against_the_chosen_populations_column(log):
    people = drawn(log, game=GAME.replace("32", "@R"), by="treatment")
    text = noted([{"fit": people, "given": {"treatment": "changing"}}])
    assert "R = 32 (the log where treatment = changing: R = 40 to 48)" in text


def test_a_given_number_is_checked_against_the_chosen_population(log):
    people = drawn(log.rename(columns={"R": "age"}), by="treatment", formulas=["chance ~ age"])
    with pytest.warns(ResultWarning, match="covered 40 to 48 where treatment = changing"):
        people.players(given={"treatment": "changing", "age": 35})


def test_a_key_that_changes_no_move_is_noted(log):
    people = drawn(log, game=GAME.replace("32", "@R"), formulas=["chance ~ R"])
    text = noted(people, vary={"game.R": [32, 48], "game.T": [50, 55]})
    assert "game.T changed no move" in text and "game.R changed" not in text
    held = noted([{"fit": people, "given": {"R": 40}}], vary={"game.R": [32, 48]})
    assert "game.R changed no move" in held and "`given` holds R at 40" in held


def test_a_derived_setting_is_checked_against_the_formulas_range(log):
    game = GAME.replace("32", "@R") + ",continuation=0.75"
    people = drawn(log, game=game, formulas=["chance ~ delta"])
    text = noted(people, rounds=1, continuation=0.75, vary={"game.S": [12, 0]})
    # 0.75 − (T − R + P − S) / (T − S)
    assert "delta = -0.11 (the log: delta = -0.0657895 to 0.355263)" in text
    with pytest.raises(InputError, match="reads delta, which the scenario's game does not have"):
        noted(people)


def test_an_effect_of_the_partner_cannot_be_carried_over(log):
    assert "an effect for each partner" in noted(drawn(log, formulas=["chance ~ (1 | partner)"]))


def test_adding_or_removing_a_stage_is_noted():
    game, rules = (
        "public-goods:r=1.6,endowment=5,punishment=",
        ["conditional-contributor", "punisher"],
    )
    keys = {"structure": "groups:size=8,members=4"}
    for had, other, words in ((3, 0, "removes"), (0, 3, "adds")):
        log = run(Design(f"{game}{had}", keys["structure"], rules, rounds=6), seed=1).log
        people = [drawn(log, f"{rules[0]}:amends=1,defiance=0", f"{game}{had}"), rules[1]]
        assert "never saw" not in noted(people, game=f"{game}{had}", **keys)
        assert f"{words} the stage 'punish'" in noted(people, game=f"{game}{other}", **keys)
    richer = game.replace("=5", "=9") + "0"
    assert "amounts of 0 to 9 (the log: 0 to 5," in noted(people, game=richer, **keys)


def test_players_who_lost_their_links_are_counted():
    players = {"good": {"rules": "allc"}, "bad": {"rules": "alld", "share": 0.7}}
    keys = {"structure": nx.complete_graph(10), "rewiring": {"rewire": False}, "last": 3}
    result = simulate(BASE | keys | {"players": players}, workers=1)
    text = " ".join(result.warnings)
    assert "7.0 of 10 (70.0%) in each round that counts (7 of 7 in 'bad')" in text
    means = result.summary.query("players == 'all'").set_index("statistic")["mean"]
    assert means[["cooperation", "isolated", "degree"]].tolist() == pytest.approx([1, 0.7, 0.6])


def test_players_who_never_had_a_link_are_counted():
    graph = nx.path_graph(3)
    scenario = BASE | {"players": {"rules": "tft"}, "structure": graph, "replicates": 1}
    assert not simulate(scenario).warnings
    graph.add_node(3)
    assert "1.0 of 4 (25.0%)" in simulate(scenario).warnings[0]
