"""Rounds played in one go give what they give one by one."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError
from mesa_reciprocity.environments import Design, Fermi, Group, run


def weighted_graph():
    graph = nx.barabasi_albert_graph(14, 2, seed=1)
    weights = np.random.default_rng(1).uniform(0.2, 3, graph.number_of_edges())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    graph.add_node(14)
    return graph


@pytest.fixture(autouse=True)
def short_runs_come_in_stretches(monkeypatch):
    monkeypatch.setattr("mesa_reciprocity.environments.engine.running.ROUND_COST", 10**9)


def both_ways(design, **settings):
    slow, fast = (run(design, seed=3, log=False, compiled=way, **settings) for way in (False, None))
    for name in ("rounds", "totals", "players"):
        pd.testing.assert_frame_equal(getattr(slow, name), getattr(fast, name), rtol=1e-9)
    return slow, fast


def steps(result):
    return len(result.tally._clock)


def test_rules_on_fixed_links(loops_as_python):
    drawn = {"name": "cure", "tolerance": {"distribution": "poisson", "mu": 1}, "lapse": 0.1}
    players = {
        "a": Group(drawn, count=4),
        "b": Group("grim2", count=4),
        "c": Group("cure", count=3),
    }
    players["d"] = Group("q-learning")
    game = "dilemma:noise=0.1,weighted=true,summed=true"
    design = Design(game, weighted_graph(), players, rounds=[20, 30], rematch=True)
    with loops_as_python():
        slow, fast = both_ways(design, replicates=3, last=12)
    assert (steps(slow), steps(fast)) == (50, 5)
    held = (each.engine.roster.cohorts[COOPERATE][0].memory.state.gap for each in (slow, fast))
    assert np.array_equal(*held)


@pytest.mark.parametrize(
    ("structure", "rules", "expected_steps"),
    [
        ("well-mixed:size=10", ["irl-sg"], 5),
        ("well-mixed:size=10", ["lab-people", "cure", "irl-sg"], 5),
        ("pairs:size=10", ["irl-sg"], 5),
        # Someone sits out, or has several partners.
        ("well-mixed:size=9", ["irl-sg"], 22),
        ("well-mixed:size=10,degree=2", ["irl-sg"], 22),
        ("ring:size=10", ["irl-sg"], 22),
    ],
)
def test_strangers_and_personal_fields(loops_as_python, structure, rules, expected_steps):
    players = {rule: Group(rule, count=None if rule == "irl-sg" else 3) for rule in rules}
    design = Design("dilemma:noise=0.1,continuation=0.75", structure, players, rounds=[10, 12])
    with loops_as_python():
        assert steps(both_ways(design, replicates=3, last=6)[1]) == expected_steps


def test_a_rule_that_reads_its_neighbours_payoffs_stays_on_the_general_path():
    assert steps(both_ways(Design("dilemma", "ring:size=6", "imitate", rounds=9))[1]) == 9


@pytest.mark.parametrize(
    ("game", "structure", "settings"),
    [
        ("dilemma:R=1,S=0,T=1.1,P=0", "lattice:size=16", {"selection": 3}),
        ("snowdrift:weighted=true", weighted_graph(), {"payoff": "total", "selection": 0.2}),
        ("snowdrift:moves=one,self_play=true,summed=true", "ring:size=12", {"among": "all"}),
        ("snowdrift", "scale-free:size=12", {"revising": "sweep"}),
    ],
)
def test_imitation_one_at_a_time(game, structure, settings):
    players = {"c": Group("allc", share=0.5), "d": Group("alld", share=0.3), "e": Group("alld")}
    process = Fermi(**{"revising": "one"} | settings)
    slow, fast = both_ways(
        Design(game, structure, players, rounds=80, dynamics=process), replicates=2, last=30
    )
    assert steps(fast) == 3
    assert slow.rounds.query("statistic == 'share'").value.nunique() > 3


def test_a_sweep_is_as_many_single_revisions_as_there_are_players():
    def after(revising, rounds):
        players, process = {"allc": 0.5, "alld": 0.5}, Fermi(revising=revising)
        design = Design("snowdrift", "lattice:size=16", players, rounds=rounds, dynamics=process)
        return run(design, seed=1, compiled=False).players.rule.tolist()

    assert after("sweep", 3) == after("one", 48) != after("one", 1)


def test_a_sweep_refuses_rules_that_respond():
    players = {"tft": 0.5, "alld": 0.5}
    with pytest.raises(InputError, match="fixed move"):
        run(Design("dilemma", "ring:size=6", players, dynamics=Fermi(revising="sweep")))
