"""Default ranges and priors: the currency changes nothing, and no cap shapes an estimate."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError, Rule, list_rules, make_rule
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit, log_likelihood
from mesa_reciprocity.inference.model.specification import Specification
from scipy.special import expit

ML = {"method": "ml", "bootstrap": 0, "starts": 2, "seed": 0, "cores": 1, "progress": False}
PAYOFFS = {"R": 30, "S": -5, "T": 50, "P": 10}


def reads_payoffs(name):
    if not issubclass(list_rules()[name], Rule):
        return False
    try:
        fields = make_rule(name).serving(COOPERATE).reads().all
    except InputError:
        return False
    return any("payoff" in field or field in (*PAYOFFS, "foregone", "delta") for field in fields)


def game(rate):
    return {"name": "dilemma", "continuation": 0.8} | {k: v * rate for k, v in PAYOFFS.items()}


@pytest.fixture(scope="module")
def cents():
    players = "q-learning:rate=0.4,sensitivity=0.08"
    return run(Design(game(1), "pairs:size=12", players, rounds=[30, 10]), seed=0).log


@pytest.mark.parametrize("rule", list(filter(reads_payoffs, list_rules())))
def test_each_point_of_the_prior_explains_the_moves_alike_in_any_currency(cents, rule):
    found = []
    for rate in (1, 0.01, 1000):
        log = cents.assign(payoff=cents.payoff * rate)
        predictors = Specification(rule, game(rate)).prepare(log).model.predictors
        priors = {name: predictor.prior for name, predictor in predictors.items()}
        values = {name: float(prior.value(prior.location + 0.7)) for name, prior in priors.items()}
        logs = log_likelihood(log, {"name": rule} | values, game=game(rate)).log_likelihood
        found.append([*logs, *(prior.width + prior.spread for prior in priors.values())])
    assert np.ptp(found, axis=0).max() < 1e-6 < np.ptp(logs)


def test_payoffs_that_only_the_log_records_set_the_scale(cents):
    log = cents[["participant", "match", "round", "decision", "action", "payoff"]]
    fits = [fit(log.assign(payoff=log.payoff * rate), "q-learning", **ML) for rate in (1, 1e-4)]
    large, small = (found.population.set_index("parameter")["mean"] for found in fits)
    assert small["rate"] == pytest.approx(large["rate"], rel=1e-3)
    assert small["sensitivity"] == pytest.approx(large["sensitivity"] * 1e4, rel=1e-3)
    assert large["sensitivity"] == pytest.approx(0.08, rel=0.4)


def test_a_steep_responder_is_not_held_down():
    offers = np.repeat([29.5, 29.75, 30, 30.25, 30.5], 1000)
    chances = expit(5 * (offers - 30) + offers / (100 - offers))
    log = pd.DataFrame({"participant": "a", "round": np.arange(5000) + 1, "offer": offers})
    log = log.assign(action=(np.arange(5000) % 1000 < 1000 * chances).astype(int), pie=100)
    found = fit(log, "cox-responder:lapse=0,reference=30", **ML)
    assert found.population["mean"].item() == pytest.approx(5, rel=0.01)
    assert not found.diagnostics["at_edge"]
