import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.cli import main
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import bids_events, fit

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

RULE = "norm-learning:envy=2,sensitivity=0.2,rate=0.3"
FIRST = "sub-1/func/sub-1_task-ug_run-01_events.tsv"


@pytest.fixture(scope="module")
def log():
    game = "ultimatum:offers=5|10|20|30|40|50,shuffle=true"
    log = run(Design(game, "pairs", RULE, rounds=80), seed=0).log
    scan, trial = np.divmod(log["round"] - 1, 40)
    log = log.assign(run=scan + 1, onset=10.0 * trial + 4, duration=2.0, kind=trial % 2)
    log.loc[log["round"] == 7, ["action", "intended", "duration"]] = np.nan
    return log


@pytest.fixture(scope="module")
def fitted(log):
    return fit(log, RULE, prior_only=True, draws=20, seed=0)


def by_hand(log):
    """Participant 1's norm and utility before each choice."""
    norm, rows = 50.0, []
    for offer in log[log.participant == "1"].offer:
        rows.append((norm, offer - 2 * max(norm - offer, 0)))
        norm += 0.3 * (offer - norm)
    return pd.DataFrame(rows, columns=["norm", "utility"])


def test_modulators_are_the_rules_utility_and_state(log, fitted):
    files = bids_events(fitted, log.sample(frac=1, random_state=0), task="ug", wide=True).files
    assert len(files) == 4
    found = pd.concat([files[FIRST], files[FIRST.replace("run-01", "run-02")]], ignore_index=True)
    assert found.loc[6, ["trial_type", "duration"]].tolist() == ["missed", 0]
    assert found.loc[6, ["norm", "utility"]].isna().all()
    assert np.allclose(found[["norm", "utility"]].drop(6), by_hand(log).drop(6))


def test_each_condition_has_centred_modulators(log, fitted):
    events = bids_events(fitted, log, task="ug", condition="kind", modulators=["utility"])
    means = events.files[FIRST].groupby("trial_type").modulation.mean().round(9).to_dict()
    assert means == {
        "kind_0": 1,
        "kind_0_utility": 0,
        "kind_1": 1,
        "kind_1_utility": 0,
        "missed": 1,
    }


def test_nilearn_finds_a_signal_planted_with_the_events(log, fitted, tmp_path, monkeypatch):
    glm = pytest.importorskip("nilearn.glm.first_level")
    from nibabel import Nifti1Image

    monkeypatch.chdir(tmp_path)
    fitted.save("fit", report=False)
    log.to_csv("log.csv", index=False)
    done = CliRunner().invoke(main, "events fit log.csv --task ug --out bids")
    assert done.exit_code == 0, done.output
    assert "modulation" in json.loads((tmp_path / "bids/task-ug_events.json").read_text())

    times, rng = np.arange(210) * 2.0, np.random.default_rng(0)
    truth = by_hand(log)[:40].assign(onset=10.0 * np.arange(40) + 4).drop(6)
    voxels = rng.normal(size=(4, 4, 4, len(times)))
    for number, name in enumerate(("utility", "norm")):
        timing = truth.onset, np.full(39, 2.0), truth[name] - truth[name].mean()
        signal = glm.compute_regressor(np.array(timing), "glover", times)[0][:, 0]
        voxels[number, 0, 0] += signal / signal.std()
    mask = Nifti1Image(np.ones((4, 4, 4), np.uint8), np.eye(4))
    model = glm.FirstLevelModel(t_r=2.0, mask_img=mask, signal_scaling=False)
    model.fit(Nifti1Image(voxels, np.eye(4)), events=f"bids/{FIRST}")
    for number, name in enumerate(("utility", "norm")):
        z = model.compute_contrast(name).get_fdata()
        assert np.argwhere(abs(z) > 4).tolist() == [[number, 0, 0]]
        assert z.max() > 6


def test_a_modulator_may_be_an_error_or_any_column_of_the_log(log, fitted):
    rated = log.assign(rating=log["round"] ** 2)
    names = ["prediction_error", "rating", "round"]
    found = bids_events(fitted, rated, task="ug", modulators=names, wide=True).files[FIRST].drop(6)
    offers = log[log.participant == "1"].offer.to_numpy()
    assert np.allclose(found.prediction_error, (offers - by_hand(log).norm)[:40].drop(6))
    assert list(found.round_value) == list(found.index + 1)
    assert list(found.rating) == list((found.index + 1) ** 2)


def test_a_modulator_that_nearly_equals_the_offer_is_pointed_out(log, fitted):
    names = ["utility", "norm"]
    doubts = bids_events(fitted, log, task="ug", modulators=names).notes
    assert [text.split()[0] for text in doubts if "nearly equals the offer" in text] == ["utility"]


@pytest.mark.parametrize(
    "values", [(-0.5, 0.5), (True, False), ("in", "out"), ("a b", "missed"), ("2nd", "low-risk")]
)
def test_nilearn_takes_every_name_in_a_contrast(log, values):
    contrasts = pytest.importorskip("nilearn.glm.contrasts")
    log = log.assign(kind=np.where(log.kind, *values))
    mixture = fit(log, [RULE, "fehr-schmidt"], prior_only=True, draws=20, seed=0)
    wanted = [name for name in mixture.state_columns if name.endswith("utility")]
    events = bids_events(mixture, task="ug", condition="kind", modulators=wanted)
    names = events.files[FIRST].trial_type.unique().tolist()
    assert len(names) == 2 * 3 + 1
    vectors = [contrasts.expression_to_contrast_vector(f"2 * {name}", names) for name in names]
    assert np.array_equal(vectors, 2 * np.eye(len(names)))


def test_a_default_modulator_that_repeats_another_is_left_out(log):
    rules = ["fehr-schmidt:envy=1,guilt=0", "fehr-schmidt:envy=2,guilt=0"]
    mixture = fit(log, rules, prior_only=True, draws=20, seed=0)
    events = bids_events(mixture, task="ug")
    assert len(events.settings["modulators"]) == 1 and not events.warnings
    assert "the second is left out" in events.notes[0]
    both = bids_events(mixture, task="ug", modulators=mixture.state_columns)
    assert len(both.settings["modulators"]) == 2 and "hardly tell them apart" in both.warnings[0]


def test_a_saved_fit_asks_for_its_log(log, fitted, tmp_path):
    fitted.save(folder := tmp_path / "fit", report=False)
    done = CliRunner().invoke(main, ["events", str(folder), "--task=ug", f"--out={tmp_path}/out"])
    assert "Name the fitted log" in done.output
    saved, fresh = bids_events(folder, log, task="ug"), bids_events(fitted, task="ug")
    pd.testing.assert_frame_equal(saved.trials, fresh.trials)


def test_fsl_gets_three_columns_for_every_regressor_in_every_run(log, fitted, tmp_path):
    bids_events(fitted, log, task="ug", wide=True).write(tmp_path)
    truth = by_hand(log)[:40].drop(6)
    run = tmp_path / "fsl/sub-1_task-ug_run-01"
    expected = [10.0 * truth.index + 4, np.full(39, 2.0), truth.norm - truth.norm.mean()]
    assert np.allclose(np.loadtxt(run / "norm.txt").T, expected)
    assert list(np.loadtxt(run / "missed.txt")) == [64, 0, 1]
    assert list(np.loadtxt(run.with_name("sub-1_task-ug_run-02") / "missed.txt")) == [0, 0, 0]
    described = json.loads((tmp_path / "dataset_description.json").read_text())
    assert described.keys() >= {"Name", "BIDSVersion", "GeneratedBy"}


def test_ids_that_repeat_across_sessions_get_files_of_their_own(log):
    twice = pd.concat([log, log.assign(session="day 2")])
    files = bids_events(fit(twice, RULE, prior_only=True, draws=20), twice, task="ug").files
    assert {it.split("/")[0] for it in files} == {"sub-1x1", "sub-1x2", "sub-day2x1", "sub-day2x2"}


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda log: log.drop(columns="run"), {}, "Round 41 of participant 1 starts before"),
        (lambda log: log.assign(action=1 - log.action), {}, "the log that was fitted"),
        (lambda log: log[1:], {}, "the log that was fitted"),
        (lambda log: log.assign(onset=log.onset.shift()), {}, "has no onset"),
        (lambda log: log, {"duration": -1}, "has no duration"),
        (lambda log: log, {"onset": "onsets"}, "Did you mean 'onset'"),
        (lambda log: log, {"modulators": ["nrom"]}, "Did you mean 'norm'"),
        (lambda log: log.assign(face="a"), {"modulators": ["face"]}, "--condition face"),
        (lambda log: log.assign(bids_name="../x"), {}, "not the path of a BIDS file"),
        (lambda log: log, {"task": "../x"}, "letters and digits"),
    ],
)
def test_bad_timing_is_named(log, fitted, change, settings, message):
    with pytest.raises(InputError, match=message):
        bids_events(fitted, change(log), **{"task": "ug"} | settings)
