import networkx as nx
import numpy as np
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import ReciprocityModel
from mesa_reciprocity.reports.network import network_layout, plot_network


def link_lengths(graph):
    places = network_layout(graph)
    return np.array([np.linalg.norm(places[a] - places[b]) for a, b in graph.edges])


def test_a_lattice_is_a_grid_whose_lines_pass_through_no_player():
    graph = ReciprocityModel(structure="lattice:size=25").graph
    assert sorted(link_lengths(graph)) == [1] * 40 + [4] * 10
    places, rewired = network_layout(graph), nx.Graph(graph)
    rewired.remove_edges_from([*rewired.edges(3), *rewired.edges(12)])
    rewired.add_edge(11, 13)
    figure = plot_network(rewired, dict.fromkeys(graph, 1), "cooperation", positions=places)
    lines = figure.axes[0].collections[0].get_segments()
    # Nine wrapping links are left, and each has two stubs.
    assert len(lines) == rewired.number_of_edges() + 9
    along = np.linspace(0, 1, 30)[:, None, None]
    points = np.vstack([np.vstack(line[:-1] + along * np.diff(line, axis=0)) for line in lines])
    for isolated in (3, 12):
        assert np.linalg.norm(points - places[isolated], axis=1).min() > 0.3


def test_a_ring_of_square_size_is_still_a_circle():
    graph = ReciprocityModel(structure="ring:size=49").graph
    radii = np.linalg.norm(list(network_layout(graph).values()), axis=1)
    assert radii.min() > 0.85 and link_lengths(graph).max() < 0.3


def test_other_layouts_follow_the_seed():
    graph = nx.barabasi_albert_graph(30, 2, seed=1)
    first, again, other = (list(network_layout(graph, seed).values()) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.allclose(first, other)


def test_each_node_gets_its_own_value_and_one_without_is_hollow():
    graph = nx.path_graph("abcd")
    places = {node: (index, 0) for index, node in enumerate("abcd")}
    figure = plot_network(graph, {"d": 0.9, "a": 0.1, "b": np.nan}, "share", positions=places)
    _, coloured, hollow = figure.axes[0].collections
    assert coloured.get_offsets()[:, 0].tolist() == [0, 3]
    assert coloured.get_array().tolist() == [0.1, 0.9]
    assert hollow.get_offsets()[:, 0].tolist() == [1, 2]
    assert figure.axes[1].get_ylabel() == "share"


def test_categories_get_a_legend():
    figure = plot_network(nx.path_graph(3), {0: "tft", 1: "_bots", 2: "tft"}, "rule")
    assert [text.get_text() for text in figure.legends[0].texts] == ["_bots", "tft"]


def test_refusals():
    with pytest.raises(InputError, match="Draw a subgraph"):
        plot_network(nx.empty_graph(2501), {}, "x")
    with pytest.raises(InputError, match="Key the values by node"):
        plot_network(nx.path_graph(3), {"0": 1}, "x")
