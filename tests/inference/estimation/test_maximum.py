"""Maximum likelihood where it could be falsely sure: on ridges, and short of a range's end."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, ResultWarning
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit, load_fit, log_likelihood
from scipy.special import expit

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

ML = {"method": "ml", "seed": 1, "cores": 1, "progress": False}


@pytest.fixture(scope="module")
def dilemmas():
    rule = "memory-one:cc=0.85,cd=0.3,dc=0.6,dd=0.15,first=0.5"
    return run(Design("dilemma", "pairs:size=30", rule, rounds=30), seed=1).log


def test_a_ridge_is_named_and_not_counted(dilemmas):
    with pytest.warns(ResultWarning, match="ridge: .*cc.* and lapse can change.*lapse=0"):
        free = fit(dilemmas, "memory-one", bootstrap=5, **ML)
    held = fit(dilemmas, "memory-one:lapse=0", bootstrap=5, **ML)
    assert held.diagnostics["converged"] and not free.diagnostics["converged"]
    assert free.n_parameters == held.n_parameters == 5
    assert free.diagnostics["aic"] == pytest.approx(held.diagnostics["aic"], abs=1e-4)
    assert free.population.query("parameter in ['cc', 'lapse']").low.isna().all()
    assert held.population.low.notna().all()


def test_rules_that_a_log_cannot_tell_apart_are_a_ridge():
    log = run(Design("dilemma", "pairs:size=10", "allc", rounds=5), seed=1).log
    rules = ["allc:lapse=0.1", "tft:lapse=0.1", "alld:lapse=0.1"]
    with pytest.warns(ResultWarning, match="share of allc:lapse=0.1 and the share of tft"):
        assert fit(log, rules, bootstrap=0, **ML).n_parameters == 1


def responders(people, rounds, rng):
    """They hold a fixed norm, which is norm learning at the end of its rate's range."""
    offer = rng.choice(np.arange(5, 55, 5), (people, rounds))
    action = rng.random(offer.shape) < expit(0.1 * (offer - np.maximum(50 - offer, 0)))
    who, turn = np.indices(offer.shape)
    columns = {"participant": who, "round": turn + 1, "offer": offer, "action": action * 1}
    return pd.DataFrame({name: it.ravel() for name, it in columns.items()})


def test_a_maximum_at_the_end_of_a_range_is_found():
    log = responders(2, 2000, np.random.default_rng(1))
    truth = log_likelihood(log, "norm-learning:envy=1,sensitivity=0.1,rate=0").log_likelihood.sum()
    found = fit(log, "norm-learning", bootstrap=0, **ML)
    assert found.diagnostics["log_likelihood"] >= truth


def test_only_an_end_that_the_fit_set_is_warned_of():
    log = pd.DataFrame({"participant": 1, "round": range(1, 11), "action": 1})
    natural = fit(log, "coin:lapse=0", **ML)
    assert not natural.warnings and "chance lies at an end" in " ".join(natural.notes)
    assert natural.population["low"].isna().all()
    capped = fit(log, "coin:lapse=0", priors="chance:high=0.8", **ML)
    assert "favour a value beyond it" in capped.warnings[0]


def test_each_person_alone_gets_their_own_share():
    counts = [1, 4, 7, 10]
    rows = [(who, t + 1, float(t < n)) for who, n in enumerate(counts) for t in range(10)]
    log = pd.DataFrame(rows, columns=["participant", "round", "action"])
    found = fit(log, "coin:lapse=0", pooling="none", **ML)
    assert "1 of 4 participants, such as 3, an estimate lies at" in " ".join(found.notes)
    np.testing.assert_allclose(found.participants["mean"], np.divide(counts, 10), atol=1e-4)
    assert found.n_parameters == 4 and found.participants.low.isna().all()


def test_memory_follows_the_rows_when_one_history_is_long():
    rng = np.random.default_rng(1)
    log = pd.concat([responders(3000, 2, rng), responders(1, 3000, rng).assign(participant="long")])
    log = log.astype({"participant": str}).reset_index(drop=True)
    tracemalloc.start()
    scored = log_likelihood(log, "norm-learning")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # A grid of participants × the longest history would take 72 MB.
    assert peak < 20e6
    for _, rows in scored.query("participant in ['7', '2999', 'long']").groupby("participant"):
        norm = np.append(50, rows.norm[:-1] + 0.1 * (rows.offer - rows.norm)[:-1])
        np.testing.assert_allclose(rows.norm, norm)


@pytest.fixture(scope="module")
def shuffled(dilemmas):
    log = dilemmas.assign(half=np.where(dilemmas["round"] % 2, "a", "b")).sample(
        frac=1, random_state=1
    )
    log = log.reset_index(drop=True)
    return log, fit(log, "coin:lapse=0", score_where="half == 'a'", starts=1, bootstrap=0, **ML)


def test_a_mask_means_the_same_rows_however_it_is_given(shuffled, tmp_path):
    log, found = shuffled
    found.save(tmp_path / "fit", report=False)
    chance, later = log.action[log.half == "a"].mean(), log[log.half == "b"]
    each = np.log(np.where(later.action, chance, 1 - chance))
    expected = pd.Series(each, later.participant).groupby(level=0).sum()
    for result in (found, load_fit(tmp_path / "fit")):
        for mask in (log.half == "b", "half == 'b'", result.trials.half == "b"):
            held = result.held_out_log_likelihood(mask, new_participants=False)
            np.testing.assert_allclose(held.log_likelihood, expected[held.participant], rtol=1e-4)
    again = found.refit(score_where=log.half == "b")
    assert again.population["mean"].item() == pytest.approx(later.action.mean(), abs=1e-5)
    with pytest.raises(InputError, match="does not tell which"):
        found.held_out_log_likelihood((log.half == "b").rename(index=str), new_participants=False)


def test_any_change_to_a_saved_log_is_refused(shuffled, tmp_path):
    shuffled[1].save(tmp_path / "fit", report=False)
    file = tmp_path / "fit" / "log.parquet"
    pd.read_parquet(file).assign(payoff=1.0).to_parquet(file)
    with pytest.raises(InputError, match="have changed since"):
        load_fit(tmp_path / "fit")


def test_a_share_at_zero_lies_inside_its_interval():
    log = run(Design("dilemma:noise=0.1", "pairs:size=20", "tft:lapse=0.1", rounds=20), seed=1).log
    table = fit(log, ["tft", "alld", "allc"], starts=2, bootstrap=10, **ML).population
    assert table.query("parameter == 'share'")["mean"].tolist() == pytest.approx(
        [1, 0, 0], abs=1e-5
    )
    assert table["mean"].between(table["low"], table["high"]).all()
