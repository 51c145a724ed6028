"""Saved fits, and players drawn from them. Draws come from the priors, so nothing is compiled."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.agents.assignment import Seats
from mesa_reciprocity.agents.decisions import ACCEPT, Fields
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit, load_fit
from scipy import stats
from scipy.special import expit, logit

DRAWS = 20
PAIRS = {"name": "pairs", "size": 6}


@pytest.fixture(scope="module")
def log():
    game = "ultimatum:choice_sets=60/40|40/20|30/10"
    log = run(Design(game, PAIRS, ["cox-proposer", "cox-responder"], rounds=6), seed=1).log
    odd = log["participant"].astype(int) % 2 == 1
    return log.assign(
        diagnosis=np.where(odd, "patient", "control"),
        cue=np.where(log["round"] % 2 == 1, "face", "none"),
        email="private",
    )


def drawn(log, rules="cox-responder", **options):
    return fit(log, rules, **options, prior_only=True, draws=DRAWS, seed=1)


@pytest.fixture(scope="module")
def varied(log):
    return drawn(
        log, formulas=["reference ~ (1|choice_set)", "alpha ~ diagnosis + cue + (1|participant)"]
    )


def assign(source, size, draws, seed=0):
    draw_keys = (np.array(draws) + 0.5) / DRAWS
    seats = Seats(np.repeat(range(len(draws)), size), draw_keys, np.random.default_rng(seed), None)
    return source.assign(ACCEPT, seats)


def at(varying, size, **terms):
    return varying.value(np.arange(size), Fields({"match": 1, "round": 1} | terms))


def one(result, name, draw):
    return result.posterior["posterior"][name].isel(chain=0, draw=draw)


def test_new_players_of_a_replicate_come_from_one_draw_of_the_population(log):
    result = drawn(log)
    [assignment] = assign(result, 500, [3, 11])
    for values, draw in zip(assignment.values["reference"].reshape(2, -1), (3, 11), strict=True):
        mean, sd = (
            one(result, f"reference.{part}", draw) for part in ("intercept", "sd[1|participant]")
        )
        assert stats.kstest(logit(values / 100), stats.norm(mean, sd).cdf).pvalue > 1e-3
    np.testing.assert_allclose(assignment.values["lapse"][500:], one(result, "lapse", 11).item())


def test_fitted_players_are_the_participants_themselves(log):
    result = drawn(log)
    [assignment] = assign(result.players("fitted", participants=[(1, 4), (1, 2)]), 2, [7])
    np.testing.assert_allclose(
        assignment.values["alpha"], result.draws("cox-responder", "alpha")[7, [3, 1]], 1e-5
    )
    [assignment] = assign(result.players("fitted"), 12, [7])
    assert pd.Series(assignment.notes["fitted_participant"]).value_counts().tolist() == [2] * 6


def test_choice_sets_are_matched_by_amounts_and_unseen_ones_drawn_once_per_draw(varied):
    source = varied.players()

    def shift(generous, selfish, seed):
        reference = assign(source, 3, [5], seed)[0].values["reference"]
        there, base = (
            at(reference, 3, generous=g, selfish=s) for g, s in ((generous, selfish), (60.0, 40.0))
        )
        return logit(there / 100) - logit(base / 100)

    effects = one(varied, "reference.effect[1|choice_set]", 5).to_series()
    np.testing.assert_allclose(shift(30.0, 10.0, 0), effects["30/10"] - effects["60/40"], 1e-4)
    unseen = np.concatenate([shift(90.0, 5.0, seed) for seed in (0, 1)])
    np.testing.assert_allclose(unseen, unseen[0])
    assert unseen[0] != pytest.approx(shift(80.0, 5.0, 0)[0])


def test_covariates_come_from_given_or_the_situation_or_the_participants_rows(varied):
    def alpha(given, **terms):
        value = assign(varied.players(given=given), 4, [2])[0].values["alpha"]
        return logit((at(value, 4, **terms) if terms else value) / 1e4)

    by_diagnosis, by_cue = one(varied, "alpha.slopes", 2).values
    face = alpha({"diagnosis": "control", "cue": "face"})
    np.testing.assert_allclose(alpha({"diagnosis": "patient", "cue": "face"}) - face, by_diagnosis)
    np.testing.assert_allclose(alpha({"diagnosis": "control"}, cue="none") - face, by_cue)
    np.testing.assert_allclose(alpha({"diagnosis": "control"}, round=2) - face, by_cue)
    np.testing.assert_allclose(alpha({"diagnosis": "control"}, round=7), face)


def test_a_mixture_supplies_rules_and_discrete_values_in_its_shares(log):
    result = drawn(log, ["minimum-offer", "always-accept"], by="diagnosis")
    assignments = assign(result.players(given={"diagnosis": "patient"}), 20_000, [4])
    share, minima = (
        one(result, name, 4).sel(population="patient")
        for name in ("share", "minimum-offer.minimum.share")
    )
    assert len(assignments[0].seats) / 20_000 == pytest.approx(share[0].item(), abs=0.012)
    counts = np.bincount(assignments[0].values["minimum"].astype(int) // 5, minlength=11)
    assert stats.chisquare(counts, minima * counts.sum()).pvalue > 1e-3


def test_players_act_on_their_drawn_values(log):
    source = pickle.loads(pickle.dumps(drawn(log, "logit").players()))
    design = Design("ultimatum:offers=10", PAIRS, [source], rounds=3)
    played = run(design, replicates=3, seed=1, probabilities=True)
    rows = played.log.merge(played.players, on=["session", "participant"])
    accept = rows["lapse"] / 2 + (1 - rows["lapse"]) * expit(10 * rows["sensitivity"])
    np.testing.assert_allclose(rows["p_simulated"], np.where(rows["action"], accept, 1 - accept))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "fited"}, "Did you mean 'fitted'"),
        ({"given": {"diagnosys": "control"}}, "Did you mean 'diagnosis'"),
        ({"given": {"diagnosis": "patiant"}}, "Did you mean 'patient'"),
        ({"participants": [(1, 99)]}, "no participant 99"),
    ],
)
def test_bad_requests_for_players(varied, arguments, message):
    with pytest.raises(InputError, match=message):
        varied.players(**arguments)


def test_without_pooling_there_are_no_new_players(log):
    with pytest.raises(InputError, match="no population"):
        drawn(log, pooling="none").players()


def test_a_saved_fit_reopens_the_same_and_keeps_no_unused_column(varied, tmp_path):
    varied.save(tmp_path / "fit", report=False)
    again = load_fit(tmp_path / "fit")
    for name, table in varied.tables().items():
        pd.testing.assert_frame_equal(again.tables()[name], table)
    assert set(again.log["decision"]) == {"accept", "propose"}
    assert {"cue", "diagnosis"} <= set(again.log) and "email" not in {*again.log, *again.trials}
    assert again.coverage["choice_sets"] == ["30/10", "40/20", "60/40"]
    assert again.refit(score_where="round < 3").scored.sum() == 12
    assert (
        again.refit().data_digest
        == varied.data_digest
        != again.refit(where="round < 3").data_digest
    )


def test_a_fit_travels_to_workers(varied):
    again = pickle.loads(pickle.dumps(varied))
    pd.testing.assert_frame_equal(again.trials, varied.trials)
    assert again.versions == varied.versions != {}
    assert len(pickle.dumps(varied.players())) < 30_000


def test_simulating_from_a_saved_fit_imports_no_sampler(varied, tmp_path):
    varied.save(tmp_path / "fit", report=False)
    script = """
import sys
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import load_fit
players = ["cox-proposer", load_fit(sys.argv[1])]
run(Design("ultimatum", {"name": "pairs", "size": 4}, players, rounds=3), seed=1)
assert not {"pymc", "pytensor", "nutpie"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "fit"], check=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(format=4), "has format 4"),
        (lambda saved: saved.pop("settings"), "is damaged"),
        (lambda saved: saved["settings"].update(rules=["mine.py:Mine"]), "--allow-code"),
        (
            lambda saved: saved["settings"].update(formulas=["alpha ~ open(cue)"]),
            "Unknown function",
        ),
        (lambda saved: saved["priors"].pop("alpha"), "have changed since"),
    ],
)
def test_a_fit_that_cannot_be_trusted_is_not_opened(varied, tmp_path, change, message):
    varied.save(tmp_path / "fit", report=False)
    record = json.loads((file := tmp_path / "fit" / "fit.json").read_text())
    change(record)
    file.write_text(json.dumps(record))
    with pytest.raises(InputError, match=message):
        load_fit(tmp_path / "fit")
