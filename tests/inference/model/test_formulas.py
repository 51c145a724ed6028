"""What formulas mean: against Bambi's design matrices, and the personal terms that are added."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference.model.formulas import make_formula
from mesa_reciprocity.inference.model.specification import Specification

BAMBI = json.loads((Path(__file__).parents[2] / "fixtures/bambi/matrices.json").read_text())
TABLE = pd.DataFrame(BAMBI["table"]).assign(session="1")
WEIGHTS = 1 / TABLE.groupby("participant")["x"].transform("size").to_numpy()


def formula(right, pooling="partial", table=TABLE, **more):
    return make_formula(right, table, WEIGHTS, pooling, slopes=pooling != "complete", **more)


def names(groups):
    return sorted(group.name for group in groups)


def same_span(ours, theirs):
    both = np.hstack([ours, theirs])
    return {np.linalg.matrix_rank(each, 1e-6) for each in (ours, theirs, both)} == {ours.shape[1]}


@pytest.mark.parametrize("right", BAMBI["formulas"])
def test_common_terms_are_bambis(right):
    theirs, terms = np.array(BAMBI["formulas"][right]["common"]), formula(right).common
    ours = terms.matrix(TABLE)
    assert same_span(np.column_stack([np.ones(len(ours)), ours]), theirs)
    # The two releases of the library choose different bases for one spline.
    if terms.names and "bs" not in right:
        np.testing.assert_allclose(ours * terms.unit + terms.centre, theirs[:, 1:], atol=1e-8)


@pytest.mark.parametrize("right", [right for right in BAMBI["formulas"] if "|" in right])
def test_group_terms_are_bambis(right):
    theirs = {
        name.replace("site:", ""): term for name, term in BAMBI["formulas"][right]["groups"].items()
    }
    ours = formula(right)
    assert names(ours.groups) == sorted(theirs)
    together = {group for block in ours.correlated for group in block}
    for group in ours.groups:
        level = TABLE.groupby(list(group.factor), sort=False).ngroup()
        assert level.tolist() == pd.factorize(np.array(theirs[group.name]["level"]))[0].tolist()
    # Correlated terms may be any mixture of each other. Any other may only be rescaled.
    for block in [*ours.correlated, *([group] for group in set(ours.groups) - together)]:
        assert same_span(
            np.column_stack([group.loading(TABLE) for group in block]),
            np.column_stack([theirs[group.name]["loading"] for group in block]),
        )


@pytest.mark.parametrize(
    ("right", "correlated"),
    [
        ("(x | participant)", [["1|participant", "x|participant"]]),
        ("(1 | participant) + (x | participant)", [["1|participant", "x|participant"]]),
        ("(x || participant)", []),
        ("(1 | participant) + (0 + x | participant)", []),
        ("(0 + arm | site)", [["arm[a]|site", "arm[b]|site"]]),
        ("(x | site / participant)", [["1|participant", "x|participant"], ["1|site", "x|site"]]),
        ("x", [["1|participant", "x|participant"]]),
    ],
)
def test_terms_are_correlated_as_in_lme4(right, correlated):
    assert sorted(map(names, formula(right).correlated)) == correlated


@pytest.mark.parametrize(
    ("right", "added"),
    [
        ("x + age", "(x | participant)"),
        ("arm * cue + (1 | site)", "(cue | participant)"),
        ("arm / x", "(x | participant)"),
        ("x * cue", "(x + cue + x:cue || participant)"),
        ("I(x > 4) + I(x + 10 * age > 300)", "(I(x > 4) | participant)"),
        ("age * arm", ""),
        ("x + (1 | participant)", ""),
        ("cue + (1 | participant:cue)", ""),
    ],
)
def test_what_varies_within_people_gets_a_personal_slope(right, added):
    found = formula(right)
    assert found.added == added
    assert names(found.groups) == names(formula(f"{right} + {added or 1}").groups)


@pytest.mark.parametrize(
    ("pooling", "lapse", "chance"),
    [("partial", 2, 2), ("none", 2, 2), ("complete", 0, 0), ({"lapse": "complete"}, 0, 2)],
)
def test_only_pooling_that_is_asked_for_removes_the_slope(pooling, lapse, chance):
    log = TABLE.assign(round=TABLE.groupby("participant").cumcount() + 1, action=TABLE.x % 2)
    asked = Specification("coin", formulas=["lapse ~ x", "chance ~ x"], pooling=pooling)
    predictors = asked.prepare(log.assign(decision="cooperate")).model.predictors
    assert [len(predictors[key].groups) for key in ("lapse", "chance")] == [lapse, chance]
    assert bool(predictors["chance"].formula.correlated) == (pooling not in ("none", "complete"))


@pytest.mark.parametrize("factor", ["site / participant", "site:participant", "code"])
def test_a_factor_whose_levels_are_the_participants_is_their_one_intercept(factor):
    groups = formula(f"(1 | {factor})", table=TABLE.assign(code="x" + TABLE.participant)).groups
    assert [group.name for group in groups if group.factor != ("site",)] == ["1|participant"]


def test_a_minus_applies_after_a_power():
    terms = formula("exp(-x^2)").common
    raw = terms.matrix(TABLE) * terms.unit + terms.centre
    np.testing.assert_allclose(raw[:, 0], np.exp(-(TABLE.x**2)), atol=1e-12)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + x^2", r"a square is I\(x\^2\)"),
        ("(x + cue)^1000000000", "crosses terms"),
        ("x cue", "'cue' is not joined"),
        ("(x | site / participant) + (x | participant)", "twice"),
    ],
)
def test_a_term_that_would_be_dropped_is_refused(right, message):
    with pytest.raises(InputError, match=message):
        formula(right)


def test_the_first_version_keeps_its_meaning():
    old = formula("scale(age) * arm + x + (1 | site / participant) + (0 + cue | site)", version=1)
    assert names(old.groups) == [
        *("1|participant", "1|site", "1|site:participant", "cue[g]|site", "cue[h]|site")
    ]
    assert not old.correlated
    ages = TABLE[["age", "arm", "x"]].drop_duplicates()["age"]
    raw = old.common.matrix(TABLE) * old.common.unit + old.common.centre
    np.testing.assert_allclose(raw[:, 0], (TABLE.age - ages.mean()) / ages.std(ddof=0))
    assert np.average(old.groups[2].loading(TABLE), weights=WEIGHTS) == pytest.approx(0)
