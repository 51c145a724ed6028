import numpy as np
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.reports.pages.heat_map import heat_map_plates, plot_heat_map
from mesa_reciprocity.scenarios import simulate


def sweep(vary):
    scenario = {"structure": "pairs", "players": {"rules": ["allc"]}, "rounds": 1, "vary": vary}
    return simulate(scenario, replicates=2, seed=1, workers=1, progress=False)


def test_each_cell_is_its_condition_whatever_the_order_of_the_values():
    result = sweep({"game.name": ["donation", "snowdrift"], "game.b": [5, 3, 4], "game.c": [2, 1]})
    panels = [it for it in plot_heat_map(result, "payoff").axes if it.images]
    benefit, cost = np.meshgrid([3, 4, 5], [1, 2])
    for axes, expected in zip(panels, (benefit - cost, benefit - cost / 2), strict=True):
        assert np.asarray(axes.images[0].get_array()) == pytest.approx(expected)
        assert (axes.get_xlabel(), axes.get_ylabel()) == ("b", "c")
        assert axes.images[0].get_clim() == (1, 4.5)
    assert [it.name for it in heat_map_plates(result)] == ["heat_map"]


def test_one_numeric_key_makes_none():
    result = sweep({"game.R": [3, 4], "game.summed": [False, True]})
    assert heat_map_plates(result) == []
    with pytest.raises(InputError, match="two keys"):
        plot_heat_map(result)
