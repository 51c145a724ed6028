import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError, make_rule
from mesa_reciprocity.reports import report_html
from mesa_reciprocity.scenarios import recover
from mesa_reciprocity.scenarios.recovery import _confusion

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

SAMPLER = {"chains": 2, "draws": 50, "tune": 100}
COX = {
    "name": "cox-responder",
    "reference": {"distribution": "uniform", "loc": 15, "scale": 24},
    "alpha": 0.3,
}
RESPONDERS = {
    "seed": 1,
    "rounds": 50,
    "replicates": 2,
    # In other units than per cent, which the refit must not apply twice.
    "game": {"name": "ultimatum", "pie": 10, "offers": [1, 2, 3, 4, 5]},
    "structure": {"size": 12},
    "players": {"people": {"rules": [COX]}},
    "recover": SAMPLER,
}


@pytest.fixture(scope="module")
def responders():
    vary = {"players.people.rules": ["self-regarding", COX]}
    return recover(RESPONDERS | {"vary": vary}, workers=1)


def test_each_generating_rule_is_chosen(responders):
    counts = responders.confusion.pivot(index="generating", columns="chosen", values="count")
    assert list(counts) == list(counts.index) == ["cox-responder", "self-regarding"]
    assert counts.to_numpy().tolist() == [[2, 0], [0, 2]]


def test_the_measures_follow_from_the_estimates(responders):
    chosen = "parameter == 'reference' and unit == 'participant'"
    found, rows = responders.parameters.query(chosen).iloc[0], responders.estimates.query(chosen)
    each = [np.corrcoef(it["true"], it["mean"])[0, 1] for _, it in rows.groupby("replicate")]
    assert found["correlation"] == pytest.approx(np.mean(each)) and found["correlation"] > 0.8
    assert found["bias"] == pytest.approx((rows["mean"] - rows["true"]).mean())
    assert abs(found["bias"]) < 3
    covered = (rows["low"] <= rows["true"]) & (rows["true"] <= rows["high"])
    assert found["coverage"] == covered.mean() and found["estimates"] == 24


def test_a_populations_truth_is_its_median_and_not_its_samples(responders):
    rows = responders.estimates.query("parameter == 'reference' and unit == 'population'")
    assert rows["true"].tolist() == pytest.approx([27, 27], abs=0.3)


def test_the_report_states_the_choice(responders):
    assert "is top for 4 of 4 experiments" in report_html(responders)


def test_ties_are_counted_beside_the_top():
    ranked = {"chosen": ["tft", "wsls", "wsls", "wsls"], "tied": ["", "allc\ntft", "tft", ""]}
    choices = pd.DataFrame(ranked).assign(decision="cooperate", unit="experiment", generating="tft")
    table = _confusion(choices, [], {COOPERATE: [*map(make_rule, ("tft", "wsls", "allc"))]})
    assert table[["count", "share", "tied"]].T.values.tolist() == [
        [1, 3, 0],
        [0.25, 0.75, 0],
        [2, 0, 1],
    ]


def test_true_values_beyond_the_fitted_range_are_pointed_out(responders):
    assert "not inside" not in " ".join(responders.warnings)
    narrow = {"recover": SAMPLER | {"priors": "alpha:high=0.2,typical=0.1"}, "replicates": 1}
    narrow["recover"] |= {"chains": 1, "draws": 10, "tune": 10}
    warned = " ".join(recover(RESPONDERS | narrow, workers=1).warnings)
    assert "100.0% of the true values of alpha" in warned


def test_two_rules_of_one_name_are_not_taken_for_one():
    twins = [type("Twin", (type(make_rule(it)),), {})() for it in ("logit", "cox-responder")]
    with pytest.raises(InputError, match="both called twin"):
        recover(RESPONDERS | {"recover": {"rules": twins}})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"recover": {"rules": "cox-respondr"}}, "'cox-responder'"),
        ({"recover": {"rules": "tft"}}, "decides none of accept"),
        ({"recover": {"draw": 5}}, "'draws'"),
        ({"recover": {"decision": "acept"}}, "'accept'"),
        ({"recover": {"players": "peple"}}, "'people'"),
        ({"recover": {"formulas": "referense ~ 1"}}, "'referense'.*'reference'"),
        ({"recover": {"formulas": "reference ~ mood"}}, "column 'mood'"),
        ({"recover": {"priors": "alpha:typicl=1"}}, "'typical'"),
        ({"interventions": {"round": 2, "rules": "self-regarding"}}, "Drop interventions"),
        ({"replicates": 100_001}, "limit is 100,000"),
        (
            {
                "replicates": None,
                "recover": {"formulas": "alpha ~ round"},
                "vary": {"rounds": [*range(1, 1002)]},
            },
            "has 100,100 experiments",
        ),
    ],
)
def test_a_mistake_is_named_before_any_fit(keys, message, monkeypatch):
    monkeypatch.delattr("mesa_reciprocity.scenarios.recovery.map_parts")
    with pytest.raises(InputError, match=message):
        recover(RESPONDERS | keys)
