"""Structures, placement, matches, interventions and statistics."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, ResultWarning
from mesa_reciprocity.environments import Design, DropDefectors, Group, Intervention, Replay, run
from scipy import stats


def played(*design, replicates=1, last=None, **schedule):
    return run(
        Design(*design, **{"rounds": 1} | schedule), replicates=replicates, seed=1, last=last
    )


def graph_of(log):
    return nx.from_pandas_edgelist(log, "participant", "partner")


@pytest.mark.parametrize(
    ("structure", "expected"),
    [
        ("ring:size=9,degree=4", nx.circulant_graph(9, [1, 2])),
        ("lattice:size=16", nx.grid_2d_graph(4, 4, periodic=True)),
        ("lattice:size=16,periodic=false", nx.grid_2d_graph(4, 4)),
        ("lattice:size=9,degree=8", nx.complete_graph(9)),
        ("groups:size=6,members=3", nx.disjoint_union(*[nx.complete_graph(3)] * 2)),
        ("bipartite:size=6,degree=3", nx.complete_bipartite_graph(3, 3)),
        ("petersen_graph", nx.petersen_graph()),
        ("cycle_graph:size=5", nx.cycle_graph(5)),
    ],
)
def test_structures_are_what_networkx_makes(structure, expected):
    assert nx.is_isomorphic(graph_of(played("dilemma", structure, "tft").log), expected)


@pytest.mark.parametrize("degree", [1, 3, 4])
def test_well_mixed_players_meet_everyone_equally(degree):
    log = played("dilemma", f"well-mixed:size=8,degree={degree}", "tft", rounds=150).log
    assert set(log.groupby(["round", "participant"]).partner.nunique()) == {degree}
    meetings = log[log.participant == "1"].partner.value_counts()
    assert len(meetings) == 7
    assert stats.chisquare(meetings).pvalue > 0.001


def test_each_replicate_draws_its_own_graph_unless_it_has_a_seed():
    def graphs(structure):
        log = played("dilemma", structure, "tft", replicates=3).log
        return {
            frozenset(map(frozenset, graph_of(rows).edges)) for _, rows in log.groupby("session")
        }

    assert len(graphs("scale-free:size=20")) == 3
    assert len(graphs("barabasi_albert_graph:size=20,m=2,seed=4")) == 1


@pytest.mark.parametrize("structure", ["pairs:size=8", "well-mixed:size=8,degree=2"])
def test_fixed_roles_always_meet_the_other_role(structure):
    players = {"cox-proposer": 0.5, "cox-responder": 0.5}
    log = played(
        "ultimatum", structure, players, rounds=20, matches=3, rematch=True, replicates=2
    ).log
    assert set(log.groupby(["session", "match", "round"]).participant.nunique()) == {8}
    assert set(log.groupby(["session", "participant"]).decision.nunique()) == {1}
    sets = log.groupby(["session", "match", "round"]).generous.nunique()
    assert set(sets) == {1}
    assert set(
        log.query("match == 1").groupby(["session", "generous", "selfish"])["round"].nunique()
    ) == {2}


def test_fixed_roles_on_a_ring_are_warned_of():
    with pytest.warns(ResultWarning, match="same role"):
        played("ultimatum", "ring:size=8", {"cox-proposer": 0.5, "cox-responder": 0.5})


def test_offers_come_from_a_script_or_a_distribution():
    log = played("ultimatum:offers=2|5,pie=20", "pairs", "logit", rounds=3).log
    assert log[log.participant == "1"].offer.tolist() == [2, 5, 2]
    replay = Replay(log, "accept", "ultimatum:pie=20")
    assert replay.situation.offer[:3].tolist() == [10, 25, 10]
    assert len(replay.contradictions) == 0
    game = {"name": "ultimatum", "offers": {"distribution": "uniform", "loc": 10, "scale": 30}}
    log = played(game, "pairs:size=20", "logit", rounds=20).log
    assert stats.kstest(log.offer, stats.uniform(10, 30).cdf).pvalue > 0.001


def test_placement_by_degree_attribute_and_turn():
    graph = nx.star_graph(5)
    nx.set_node_attributes(graph, {1: "boss", 2: "boss"}, "job")
    players = {
        "rest": Group("tft"),
        "hub": Group("alld", count=1, place="hubs"),
        "boss": Group("allc", place="job"),
    }
    assert (
        played("dilemma", graph, players).players.players.tolist()
        == ["hub", "boss", "boss"] + ["rest"] * 3
    )
    players = {"a": Group("tft", share=1 / 3, place="alternate"), "b": Group("alld")}
    assert "".join(played("dilemma", "ring:size=6", players).players.players) == "abbabb"


def test_parameters_come_from_distributions_and_attributes():
    graph = nx.cycle_graph(400)
    nx.set_node_attributes(graph, {node: node % 3 for node in graph}, "patience")
    rule = {
        "name": "cure",
        "tolerance": "@patience",
        "discount": {"distribution": "normal", "loc": 0.9, "scale": 0.1},
    }
    players = played("dilemma", graph, rule).players
    assert players.tolerance.tolist() == [node % 3 for node in graph]
    assert stats.kstest(players.discount, stats.truncnorm(-9, 1, 0.9, 0.1).cdf).pvalue > 0.001


def test_matches_go_on_with_the_continuation_probability():
    result = played(
        "dilemma", "pairs", "false-cooperator", matches=3, continuation=0.75, replicates=400
    )
    lengths = result.log.groupby(["session", "match"])["round"].max()
    assert abs(lengths.mean() - 4) < 4 * lengths.sem()
    assert (result.log.action == (result.log["round"] == 1)).all()


def test_a_rule_can_learn_across_matches():
    players = {"grim-trigger:across_matches=true": 0.5, "false-cooperator": 0.5}
    log = played("dilemma", "pairs", players, rounds=2, matches=2).log
    assert log[log.players.str.startswith("grim")].action.tolist() == [1, 1, 0, 0]


def test_interventions_change_the_game_and_some_players():
    dynamics = [
        Intervention(2, game={"R": 4}),
        Intervention(3, share=0.5, rules="alld"),
        Intervention(4, game={"noise": 1}, rules="allc"),
    ]
    by_round = played(
        "dilemma", "ring:size=8", "allc", rounds=4, dynamics=dynamics, replicates=2
    ).log.groupby("round")
    assert by_round.action.mean().tolist() == [1, 1, 0.5, 0]
    assert by_round.payoff.mean().tolist()[:2] == [3, 4]


def test_dropping_defectors():
    players = {"allc": 0.75, "alld": 0.25}
    cut = played(
        "dilemma", "ring:size=12", players, rounds=2, dynamics=[DropDefectors(rewire=False)]
    )
    assert cut.log.query("round == 2").action.min() == 1
    moved = played("dilemma", "ring:size=40", players, rounds=6, dynamics=[DropDefectors()]).log
    assert set(moved.groupby("round").size()) == {160}
    assert not moved.duplicated(["round", "participant", "partner"]).any()
    assert moved.query("round == 6").action.mean() > 0.85


def test_statistics_are_those_of_the_log():
    players = {"gtft": 0.5, "wsls": 0.5}
    result = played(
        "dilemma:noise=0.2", "scale-free:size=10", players,
        rounds=3, matches=3, continuation=0.5, rematch=True, replicates=4, last=7,
    )  # fmt: skip
    log = result.log.assign(step=lambda it: it.match * 1000 + it["round"])
    log = log[log.groupby("session").step.rank(method="dense", ascending=False) <= 7]
    log = pd.concat([log, log.assign(players="all")])
    totals = result.totals.set_index(["statistic", "replicate", "players"]).value.sort_index()
    earned = log.groupby(["session", "players", "participant", "step"]).payoff.mean()
    by_player = earned.groupby(level=[0, 1, 2]).mean()

    def gini(values):
        return np.abs(np.subtract.outer(*[values.to_numpy()] * 2)).mean() / values.mean() / 2

    np.testing.assert_allclose(
        totals["cooperation"], log.groupby(["session", "players"]).action.mean()
    )
    np.testing.assert_allclose(totals["payoff"], earned.groupby(level=[0, 1]).mean())
    np.testing.assert_allclose(totals["gini"], by_player.groupby(level=[0, 1]).apply(gini))
    course = result.rounds.query("players == 'all' and statistic == 'cooperation'")
    expected = result.log.groupby(["match", "round", "session"]).action.mean()
    np.testing.assert_allclose(course.value, expected)


@pytest.mark.parametrize(
    ("game", "structure", "players", "message"),
    [
        ("dilema", "pairs", "tft", "Did you mean 'dilemma'"),
        ("dilemma:r=3", "pairs", "tft", "Did you mean 'R'"),
        ("dilemma", "rign:size=9", "tft", "Did you mean 'ring'"),
        ("dilemma", "ring:size=9,degre=2", "tft", "Did you mean 'degree'"),
        ("dilemma", "ring:size=9.5", "tft", "size of the structure ring"),
        ("dilemma", "ring:size=99999999999", "tft", "10,000,000"),
        ("dilemma", "pairs:size=5", "tft", "even size"),
        ("dilemma", nx.DiGraph([(1, 2)]), "tft", "to_undirected"),
        ("dilemma", nx.MultiGraph([(1, 2)]), "tft", "multigraph"),
        ("dilemma", nx.Graph([(1, 1), (1, 2)]), "tft", "self-loops"),
        ("dilemma", nx.Graph([(1, "1")]), "tft", "must differ"),
        ("dilemma:memory=shared", "ring:size=9", "tft", "one partner a round"),
        ("dilemma:moves=one,memory=per-partner", "pairs", "tft", "implies memory=shared"),
        ("dilemma:R=@reward", "pairs", "tft", "read from a log"),
        ("public-goods:n=4", "ring:size=9", "tft", "groups of 5"),
        ("dilemma", "pairs", "cox-responder", "none of the decisions"),
        ("dilemma", "pairs", ["tft", "wsls"], "one rule per decision"),
        ("dilemma", "pairs", {"tft": 0.5, "wsls": 0.2}, "sum to 1"),
        ("dilemma", "pairs", {"tft": 0.99, "wsls": 0.01}, "under one player"),
        ("dilemma", "pairs", "cure:tolerance=fit", "give tolerance a value"),
        ("ultimatum", "pairs", "cox-responder", "Nobody holds a rule for 'propose'"),
        ("ultimatum", "pairs", "ewa", "needs 'foregone'"),
        ("ultimatum:offers=10|120", "pairs", "logit", "between 0 and the pie"),
        ("dual-ultimatum:noise=0.1", "pairs", "random", "Noise flips"),
    ],
)
def test_a_bad_design_gets_one_clear_message(game, structure, players, message):
    with pytest.raises(InputError, match=message):
        played(game, structure, players)


def test_weights_are_ignored_aloud():
    with pytest.warns(ResultWarning, match="weights are ignored"):
        Design("dilemma", nx.karate_club_graph(), "tft")


def test_a_script_does_not_run_on_while_a_replicate_waits():
    game = "ultimatum:offers=" + "|".join(map(str, range(1, 100)))
    log = played(game, "pairs", "logit", matches=3, continuation=0.5, replicates=20).log
    assert (log.offer == log.groupby(["session", "participant"]).cumcount() + 1).all()


def test_an_intervention_changes_the_stochastic_game_at_once():
    log = played(
        "stochastic", "pairs", "allc", rounds=3, dynamics=[Intervention(2, game={"b1": 9})]
    ).log
    assert log.benefit.tolist() == [1.5, 1.5, 9, 9, 9, 9]


def test_an_intervention_keeps_players_in_their_roles():
    players = {"always-selfish": 0.5, "always-reject": 0.5}
    change = Intervention(1, rules="always-accept", share=0.4)
    result = played("ultimatum", "pairs:size=20", players, dynamics=change, replicates=5)
    assert set(result.totals.query("statistic == 'acceptance'").value) == {0.4}
    assert len(result.players) == 100
