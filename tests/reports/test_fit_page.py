"""A fit's effects and its report, on a log whose every cell has a known rate."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit
from mesa_reciprocity.inference.posterior.factors import slope_warnings
from mesa_reciprocity.reports import (
    plot_memberships,
    plot_participants,
    plot_population,
    plot_predictions,
)
from mesa_reciprocity.reports.pages.fit import page
from mesa_reciprocity.reports.pages.fit_finding import finding
from mesa_reciprocity.reports.pages.fit_methods import methods

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

ML = {"method": "ml", "bootstrap": 0, "starts": 1, "seed": 0, "progress": False}
PRIOR = {"prior_only": True, "draws": 200, "seed": 0, "progress": False}
COIN = "coin:lapse=0"
# Of ten moves, those that are yes: for the young and the old, in each frame.
YES = {(False, "gain"): 2, (False, "loss"): 3, (True, "gain"): 4, (True, "loss"): 9}


@pytest.fixture(scope="module")
def log():
    rows = [
        (f"p{age}", age, frame, 2 * turn + (frame == "loss") + 1, turn < YES[age > 50, frame])
        for age, frame, turn in product((21, 30, 44, 52, 60, 75), ("gain", "loss"), range(10))
    ]
    log = pd.DataFrame(rows, columns=["participant", "age", "frame", "round", "action"])
    arm = np.where(log.age > 50, "old", "young")
    return log.assign(action=log.action.astype(int), decision="cooperate", others=1, arm=arm)


@pytest.fixture(scope="module")
def crossed(log):
    return fit(log, COIN, formulas="chance ~ I(age>50) * frame", **ML)


def contrast(fitted, level, baseline):
    return fitted.contrasts.set_index(["level", "baseline"])["mean"][level, baseline]


def test_groups_are_named_by_their_condition_and_the_interaction_is_a_contrast(crossed):
    rates = crossed.population.set_index("level")["mean"]
    assert rates["age>50, frame=loss"] == pytest.approx(0.9, abs=1e-3)
    assert rates["age<=50, frame=gain"] == pytest.approx(0.2, abs=1e-3)
    levels = [f"age>50 minus age<=50, frame={it}" for it in ("loss", "gain")]
    assert contrast(crossed, *levels) == pytest.approx((0.9 - 0.3) - (0.4 - 0.2), abs=1e-3)


def test_an_effect_is_contrasted_between_populations(log):
    fitted = fit(log, COIN, formulas="chance ~ frame", by="arm", **ML)
    levels = [f"frame=loss minus frame=gain, arm={it}" for it in ("young", "old")]
    assert contrast(fitted, *levels) == pytest.approx(-0.4, abs=1e-3)
    assert "for frame=loss against frame=gain [arm=old]" in finding(fitted)


@pytest.mark.parametrize(
    ("terms", "levels"),
    [
        ("I(age >= 70)", ["age<70", "age>=70"]),
        ("C(age < 25)", ["age>=25", "age<25"]),
        ("I(frame == 'loss')", ["frame!='loss'", "frame=='loss'"]),
        ("age + I(age > 50)", ["age<=50 at age=30", "age>50 at age=60"]),
        ("I(age > 25) + I(age > 50)", ["age<=25 & age<=50", "age>25 & age<=50", "age>25 & age>50"]),
    ],
)
def test_any_condition_makes_groups(log, terms, levels):
    table = fit(log, COIN, formulas=f"chance ~ {terms}", **PRIOR).population
    assert [level for level in table.level[table.parameter == "chance"] if level] == levels


@pytest.mark.parametrize(
    ("terms", "missing"),
    [
        ("I(age>50) * frame + (1 | participant)", "frame"),
        ("frame + (1 | session)", None),
        ("I(round>10) + frame + (frame | participant)", "I(round > 10)"),
        ("frame + (frame | participant)", None),
        ("frame + (1 | participant:frame)", None),
        ("age", None),
    ],
)
def test_a_missing_personal_slope_is_named_with_its_cure(log, terms, missing):
    def doubts(terms):
        return slope_warnings(fit(log, COIN, formulas=f"chance ~ {terms}", **PRIOR)._model)

    cure = f"+ ({missing} | participant)"
    assert [cure in it for it in doubts(terms)] == [True] * bool(missing)
    assert not missing or not doubts(f"{terms} {cure}")


def test_the_report_leads_with_the_effects_and_claims_nothing_that_the_fit_lacks(crossed):
    report = page(crossed)
    assert report.finding.startswith("The effect of I(age > 50) on chance is 0.4")
    assert "interaction of I(age > 50) and frame on chance is 0.4 for" in report.finding
    assert (report.plates[0].name, len(report.tables[0].rows)) == ("effects", 3)
    words = [
        report.finding,
        report.verdict,
        *(it.caption for it in (*report.plates, *report.tables)),
    ]
    assert "typical" not in " ".join(words) and "% interval" not in " ".join(words)
    assert all(axis.has_data() for it in report.plates for axis in it.figure.axes)


def test_the_line_is_the_expected_value_in_each_arm(log):
    by_round = plot_predictions(fit(log, COIN, by="arm", **ML)).axes[0]
    old, young = (it.get_ydata() for it in by_round.lines if it.get_label() == "fit")
    assert old == pytest.approx(0.65, abs=1e-3) and young == pytest.approx(0.25, abs=1e-3)
    assert [it.get_text() for it in by_round.get_legend().texts] == ["arm=old", "arm=young"]
    # One estimate still leaves chance in what three people do.
    assert np.ptp(by_round.collections[0].get_paths()[0].vertices[:, 1]) > 0.5


def test_memberships_are_split_by_the_formula_of_the_shares(log):
    fitted = fit(log, ["allc", "alld"], formulas="share ~ I(age>40)", **PRIOR)
    shown = [(it.get_title("left"), it.get_xlim()[1]) for it in plot_memberships(fitted).axes]
    assert shown == [("age<=40", 2), ("age>40", 4)]


def test_one_fit_per_person_reports_the_median(log):
    certain = log.assign(action=log.action.where(log.age != 75, 1))
    fitted = fit(certain[log.age != 21], COIN, pooling="none", **ML)
    assert fitted.population["mean"][0] == pytest.approx(0.65, abs=1e-3)
    assert "one fit per person" in finding(fitted)


def test_no_figure_of_a_plain_fit_is_empty(log):
    fitted = fit(log[log["round"] == 5], COIN, **ML)
    for draw in (plot_population, plot_participants, plot_predictions):
        assert [it.has_data() for it in draw(fitted).axes] == [True]


def test_the_interval_reaches_every_table_and_the_words(log):
    fitted = fit(log, COIN, interval=0.5, **PRIOR)
    lower = np.quantile(fitted.draws("coin", "chance"), 0.25, axis=0)
    assert fitted.participants["low"].tolist() == pytest.approx(lower)
    assert "(50%)" in finding(fitted)


def test_the_methods_credit_each_rule_and_state_the_memory():
    for memory in ("shared", "per-partner"):
        game = f"dilemma:memory={memory}"
        log = run(Design(game, "pairs:size=6", "tft:lapse=0.2", rounds=4), seed=0).log
        text = methods(fit(log, ["tft", "alld"], game=game, **PRIOR))
        assert f"`memory={memory}`" in text and "Axelrod 1980), alld," in text


def test_a_figure_without_room_for_every_contrast_says_so():
    person, turn = np.divmod(np.arange(27 * 4), 4)
    log = pd.DataFrame({"participant": person, "round": turn + 1, "action": turn % 2})
    how = {"method": "ml", "starts": 1, "bootstrap": 0, "progress": False}
    found = fit(log.assign(site=person.astype(str)), "coin:lapse=0", by="site", **how)
    plate = page(found).plates[0]
    assert len(plate.figure.axes[0].get_yticks()) == 24
    assert "Only 24 of 26 are drawn" in plate.caption
