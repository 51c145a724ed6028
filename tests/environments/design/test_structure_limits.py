"""Structures past the limits, and arguments that would be misread, are refused."""

import networkx as nx
import numpy as np
import pytest
from mesa_reciprocity.agents import InputError, ResultWarning
from mesa_reciprocity.environments import Design, make_game, run
from mesa_reciprocity.environments.design import base, structures
from mesa_reciprocity.environments.design.structures import make_structure


@pytest.mark.parametrize(
    "spec",
    [
        "complete_graph:size=2e7",
        "path_graph:size=" + "9" * 400,
        "ring:size=" + "9" * 400,
        "scale-free:size=1000000,degree=200",
    ],
    ids=lambda spec: spec[:40],
)
def test_a_structure_past_the_limits_is_never_made(spec, monkeypatch):
    monkeypatch.setattr(structures.Generated, "_generate", lambda *_: pytest.fail("It was made."))
    with pytest.raises(InputError, match="The structure has (over|too many)"):
        make_structure(spec)


def test_the_limits_hold_for_a_games_groups_and_for_a_graph(monkeypatch):
    monkeypatch.setattr(base, "MAX_LINKS", 100)
    with pytest.raises(InputError, match="over 100 links"):
        run(Design("public-goods:n=20", "groups:size=20", "allc", rounds=1))
    with pytest.raises(InputError, match="over 100 links"):
        make_structure(nx.complete_graph(15))
    with pytest.raises(InputError, match="over 100 links"):
        make_structure("hypercube_graph:n=6")


@pytest.mark.parametrize(("size", "degree"), [(150, 148), (150, 149), (101, 60), (16, 14)])
def test_a_dense_regular_graph_is_made(size, degree):
    structure, rng = make_structure(f"random-regular:{size=},{degree=}"), np.random.default_rng(0)
    first, second = (nx.Graph(structure.edges(make_game("dilemma"), rng).tolist()) for _ in "ab")
    assert len(first) == size and {it for _, it in first.degree} == {degree}
    assert nx.utils.graphs_equal(first, second) == (degree == size - 1)


def test_numbers_are_read_as_numbers():
    for spec in ("path_graph:size=1e2", "ring:size=1e2", {"name": "path_graph", "n": 100.0}):
        assert make_structure(spec).size == 100


@pytest.mark.parametrize(
    "spec",
    [
        "path_graph:size=ten",
        "path_graph:size=true",
        "path_graph:size=4,n=5",
        "grid_2d_graph:m=3,n=3,periodic=no",
        "gnp_random_graph:size=9,p=30",
        "gnp_random_graph:size=9,p=nan",
        "scale_free_graph:size=9",
        "kneser_graph:n=-1,k=2",
        {"name": "ring", "size": 9, "degree": True},
        {"name": "small-world", "size": 9, "rewiring": True},
        {"file": "net.csv", "ignore_weights": "no"},
    ],
    ids=str,
)
def test_an_argument_that_would_be_misread_is_refused(spec):
    with pytest.raises(InputError, match="Give|multigraph|refuses"):
        make_structure(spec)


def test_the_cure_for_a_graphs_weights_works(recwarn):
    graph = nx.karate_club_graph()
    with pytest.warns(ResultWarning, match=r'nx.set_edge_attributes\(G, 1, "weight"\)'):
        Design("dilemma", graph, "tft")
    nx.set_edge_attributes(graph, 1, "weight")
    Design("dilemma", graph, "tft")
    assert not recwarn
