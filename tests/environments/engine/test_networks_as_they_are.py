"""Weights, summed payoffs, playing oneself, and the processes that follow them."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import (
    BestNeighbour,
    BirthDeath,
    DeathBirth,
    Design,
    DropDefectors,
    Fermi,
    Group,
    ReciprocityModel,
    run,
)
from mesa_reciprocity.environments.evolution import Proportional


def star():
    graph = nx.Graph()
    graph.add_weighted_edges_from([("hub", "c", 3), ("hub", "d", 1)])
    return graph


def placed(**rules):
    return {name: Group(rule, nodes=[name]) for name, rule in rules.items()}


def groups_after(design, replicates=4000):
    roster = run(design, replicates=replicates, seed=1, log=False).engine.roster
    return roster.group.reshape(replicates, -1)


@pytest.mark.filterwarnings("ignore:The graph's weights")
@pytest.mark.parametrize("moves", ["per-link", "one"])
@pytest.mark.parametrize(
    ("settings", "payoffs"),
    [
        ("summed=true", [3, 3, 5]),
        ("weighted=true", [9 / 4, 3, 5]),
        ("weighted=true,summed=true", [9, 9, 5]),
    ],
)
def test_payoffs_and_their_statistics(moves, settings, payoffs):
    design = Design(
        f"dilemma:moves={moves},{settings}", star(), placed(hub="allc", c="allc", d="alld")
    )
    model = ReciprocityModel(design)
    model.step()
    assert model.agents.get("payoff") == pytest.approx(payoffs)
    assert model.statistics["payoff"] == pytest.approx(np.mean(payoffs))
    totals = run(design, log=False).totals.query("players == 'all'").set_index("statistic").value
    gini = abs(np.subtract.outer(payoffs, payoffs)).mean() / 2 / np.mean(payoffs)
    assert totals[["payoff", "gini"]].tolist() == pytest.approx([np.mean(payoffs), gini])


@pytest.mark.parametrize(("summed", "payoffs"), [(True, [3, 11, 3]), (False, [1.5, 11 / 3, 1.5])])
def test_playing_oneself(summed, payoffs):
    players = {"c": Group("allc", nodes=[0, 2]), "d": Group("alld")}
    game = f"dilemma:moves=one,self_play=true,summed={summed}"
    model = ReciprocityModel(game, nx.path_graph(3), players)
    model.step()
    assert model.agents.get("payoff") == pytest.approx(payoffs)


def test_weights_set_a_neighbours_influence_and_can_be_changed():
    players = placed(hub="cure:tolerance=99", c="allc", d="alld")
    model = ReciprocityModel("dilemma:moves=one,weighted=true", star(), players)
    gaps = []
    for change in (
        lambda: None,
        lambda: model.graph.edges["hub", "d"].update(weight=3),
        lambda: model.link("hub", "c", weight=1),
        lambda: model.add_agent("alld", neighbours=["hub"]),
    ):
        change()
        model.step()
        gaps.append(model.agent("hub").state[None]["gap"])
    assert np.diff(gaps, prepend=0) == pytest.approx([1 / 4, 1 / 2, 3 / 4, 4 / 5])
    model.graph.edges["hub", "d"]["weight"] = -1
    with pytest.raises(InputError, match="above 0"):
        model.step()


@pytest.mark.parametrize(
    ("process", "chance"),
    [(Fermi(selection=0), 1 / 2), (DeathBirth(selection=0), 1 / 3)],
    ids=repr,
)
def test_a_model_is_chosen_by_weight(process, chance):
    players = placed(hub="allc", c="allc", d="alld")
    design = Design("dilemma:weighted=true", star(), players, rounds=1, dynamics=process)
    shares = np.bincount(groups_after(design)[:, 0]) / 4000
    assert shares[1:] == pytest.approx(chance * np.array([3 / 4, 1 / 4]), abs=0.025)


def test_offspring_go_by_weight():
    players, process = placed(hub="allc", c="allc", d="alld"), BirthDeath(selection=0)
    design = Design("dilemma:weighted=true", star(), players, rounds=1, dynamics=process)
    replaced = (groups_after(design)[:, 1:] == 0).mean(axis=0)
    assert replaced == pytest.approx([1 / 4, 1 / 12], abs=0.025)


def test_a_total_of_public_goods_counts_the_hosted_group():
    # The middle earns 4r/3 − 3 from its three groups, and either end 5r/6. They are level at 6.
    players = {"c": Group("allc", nodes=[1]), "d": Group("alld")}
    for r, winner in ((5.9, 1), (6.1, 0)):
        process = BestNeighbour(payoff="total")
        design = Design(
            f"public-goods:r={r}", nx.path_graph(3), players, rounds=1, dynamics=process
        )
        assert groups_after(design, 1).tolist() == [[winner] * 3]


def test_the_proportional_update():
    # The hub earns 1 + 1 + 0, its cooperators 1 and its defector 1.5. The range is 1.5.
    players = {"hub": Group("allc", nodes=[0]), "c": Group("allc", count=2), "d": Group("alld")}
    game = "dilemma:R=1,S=0,T=1.5,P=0"
    design = Design(game, nx.star_graph(3), players, rounds=1, dynamics=Proportional())
    shares = np.bincount(groups_after(design).ravel()) / 4000
    assert shares[1:] == pytest.approx([2 * (1 - 1 / 4.5), 1 - 0.5 / 4.5], abs=0.03)


def test_one_group_drops_defectors_and_the_isolated_are_counted():
    players = {"picky": Group("allc", nodes=[1]), "meek": Group("allc", nodes=[2]), "d": "alld"}
    dropping = DropDefectors(rewire=False, players="picky")
    result = run(Design("dilemma", nx.star_graph(2), players, rounds=2, dynamics=dropping), last=1)
    values = result.totals.pivot(index="players", columns="statistic", values="value")
    assert values.degree.to_dict() == {"picky": 0, "meek": 1, "d": 1, "all": 2 / 3}
    assert values.isolated.to_dict() == {"picky": 1, "meek": 0, "d": 0, "all": 1 / 3}


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("dilemma:weighted=true", "no weights"),
        ("dilemma:self_play=true", "moves=one"),
        ("public-goods:self_play=true", "two players"),
    ],
)
def test_what_would_mean_nothing_is_refused(game, message):
    with pytest.raises(InputError, match=message):
        run(Design(game, "ring:size=6", "tft"))


def test_nowak_and_mays_lattice_round_by_round():
    code = Path(__file__).parents[3] / "benchmarks" / "gallery.py"
    gallery = SimpleNamespace(**runpy.run_path(str(code)))
    game = gallery.scenario("nowak-may")["game"]
    players, lattice = {"allc": 0.9, "alld": 0.1}, "lattice:size=400,degree=8"
    log = run(Design(game, lattice, players, rounds=25, dynamics=BestNeighbour()), seed=1).log
    ours = log.assign(site=log.participant.astype(int)).sort_values(["round", "site"]).action
    ours = ours.to_numpy().reshape(25, 20, 20)
    assert np.array_equal(ours, gallery.plain_nowak_may(ours[0], 1.85, 25))
    assert not np.array_equal(ours[3], ours[0])
