"""Prediction errors, and the Bayesian norm learner, against plain loops."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import log_likelihood
from scipy.special import expit

OFFERS = [3, 9, 14, 1, 8, 10, 2, 12]
ACCEPTED = [0, 1, 1, 0, np.nan, 1, 0, 1]
ULTIMATUM = pd.DataFrame(
    {"participant": "a", "round": range(1, 9), "offer": OFFERS, "pie": 20, "action": ACCEPTED}
)
OWN, OTHER = [1, 1, 0, 1, 0, 0, 1, 1], [1, 0, 0, 1, 1, 0, 0, 1]
DILEMMA = pd.DataFrame({"participant": "a", "round": range(1, 9), "action": OWN, "others": OTHER})
GAME, PAYOFF = "dilemma:R=3,S=0,T=5,P=1", {(1, 1): 3, (1, 0): 0, (0, 1): 5, (0, 0): 1}


def errors(rule):
    return log_likelihood(DILEMMA, rule, game=GAME).prediction_error


def test_the_bayesian_norm_takes_in_the_offer_before_the_choice():
    norm, weight, chances, surprises = 10, 4, [], []
    for offer in OFFERS:
        surprises.append(offer - norm)
        norm, weight = (weight * norm + offer) / (weight + 1), weight + 1
        gain = offer - 1.5 * max(norm - offer, 0) - 2 * max(offer - norm, 0)
        chances.append(expit(0.5 * gain))
    # The rule counts in per cent, so in a pie of 20 its amounts are five times as large.
    rule = "bayesian-norm:envy=1.5,guilt=2,sensitivity=0.1"
    found = log_likelihood(ULTIMATUM, rule).set_index("round")
    assert np.allclose(found.p, np.array(chances)[found.index - 1])
    assert np.allclose(found.prediction_error, 5 * np.array(surprises)[found.index - 1])


def test_a_norm_moves_by_its_rate_times_the_error():
    found = log_likelihood(ULTIMATUM.fillna(1), "norm-learning:rate=0.3")
    assert found.prediction_error.iloc[0] == 15 - 50
    assert np.allclose(np.diff(found.norm), 0.3 * found.prediction_error[:-1])


@pytest.mark.parametrize("conditioned", [False, True])
def test_q_learning_has_the_temporal_difference(conditioned):
    values, last, expected = {}, None, []
    for moves in zip(OWN, OTHER, strict=True):
        now = moves if conditioned else None
        before, after = (values.setdefault(key, [0, 0]) for key in (last, now))
        expected.append(PAYOFF[moves] + 0.5 * max(after) - before[moves[0]])
        before[moves[0]] += 0.4 * expected[-1]
        last = now
    assert np.allclose(
        errors(f"q-learning:rate=0.4,discount=0.5,conditioned={conditioned}"), expected
    )


def test_an_attraction_moves_by_the_error_over_the_experience():
    attractions, experience, expected = np.zeros(2), 1, []
    for own, other in zip(OWN, OTHER, strict=True):
        grown = 0.8 * 0.7 * experience + 1
        gains = [PAYOFF[move, other] * (1 if move == own else 0.5) for move in (0, 1)]
        learned = (0.8 * experience * attractions + gains) / grown
        expected.append((learned - attractions)[own] * grown)
        attractions, experience = learned, grown
    assert np.allclose(errors("ewa:retention=0.8,cumulation=0.3,imagination=0.5"), expected)


def test_responses_and_aspirations_compare_the_payoff_with_their_standard():
    paid = np.array([PAYOFF[moves] for moves in zip(OWN, OTHER, strict=True)])
    before = [0, *(PAYOFF[moves] for moves in zip(OWN[1:], OTHER, strict=False))]
    assert np.allclose(errors("logit-response"), paid - before)
    assert np.allclose(errors("bush-mosteller:aspiration=2"), paid - 2)


def test_a_proposer_who_is_always_accepted_is_ever_less_surprised():
    log = pd.DataFrame({"round": [1, 2, 3]}).assign(
        participant="a", decision="propose", generous=50, selfish=20, action=0, others=1
    )
    assert np.allclose(log_likelihood(log, "cox-proposer").prediction_error, [1 / 2, 1 / 3, 1 / 4])


def test_a_threshold_is_surprised_by_the_lowest_offer():
    rules = ["fixed-amount:amount=40,decision=offer", "track-lowest:rate=0.5,first=0"]
    log = run(Design("dual-ultimatum", "pairs", Group(rules), rounds=3), seed=0).log
    found = log_likelihood(log, rules[1], game="dual-ultimatum")
    assert np.allclose(found[found.participant == "1"].prediction_error, [40, 20, 10])


def test_an_unknown_outcome_has_no_error():
    log = DILEMMA.assign(others=DILEMMA.others.mask(DILEMMA["round"] == 3))
    found = log_likelihood(log, "q-learning", game=GAME).prediction_error
    assert list(found.isna()) == list(log.others.isna())
