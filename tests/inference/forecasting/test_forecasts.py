"""The logs are simulated, so that what a forecast should find is known."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.cli import main
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import check, fit
from mesa_reciprocity.inference.evidence import evidence_for
from mesa_reciprocity.inference.forecasting import replaying
from mesa_reciprocity.inference.forecasting.folds import nested_folds
from mesa_reciprocity.inference.forecasting.forecasting import forecast
from mesa_reciprocity.inference.forecasting.track_record import open_track_record
from scipy.special import expit

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

ML = {"method": "ml", "starts": 1, "bootstrap": 0, "seed": 0, "progress": False}
QUICK = {"replicates": 40, "seed": 0, "workers": 1}
GAME = "dilemma:R=@R,S=0,T=5,P=1"
REWARDS = (2.0, 2.5, 3.0, 3.5, 4.0, 4.5)


def chance_at(R):
    return expit(2 * (R - 3))


def session(R, chance, seed, size=20):
    design = Design(f"dilemma:R={R}", f"pairs:size={size}", f"coin:chance={chance}", rounds=[3, 5])
    log = run(design, seed=seed).log.drop(columns="intended")
    others = log.groupby(["match", "round"]).action.transform(
        lambda it: it.set_axis(log.participant[it.index])[log.partner[it.index]].to_numpy()
    )
    return log.assign(session=f"s{seed}", R=R, arm=f"R{R}", others=others).drop(columns="partner")


@pytest.fixture(scope="module")
def log():
    sessions = [session(R, chance_at(R), seed) for seed, R in enumerate(REWARDS)]
    return pd.concat(sessions, ignore_index=True)


def fitted(log, formula="chance ~ R", **more):
    return fit(log, "coin:lapse=0", game=GAME, formulas=formula or (), **ML | more)


@pytest.fixture(scope="module")
def fits(log):
    return {"sloped": fitted(log), "flat": fitted(log, None)}


@pytest.fixture(scope="module")
def found(fits):
    return forecast(fits, leave_out="arm", folds=4, **QUICK)


def rows_of(found, name):
    return found.forecasts[found.forecasts.fit == name].set_index(found.settings["by"])


def test_the_true_model_comes_true_and_a_flat_one_gives_the_others_mean(log, found):
    people = log.groupby("arm").action.mean()
    sloped, flat, others = (rows_of(found, it) for it in ("sloped", "flat", "mean of the others"))
    assert sloped.people.tolist() == pytest.approx(people.tolist())
    assert sloped["mean"].tolist() == pytest.approx(chance_at(np.array(REWARDS)), abs=0.05)
    folds = [[0, 4], [1, 5], [2], [3], [0, 4], [1, 5]]
    expected = [people.drop(people.index[it]).mean() for it in folds]
    assert others["mean"].tolist() == pytest.approx(expected)
    assert flat["mean"].tolist() == pytest.approx(expected, abs=0.02)
    errors = found.errors.set_index("fit")
    assert errors.index[0] == "sloped"
    assert errors.mae["flat"] == pytest.approx((flat["mean"] - people).abs().mean())
    assert errors.session_mse["flat"] == pytest.approx(((flat["mean"] - people) ** 2).mean())
    assert errors.round_mae["sloped"] < 0.1 < errors.round_mae["flat"]
    assert "paired at random" in found.notes[0]


def test_the_regression_is_a_line_through_the_other_conditions(log, found):
    means = log.groupby("R").action.mean()
    line = np.polyfit(means.drop(3.0).index, means.drop(3.0), 1)
    assert rows_of(found, "regression")["mean"]["R3.0"] == pytest.approx(np.polyval(line, 3.0))


def test_a_wrong_model_gets_much_wider_intervals_than_a_right_one(found):
    errors = found.errors.set_index("fit")
    # Chance alone gives 0.13 at most, and the conditions' means lie 0.8 apart.
    assert errors.width["flat"] > max(0.6, 2 * errors.width["sloped"])
    assert errors.coverage["flat"] >= 5 / 6


def test_no_left_out_move_reaches_its_forecast(log, found):
    scrambled, left_out = log.copy(), log.arm.isin(["R2.0", "R4.0"])
    rng = np.random.default_rng(0)
    for name in ("action", "others", "payoff"):
        scrambled.loc[left_out, name] = rng.choice([0, 1, np.nan], left_out.sum())
    again = forecast({"sloped": fitted(scrambled)}, leave_out="arm", folds=4, **QUICK)
    for name in ("sloped", "regression", "mean of the others"):
        before, after = (rows_of(it, name)[["mean", "low", "high"]] for it in (found, again))
        assert before.loc[["R2.0", "R4.0"]].equals(after.loc[["R2.0", "R4.0"]])
        assert not before.loc["R3.0"].equals(after.loc["R3.0"])


@pytest.mark.parametrize(("conditions", "count"), [(5, 5), (6, 2), (9, 3), (18, 5), (23, 23)])
def test_an_inner_leave_out_never_sees_its_fold(conditions, count):
    folds = nested_folds(list(range(conditions)), count)
    assert sorted(it for fold in folds for it in fold.left_out) == list(range(conditions))
    for fold in folds:
        assert len(fold.inner) >= 3
        for trial in fold.inner:
            assert fold.left_out | trial.tested <= trial.unseen < set(range(conditions))
            assert not fold.left_out & trial.tested


@pytest.mark.validate
def test_another_log_is_forecast_from_its_design_alone(fits):
    other = pd.concat([session(R, 0.5, seed, 40) for seed, R in ((10, 2.25), (11, 3.75))])
    # With one person gone, someone is left over in every match.
    other = other[other.participant != "1"]
    told = forecast(fits["sloped"], log=other, by="arm", **QUICK)
    rows = told.forecasts[told.forecasts.fit == "coin:lapse=0"]
    assert rows["mean"].tolist() == pytest.approx(chance_at(np.array([2.25, 3.75])), abs=0.04)
    assert rows.people.tolist() == pytest.approx(other.groupby("arm").action.mean().tolist())
    assert set(rows.interval) == {"chance and error"}
    blank = other.assign(action=np.nan).drop(columns=["others", "payoff"])
    again = forecast(fits["sloped"], log=blank, by="arm", **QUICK).forecasts
    assert again[["mean", "low", "high"]].equals(told.forecasts[["mean", "low", "high"]])
    checked = check(fits["sloped"], log=other, by="arm", replicates=40, seed=0).overall
    assert checked["mean"].tolist() == pytest.approx(rows["mean"].repeat(2).tolist(), abs=0.02)
    assert checked.n.tolist() == [39 * 8] * 4


def test_under_five_conditions_the_interval_is_chance_only(log):
    few = forecast(fitted(log.query("R < 3.9")), leave_out="arm", **QUICK | {"replicates": 400})
    row = rows_of(few, "coin:lapse=0").loc["R3.0"]
    assert row.interval == "chance only" and "chance only" in few.warnings[0]
    assert row.high - row.low == pytest.approx(3.29 * (0.25 / 160) ** 0.5, abs=0.02)


@pytest.mark.validate
def test_the_command_resumes_and_leaves_a_track_record(log, fits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # It varies within a session, so a fit does not keep it.
    log.assign(half=log.arm + log.match.astype(str)).to_csv("log.csv", index=False)
    fits["flat"].save("flat", report=False)
    command = "forecast flat --leave-out arm --by half --folds 4 --replicates 20 --workers 1"
    assert "--log" in CliRunner().invoke(main, command).output
    command += " --log log.csv --out told"
    calls, played = [], replaying._played

    def failing(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return played(*arguments)

    monkeypatch.setattr(replaying, "_played", failing)
    assert CliRunner().invoke(main, command).exit_code == 1
    done = CliRunner().invoke(main, command)
    assert "Resuming: 3 of 10" in done.output and len(calls) == 11
    assert "12 unseen values of half" in done.output
    assert not (tmp_path / "told.parts").exists()
    forecasts = pd.read_csv("told/forecasts.csv").query("fit == 'flat'")
    assert list(forecasts)[:7] == ["half", "fit", "statistic", "people", "mean", "low", "high"]
    record = open_track_record("told", fitted(log, None, seed=5))
    misses = forecasts.people - forecasts["mean"]
    assert record.mae["cooperation"] == pytest.approx(misses.abs().mean(), abs=1e-4)
    assert record.errors["cooperation"].sd == pytest.approx((misses**2).mean() ** 0.5, abs=0.01)
    assert record.errors["cooperation"].widened(0.5, 0.45, 0.55, 0.9)[0] < 0.1
    assert (record.settings.R.min(), record.settings.R.max()) == (2, 4.5)
    with pytest.raises(InputError, match="another model"):
        open_track_record("told", fits["sloped"])
    (tmp_path / "told/forecast.json").write_text(json.dumps({"format": 1}))
    with pytest.raises(InputError, match="damaged"):
        open_track_record("told", fits["flat"])


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ({}, {}, "Say what to forecast"),
        ({}, {"leave_out": "action"}, "by their moves"),
        ({}, {"leave_out": "participant"}, "whole groups or sessions"),
        ({}, {"leave_out": "arm", "folds": 7}, "too few for 7 folds"),
        ({"formula": None, "by": "arm"}, {"leave_out": "arm"}, "without --by arm"),
        ({"formula": "chance ~ arm"}, {"leave_out": "arm"}, "none for R2"),
        ({"formula": "chance ~ others"}, {"leave_out": "arm"}, "none of the recorded moves"),
    ],
)
def test_what_cannot_be_forecast_is_refused(log, model, settings, message):
    with pytest.raises(InputError, match=message):
        forecast(fitted(log, **model), **settings, **QUICK)


@pytest.mark.validate
def test_proposers_need_responders_and_responders_get_the_offers():
    roles = {
        "a": Group("coin:decision=propose,chance=0.8", share=0.5),
        "b": Group("coin:decision=accept,chance=0.3"),
    }
    log = run(Design("ultimatum", "pairs:size=40", roles, rounds=20), replicates=2, seed=0).log
    proposers, responders = (
        fit(log, "coin:lapse=0", decision=it, **ML) for it in ("propose", "accept")
    )
    with pytest.raises(InputError, match="--other-role"):
        forecast(proposers, leave_out="session", **QUICK)
    both = forecast(proposers, leave_out="session", other_role=responders, **QUICK).forecasts
    assert set(both.statistic) == {"generosity", "offer"}
    assert both.query("statistic == 'generosity'")["mean"].tolist() == pytest.approx(
        [0.8] * 6, abs=0.05
    )
    alone = forecast(responders, leave_out="session", **QUICK)
    assert alone.forecasts["mean"].tolist() == pytest.approx([0.3] * 6, abs=0.05)
    assert "offers are replayed" in alone.notes[0]


@pytest.mark.validate
def test_each_person_takes_the_rules_of_both_stages_from_their_own_population():
    game = "public-goods:n=4,r=1.6,endowment=4,punishment=3,points=3"
    logs = []
    for city, gives, points in (("a", 1, 0), ("b", 3, 2)):
        rules = [
            f"fixed-amount:decision={name},amount={it},spread=0.5"
            for name, it in (("contribute", gives), ("punish", points))
        ]
        played = run(
            Design(game, "groups:size=8", Group(rules), rounds=6), replicates=2, seed=0
        ).log
        logs.append(played.assign(city=city, session=city + played.session))
    log = pd.concat(logs, ignore_index=True)
    gives, punishes = (
        fit(log, "fixed-amount:spread=0.5,lapse=0.001", game=game, decision=it, by="city", **ML)
        for it in ("contribute", "punish")
    )
    assert "--other-role" in check(punishes, replicates=20).warnings[-1]
    for one, other in ((gives, punishes), (punishes, gives)):
        found = check(one, other_role=other, players="new", replicates=20, seed=0)
        assert found.overall["mean"].tolist() == pytest.approx(
            found.overall.people.tolist(), abs=0.1
        )
        assert len(found.overall) == 4
    antisocial = found.statistics.query("statistic == 'antisocial'")
    assert antisocial["mean"].tolist() == pytest.approx(antisocial.people.tolist(), abs=0.15)
    told = forecast(punishes, leave_out="session", by="city", other_role=gives, **QUICK)
    own = told.forecasts[told.forecasts.fit.str.startswith("fixed")]
    assert own.statistic.tolist() == ["punishment", "antisocial"] * 2
    assert own["mean"].tolist() == pytest.approx(own.people.tolist(), abs=0.15)


def test_the_baselines_stay_within_the_range_of_the_moves(log):
    """A mean near 0 or 1 plus the others' course by round would leave it."""
    steep = log.assign(action=1.0 * (log["round"] < 2 * log.R - 3)).drop(columns="payoff")
    courses = forecast(fitted(steep, None), leave_out="arm", folds=2, **QUICK).courses
    line = courses.query("fit == 'regression'")["mean"]
    assert (line.min(), line.max()) == (0, 1)


def test_fitted_sessions_are_left_out_and_public_studies_give_the_error_among_strangers():
    pairs, strangers = (
        run(Design("dilemma", f"{name}:size=20", "coin", rounds=10), seed=seed).log.assign(
            session=name, arm=name
        )
        for seed, name in enumerate(("pairs", "well-mixed"))
    )
    people, evidence = fit(pairs, "coin:lapse=0", **ML), evidence_for("dilemma")
    found = forecast({"fit": people}, log=pd.concat([pairs, strangers]), by="arm", **QUICK)
    [row] = rows_of(found, "fit").itertuples()
    moved = evidence.record.set_index("kind").ignored["strangers"]
    reach = np.hypot(evidence.margin(moved), 1.645 * (0.25 / 200) ** 0.5)
    assert row.Index == "well-mixed" and not found.warnings
    assert (row.high - row.low) / 2 == pytest.approx(reach, abs=0.01)
    with pytest.raises(InputError, match="Every session of --log was fitted"):
        forecast(people, log=pairs, **QUICK)


@pytest.mark.parametrize(
    ("game", "statistics"),
    [(None, ["contribution"]), ("public-goods:r=2,endowment=50", ["contribution", "efficiency"])],
)
def test_efficiency_is_forecast_only_where_the_return_is_known(game, statistics):
    rule = "fixed-amount:amount=42,spread=8"
    design = Design("public-goods:endowment=50", "groups:size=16", rule, rounds=5)
    log = run(design, replicates=2, seed=0).log.drop(columns="payoff")
    fitted = fit(log, "fixed-amount", game=game, **ML | {"starts": 10})
    found = forecast(fitted, leave_out="session", **QUICK).forecasts
    assert found.statistic.unique().tolist() == statistics
    means = found.query("statistic == 'contribution'")["mean"]
    assert means.tolist() == pytest.approx([log.action.mean()] * len(means), abs=3)
