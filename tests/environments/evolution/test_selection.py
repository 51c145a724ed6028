import networkx as nx
import numpy as np
import pytest
from mesa_reciprocity.agents import COOPERATE, OFFER, THRESHOLD, InputError, make_rule
from mesa_reciprocity.agents.assignment import Assignment, Varying
from mesa_reciprocity.environments import Design, Group, ReciprocityModel, fixation_probability, run
from mesa_reciprocity.environments.engine.engine import Engine
from mesa_reciprocity.environments.evolution import (
    BestNeighbour,
    BirthDeath,
    DeathBirth,
    Fermi,
    make_dynamic,
)

ONE_COOPERATOR = {"c": Group("allc", count=1), "d": Group("alld")}


def cooperators(design, replicates, seed=1):
    engine = Engine(design, replicates=replicates, seed=seed)
    for _ in engine:
        pass
    return engine.roster.group.reshape(replicates, -1) == 0


def near(observed, expected, count):
    return abs(observed - expected) < 4 * np.sqrt(expected * (1 - expected) / count)


@pytest.mark.parametrize("process", [BirthDeath(), Fermi(revising="one")], ids=repr)
def test_agents_fixate_as_the_closed_form_says(process):
    game = "snowdrift:b=2,c=1"
    design = Design(game, nx.complete_graph(4), ONE_COOPERATOR, rounds=120, dynamics=[process])
    final = cooperators(design, 1200)
    assert (final.all(axis=1) | ~final.any(axis=1)).all()
    expected = fixation_probability("allc", "alld", game=game, size=4)
    assert near(final.mean(), expected, 1200)


def test_neighbours_compete_for_the_dead_by_fitness():
    # In the middle of C–D–D, the cooperator earned 0 and the far defector 1.
    players = {"c": Group("allc", nodes=[0]), "d": Group("alld")}
    design = Design("dilemma", nx.path_graph(3), players, rounds=1, dynamics=[DeathBirth()])
    left, middle, right = cooperators(design, 20_000).mean(axis=0)
    assert near(left, 2 / 3, 20_000)
    assert near(middle, 1 / 3 / (1 + np.e), 20_000)
    assert right == 0


@pytest.mark.parametrize(("payoff", "hub"), [("mean", False), ("total", True)])
def test_a_hub_gains_from_total_payoffs(payoff, hub):
    # The hub earns (3 + 3 + 0) / 3, its cooperators 3, and its defector 5.
    players = {"c": Group("allc", nodes=[0, 1, 2]), "d": Group("alld")}
    process = BestNeighbour(payoff=payoff)
    design = Design("dilemma", nx.star_graph(3), players, rounds=1, dynamics=[process])
    assert cooperators(design, 1)[0].tolist() == [hub, True, True, hub]


def test_best_neighbour_matches_a_plain_loop_in_the_mesa_model():
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(8, 8, periodic=True))
    players = {"allc": 0.85, "alld": 0.15}
    game, process = "dilemma:R=1,S=0,T=1.37,P=0.013", BestNeighbour()
    model = ReciprocityModel(game, graph, players, dynamics=[process], rng=3)
    moves = (model.players.rule == "allc").tolist()
    first = moves
    for _ in range(6):
        paid = [sum([[0.013, 1.37], [0, 1]][moves[i]][moves[j]] for j in graph[i]) for i in graph]
        moves = [moves[max([i, *graph[i]], key=lambda j: round(paid[j], 9))] for i in graph]
        model.step()
        assert (model.players.rule == "allc").tolist() == moves
    assert moves != first


def test_updates_wait_for_the_end_of_a_match():
    players = {"c": Group("allc", count=1), "d": Group("alld")}
    design = Design("dilemma", "pairs", players, rounds=3, matches=2, dynamics=[BestNeighbour()])
    rounds = run(design, seed=1).rounds.query("statistic == 'share' and players == 'c'")
    assert rounds.value.tolist() == [0.5] * 3 + [0] * 3


def test_copying_ones_own_rule_keeps_the_memory_but_a_birth_does_not():
    def cooperation(process):
        design = Design("dilemma", "pairs", "false-cooperator", rounds=4, dynamics=[process])
        return run(design, replicates=20, seed=1).log.action.mean()

    assert cooperation(Fermi()) == 0.25
    assert cooperation(BirthDeath()) == 1


def test_mutation_brings_in_groups_that_are_absent():
    players = {"c": Group("allc", share=0), "d": Group("alld"), "t": Group("tft", share=0)}
    process = Fermi(selection=0, mutation=0.3, mutants=["c", "d"])
    design = Design("dilemma", "ring:size=50", players, rounds=1, dynamics=[process])
    table = run(design, replicates=100, seed=1).players
    assert near((table.rule == "allc").mean(), 0.15, 5000)
    assert set(zip(table.players, table.rule, strict=True)) == {("c", "allc"), ("d", "alld")}


def test_copy_errors_move_only_the_named_parameter():
    rules = ["fixed-amount:decision=offer,amount=50", "fixed-amount:decision=threshold,amount=20"]
    process = make_dynamic({"process": "birth-death", "copy_error": {"offer": {"amount": 3}}})
    design = Design("dual-ultimatum", "ring:size=6", rules, rounds=1, dynamics=[process])
    roster = run(design, replicates=1000, seed=1).engine.roster
    offers = roster.values(OFFER, "amount")
    assert (offers != 50).sum() == 1000
    assert offers[offers != 50].std() == pytest.approx(3, rel=0.1)
    assert set(roster.values(THRESHOLD, "amount")) == {20}


def test_a_discrete_parameter_stays_whole_and_in_range():
    process = Fermi(copy_error={"tolerance": 2})
    design = Design("dilemma", "ring:size=30", "cure", rounds=10, dynamics=[process])
    values = run(design, seed=1).engine.roster.values(COOPERATE, "tolerance")
    assert values.min() == 0 < values.max()
    assert (values % 1 == 0).all()


def test_fixed_roles_copy_only_their_own_kind():
    players = {
        "generous": Group("always-generous", count=5),
        "selfish": Group("always-selfish", count=5),
        "responders": Group("always-accept"),
    }

    def design(**settings):
        return Design(
            "ultimatum", "pairs:size=20", players, rounds=3, dynamics=[BestNeighbour(**settings)]
        )

    counts = run(design(among="all"), seed=1).players.players.value_counts()
    assert counts.to_dict() == {"selfish": 10, "responders": 10}
    mutated = run(design(among="all", mutation=1), seed=1).players.players
    assert (mutated == "responders").sum() == 10
    with pytest.raises(InputError, match="Set among to all"):
        run(design())


class People:
    """Like a fit: each person has a chance of their own, which may vary by row."""

    def serves(self, decision):
        return True

    def assign(self, decision, seats):
        chances = seats.rng.random(len(seats))
        values = {"chance": Varying(lambda members, situation: chances[members])}
        notes = {"person": chances}
        return [
            Assignment(make_rule("coin").serving(decision), np.arange(len(seats)), values, notes)
        ]


def test_people_from_a_source_are_copied_as_individuals():
    design = Design("dilemma", "ring:size=8", People(), rounds=60, dynamics=[Fermi()])
    engine = Engine(design, seed=1)
    assert engine.roster.table().person.nunique() == 8
    for played in engine:
        ((_, chances),) = played.plays[COOPERATE].chances
    (survivor,) = engine.roster.table().person.unique()
    assert set(chances) == {survivor}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "lacks a process"),
        ({"process": "fermy"}, "Did you mean 'fermi'"),
        ({"process": "replicator"}, "reciprocity evolve"),
        ({"process": "fermi", "selecton": 1}, "Did you mean 'selection'"),
        ({"process": "fermi", "mutation": -1}, "mutation cannot be -1"),
        ({"process": "fermi", "mutants": ["e"], "mutation": 0.1}, "Unknown group"),
        ({"process": "fermi", "mutants": ["c"]}, "without `mutation`"),
        ({"process": "fermi", "every": 500}, "never comes"),
        ({"process": "death-birth", "copy_error": {"laps": 1}}, "Did you mean 'lapse'"),
    ],
)
def test_bad_input(table, message):
    with pytest.raises(InputError, match=message):
        run(Design("dilemma", "ring:size=9", ONE_COOPERATOR, dynamics=[make_dynamic(table)]))
