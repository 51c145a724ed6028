"""Effects in a recovery study: their true values, and the power that is counted."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import Assignment, Varying, make_rule
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import fit
from mesa_reciprocity.reports import report_html
from mesa_reciprocity.reports.pages.power import power_finding, power_parts
from mesa_reciprocity.scenarios import recover
from mesa_reciprocity.scenarios.power import CONTRAST, effects_table, sizes_table
from mesa_reciprocity.scenarios.refitting import _census
from mesa_reciprocity.scenarios.true_effects import effect_rows
from mesa_reciprocity.scenarios.true_rules import find_holders
from scipy.special import expit

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")


def coin(centre):
    chance = {"distribution": "uniform", "loc": centre - 0.1, "scale": 0.4 * centre}
    return {"name": "coin", "chance": chance}


def test_a_group_effect_is_reported_by_design():
    scenario = {
        "seed": 1,
        "rounds": 30,
        "replicates": 2,
        "game": "dilemma",
        "structure": {"name": "pairs", "size": 12},
        "players": {"a": {"rules": [coin(0.25)], "share": 0.5}, "b": {"rules": [coin(0.25)]}},
        "recover": {"formulas": "chance ~ players", "chains": 2, "draws": 30, "tune": 50},
        "vary": {"players.b.rules": [coin(0.25), coin(0.75)]},
    }
    found = recover(scenario, interval=0.99, workers=1, progress=False)
    none, large = found.effects.to_dict("records")
    assert (large["parameter"], large["level"]) == ("chance", "players=b")
    # The medians are 0.2 and 0.8.
    assert (none["true"], large["true"]) == (0, pytest.approx(0.6))
    assert none["coverage"] == 1 and large["mean"] == pytest.approx(0.6, abs=0.12)
    assert found.effects.filter(like="power").isna().all(axis=None) and found.sizes.empty
    assert power_finding(found).startswith("No power is given")
    assert "power" not in power_parts(found)[1][0].rows

    lows = [-1] * 4 + [0.1] * 36
    many = pd.DataFrame([large] * 40).assign(low=lows, high=1.0)
    found.effects = effects_table(many, ["players.b.rules"], 0.99)
    found.sizes = sizes_table(found.effects, ["players.b.rules"])
    page = report_html(found)
    assert "80% power is 12 participants, at 90%" in page and "99% interval" in page


def true_effects(players, rules, formula):
    design = Design("dilemma", "pairs:size=8", players, rounds=5)
    log = run(design, seed=0).log
    prior = fit(log, rules, formulas=formula, prior_only=True, draws=10)
    census = _census(design, np.array([0.5]), 0)
    holders = list(find_holders(census, prior.decision, list(players), prior.rules))
    return pd.DataFrame(effect_rows(prior, log, census, holders)).set_index(["rule", "level"])[
        "true"
    ]


class Tiring:
    def serves(self, decision):
        return True

    def assign(self, decision, seats):
        chance = Varying(lambda _, situation: expit(1 - 0.5 * situation["round"]))
        return [
            Assignment(
                make_rule("coin").serving(decision), np.arange(len(seats)), {"chance": chance}
            )
        ]


def test_an_effect_within_people_has_its_true_value():
    found = true_effects({"all": Group(Tiring())}, "coin", "chance ~ round")
    right = expit(1 - 0.5 * (3 + 2**0.5)) - expit(-0.5)
    assert found["coin", "round=mean+sd"] == pytest.approx(right, abs=1e-4)


def test_an_effect_on_shares_has_its_true_value():
    players = {"a": Group("tft", share=0.25), "b": Group("alld", share=0.25), "c": Group("tft")}
    found = true_effects(players, ["tft", "alld"], "share ~ players")
    assert found["alld"].tolist() == pytest.approx([1, 0, -1], abs=1e-5)


def test_power_counts_intervals_on_either_side_of_zero_and_finds_the_smallest_size():
    lows = {10: [-3, 0.5, -1, -1, -1], 20: [0.5, 0.5, 0.5, 1.5, -1], 30: [0.5] * 5}
    rows = [(size, size, 1.0, low, low + 1, low + 2) for size in lows for low in lows[size] * 8]
    found = pd.DataFrame(
        rows, columns=["structure.size", "participants", "true", "low", "mean", "high"]
    )
    table = effects_table(found.assign(**dict.fromkeys(CONTRAST, "x")), ["structure.size"], 0.9)
    assert table["power"].tolist() == [0.4, 0.8, 1]
    assert table["coverage"].tolist() == [0.8, 0.8, 1]
    assert table["bias"].tolist() == pytest.approx([-1.1, 0.4, 0.5])
    assert table["power_se"][1] == pytest.approx(0.4 / 40**0.5)
    assert sizes_table(table, ["structure.size"])["participants"].tolist() == [20]
    assert not sizes_table(table[:1], ["structure.size"])["reached"].item()
