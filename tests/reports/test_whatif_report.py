import numpy as np
import pytest
from matplotlib.colors import to_hex
from mesa_reciprocity.reports.pages.whatif import page
from mesa_reciprocity.scenarios import simulate

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

PLAYERS = {"kind": {"rules": "coin:chance=0.6"}, "mean": {"rules": "alld", "share": 0.5}}
BASE = {"seed": 1, "rounds": 3, "replicates": 2, "structure": "ring:size=8", "players": PLAYERS}


@pytest.fixture(scope="module")
def swept():
    result = simulate(BASE | {"vary": {"game.T": [4, 5], "players.kind.chance": [0.5, 0.7]}})
    shown = page(result)
    return result, shown, {it.name: it.figure for it in shown.plates}


def test_the_title_and_finding_name_the_game_network_and_groups(swept):
    _, shown, _ = swept
    assert shown.title == "What if: the dilemma game on a ring, with kind and mean"
    assert "0.000 to 0.000 among mean" in shown.finding
    assert "dilemma, played on a ring by 8 players: kind (coin:chance=0.5 or" in shown.finding
    assert "about these rules" not in shown.finding and "8 agents played" in shown.experiment


def test_figures_are_split_by_group(swept):
    result, _, figures = swept
    means = result.summary.query("statistic == 'cooperation'").groupby("players")["mean"]
    dots = [it.get_xdata() for it in figures["summary"].axes[0].lines if it.get_marker() == "o"]
    np.testing.assert_allclose(dots, [means.get_group(it) for it in ("all", "kind", "mean")])
    panels = figures["rounds_by_group"].axes
    assert [it.get_title("left") for it in panels] == ["kind", "kind", "mean", "mean"]
    assert not np.any([it.get_ydata() for it in panels[2].lines])
    assert {"heat_map_by_group", "network_groups"} <= figures.keys()


def test_shares_have_a_fixed_colour_scale(swept):
    _, _, figures = swept
    assert figures["heat_map"].axes[0].images[0].get_clim() == (0, 1)
    assert figures["network"].axes[0].collections[1].get_clim() == (0, 1)


def test_a_stage_that_comes_and_goes_has_its_statistics():
    scenario = {
        "game": "public-goods:r=1.6,endowment=5",
        "structure": "groups:size=8,members=4",
        "players": {"rules": ["conditional-contributor", "punisher"]},
        "vary": {"game.punishment": [0, 3]},
    }
    shown = page(simulate(BASE | scenario, interval=0.8))
    figures = {it.name: it.figure for it in shown.plates}
    labels = [it.get_xlabel() for it in figures["summary"].axes]
    assert labels[0] == "Contribution (tokens)" and "Points given per co-player" in labels
    assert "contribution goes from" in shown.finding and "80% interval" in shown.finding
    assert figures["network"].axes[0].collections[1].get_clim() == (0, 5)


def test_a_sweep_over_a_number_is_a_curve_and_an_intervention_is_marked():
    change = {"interventions": {"round": 3, "game": {"noise": 0.1}}, "players": {"rules": "allc"}}
    result = simulate(BASE | change | {"vary": {"interventions.1.game.noise": [0.4, 0, 0.1]}})
    axes = result.plot("summary").axes[0]
    rows = result.summary.query("statistic == 'cooperation'").iloc[[1, 2, 0]]
    assert axes.get_xlabel() == "noise after the intervention"
    np.testing.assert_allclose(axes.lines[0].get_data(), [[0, 0.1, 0.4], rows["mean"]])
    assert axes.collections[0].get_paths()[0].vertices[:, 1].min() == rows.low.min()
    assert result.plot("rounds").axes[0].lines[-1].get_xdata()[0] == 2.5


def test_long_names_shrink_no_network_and_a_group_keeps_its_colour():
    def drawn(first, second):
        players = {first: {"rules": "allc"}, second: {"rules": "alld", "count": 2}}
        figures = {
            plate.name: plate.figure for plate in page(simulate(BASE | {"players": players})).plates
        }
        network = figures["network_groups"]
        network.draw_without_rendering()
        dots = {
            len(each.get_offsets()): to_hex(each.get_facecolor()[0])
            for each in network.axes[0].collections[1:3]
        }
        lines = {
            line.get_ydata()[0]: line.get_color().lower()
            for line in figures["rounds"].axes[0].lines
        }
        assert (dots[6], dots[2]) == (lines[1], lines[0])
        return network.axes[0].get_window_extent().width

    assert drawn("zealous " * 20, "aloof " * 20) == pytest.approx(drawn("a", "b"), rel=0.05)
