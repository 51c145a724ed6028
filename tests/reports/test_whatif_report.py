import numpy as np
import pytest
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
    assert "untested" not in shown.verdict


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
    assert labels[:2] == ["Contribution (tokens)", "Points given per co-player"]
    assert "contribution goes from" in shown.finding and "80% interval" in shown.finding
    assert figures["network"].axes[0].collections[1].get_clim() == (0, 5)
