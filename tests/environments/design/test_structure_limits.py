"""Structures past the limits are refused before they are made, whichever generator makes them."""

import inspect

import networkx as nx
import numpy as np
import pytest
from mesa_reciprocity.agents import InputError, ResultWarning
from mesa_reciprocity.environments import Design, make_game, run
from mesa_reciprocity.environments.design import structures
from mesa_reciprocity.environments.design.generator_sizes import FORMULAS, PILOTED, expected_size
from mesa_reciprocity.environments.design.generators import GENERATORS, UNPLAYABLE
from mesa_reciprocity.environments.design.structures import make_structure

# One call of each formula, and of each generator whose size is found from a smaller graph.
EXAMPLES = {
    "balanced_tree": {"r": 3, "h": 4},
    "barabasi_albert_graph": {"n": 80, "m": 30},
    "barbell_graph": {"m1": 20, "m2": 9},
    "binomial_tree": {"n": 6},
    "caveman_graph": {"l": 5, "k": 12},
    "circulant_graph": {"n": 50, "offsets": [1, 4, 9]},
    "ladder_graph": {"n": 40},
    "complete_graph": {"n": list("abcdefgh")},
    "gnm_random_graph": {"n": 40, "m": 300},
    "dorogovtsev_goltsev_mendes_graph": {"n": 5},
    "dual_barabasi_albert_graph": {"n": 200, "m1": 2, "m2": 9, "p": 0.3},
    "duplication_divergence_graph": {"n": 200, "p": 0.9},
    "gnp_random_graph": {"n": 90, "p": 0.3},
    "expected_degree_graph": {"w": [9] * 80},
    "extended_barabasi_albert_graph": {"n": 150, "m": 3, "p": 0.3, "q": 0.2},
    "gaussian_random_partition_graph": {"n": 150, "s": 20, "v": 10, "p_in": 0.5, "p_out": 0.1},
    "general_random_intersection_graph": {"n": 150, "m": 9, "p": [0.3] * 9},
    "geometric_soft_configuration_graph": {"beta": 2, "n": 150, "gamma": 3.5, "mean_degree": 8},
    "grid_2d_graph": {"m": 7, "n": 12},
    "grid_graph": {"dim": [3, 4, 5]},
    "havel_hakimi_graph": {"deg_sequence": [6] * 30},
    "hexagonal_lattice_graph": {"m": 20, "n": 15},
    "hypercube_graph": {"n": 6},
    "interval_graph": {"intervals": [(it, it + 5) for it in range(30)]},
    "joint_degree_graph": {"joint_degrees": {2: {2: 20, 3: 12}, 3: {2: 12, 3: 18}}},
    "k_random_intersection_graph": {"n": 200, "m": 20, "k": 2},
    "kneser_graph": {"n": 9, "k": 3},
    "LCF_graph": {"n": 14, "shift_list": [5, -5], "repeats": 7},
    "LFR_benchmark_graph": {"n": 250, "tau1": 3, "tau2": 1.5, "mu": 0.1, "average_degree": 5}
    | {"min_community": 20, "seed": 10},
    "lollipop_graph": {"m": 20, "n": 7},
    "mycielski_graph": {"n": 7},
    "newman_watts_strogatz_graph": {"n": 100, "k": 6, "p": 0.5},
    "partial_duplication_graph": {"N": 120, "n": 10, "p": 0.7, "q": 0.1},
    "planted_partition_graph": {"l": 4, "k": 25, "p_in": 0.6, "p_out": 0.1},
    "random_degree_sequence_graph": {"sequence": [3] * 20},
    "random_lobster_graph": {"n": 200, "p1": 0.6, "p2": 0.5},
    "random_partition_graph": {"sizes": [20, 50], "p_in": 0.6, "p_out": 0.1},
    "random_regular_graph": {"n": 40, "d": 7},
    "random_shell_graph": {"constructor": [(20, 40, 0.8), (30, 90, 0.8)]},
    "star_graph": {"n": 30},
    "sudoku_graph": {},
    "tadpole_graph": {"m": 9, "n": 20},
    "triangular_lattice_graph": {"m": 20, "n": 30},
    "turan_graph": {"n": 40, "r": 5},
    "uniform_random_intersection_graph": {"n": 200, "m": 20, "p": 0.15},
    "watts_strogatz_graph": {"n": 50, "k": 8, "p": 0.2},
    "windmill_graph": {"n": 6, "k": 9},
}
# They have n nodes and a few links for each, or need a graph or a function as an argument.
OTHERS = """cycle_graph empty_graph full_rary_tree path_graph wheel_graph random_powerlaw_tree
random_internet_as_graph random_labeled_tree random_labeled_rooted_tree random_unlabeled_tree
random_unlabeled_rooted_tree ego_graph line_graph inverse_line_graph random_kernel_graph
complete_multipartite_graph visibility_graph"""


def test_every_generator_has_a_known_size():
    assert {FORMULAS[name] for name in EXAMPLES} == set(FORMULAS.values())
    for name in GENERATORS.keys() - {*FORMULAS, *PILOTED, *UNPLAYABLE, *OTHERS.split()}:
        assert not structures.structure_keys(name), f"Add {name} to generator_sizes.py."


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_formula_gives_the_size_of_the_graph(name):
    generator = GENERATORS[name]
    random = "seed" in inspect.signature(generator).parameters
    graph = generator(**({"seed": 0} if random else {}) | EXAMPLES[name])
    nodes, links = expected_size(generator, EXAMPLES[name])
    # Within a factor: one draw of a random graph is not its expectation.
    factor = 2 if random else 1.15
    assert 1 / factor < nodes / len(graph) < factor
    assert 1 / factor < max(links, nodes) / max(graph.size(), len(graph)) < factor


@pytest.mark.parametrize(
    "spec",
    [
        "complete_graph:size=10001",
        "complete_graph:size=2e4",
        "grid_2d_graph:m=4000,n=4000",
        "balanced_tree:r=9,h=9",
        "balanced_tree:r=9,h=1e18",
        "hypercube_graph:n=23",
        "kneser_graph:n=1000000,k=500000",
        "gnp_random_graph:size=30000,p=0.5",
        "random_geometric_graph:size=2000000,radius=0.01",
        "waxman_graph:size=100000",
        "path_graph:size=" + "9" * 400,
        "ring:size=" + "9" * 400,
        "scale-free:size=1000000,degree=200",
        {"name": "grid_graph", "dim": [300, 300, 300]},
    ],
    ids=lambda spec: str(spec)[:40],
)
def test_a_structure_past_the_limits_is_never_made(spec, monkeypatch):
    monkeypatch.setattr(structures.Generated, "_generate", lambda *_: pytest.fail("It was made."))
    with pytest.raises(InputError, match="The structure has (over|too many)"):
        make_structure(spec)


def test_the_limits_hold_for_a_games_groups_and_for_a_graph(monkeypatch):
    monkeypatch.setattr(structures, "MAX_LINKS", 100)
    with pytest.raises(InputError, match="over 100 links"):
        run(Design("public-goods:n=20", "groups:size=20", "allc", rounds=1))
    with pytest.raises(InputError, match="over 100 links"):
        make_structure(nx.complete_graph(15))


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
        "gn_graph:size=9",
        "kneser_graph:n=-1,k=2",
        {"name": "ring", "size": 9, "degree": True},
        {"name": "small-world", "size": 9, "rewiring": True},
        {"file": "net.csv", "ignore_weights": "no"},
    ],
    ids=str,
)
def test_an_argument_that_would_be_misread_is_refused(spec):
    with pytest.raises(InputError, match="Give|Choose|refuses"):
        make_structure(spec)


def test_the_cure_for_a_graphs_weights_works(recwarn):
    graph = nx.karate_club_graph()
    with pytest.warns(ResultWarning, match=r'nx.set_edge_attributes\(G, 1, "weight"\)'):
        Design("dilemma", graph, "tft")
    nx.set_edge_attributes(graph, 1, "weight")
    Design("dilemma", graph, "tft")
    assert not recwarn
