import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, Real, ResultWarning, Rule, ops
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit, log_likelihood
from scipy.special import expit


def responders(**columns):
    return pd.DataFrame({"participant": "a", "round": range(1, 5)} | columns)


def test_norm_learning_follows_its_equations_and_learns_from_a_missed_offer():
    offers, actions = [40, 10, 20, 30], [1, np.nan, 0, 1]
    rule = "norm-learning:envy=1.5,sensitivity=0.1,rate=0.25,lapse=0.1"
    rows = log_likelihood(responders(offer=offers, action=actions), rule)
    norms = [50, 47.5, 38.125, 33.59375]
    utility = np.array(offers) - 1.5 * np.maximum(np.subtract(norms, offers), 0)
    accept = 0.05 + 0.9 * expit(0.1 * utility)
    assert rows["norm"].tolist() == norms
    np.testing.assert_allclose(rows["p"], accept)
    np.testing.assert_allclose(
        rows["log_likelihood"], np.log([accept[0], np.nan, 1 - accept[2], accept[3]])
    )


def test_a_move_is_scored_as_intended_or_else_through_the_noise():
    log = responders(intended=[1, np.nan, np.nan, 0], action=[0, 1, 0, 0], others=1)
    rows = log_likelihood(log, "allc:lapse=0.2", game="dilemma:noise=0.1")
    np.testing.assert_allclose(rows["p_observed"], [0.9, 0.82, 0.18, 0.1])


def test_a_rule_does_not_learn_from_an_unknown_outcome():
    log = responders(action=1, others=[0, np.nan, 0, 0])
    assert log_likelihood(log, "cure")["gap"].tolist() == [0, 1, 1, 2]


def test_row_order_and_other_participants_lengths_change_nothing():
    design = Design("dilemma:noise=0.1", {"name": "pairs", "size": 6}, "roth-erev", rounds=9)
    log = run(design, seed=1, probabilities=True).log
    log = log.assign(others=log.merge(
        log, left_on=["partner", "round"], right_on=["participant", "round"]
    )["action_y"].to_numpy()).drop(columns="partner")  # fmt: skip
    ragged = log[log["round"] <= 3 + log["participant"].astype(int)].sample(frac=1, random_state=0)
    rows = log_likelihood(ragged, "roth-erev", game="dilemma:noise=0.1")
    assert len(rows) == len(ragged) < len(log)
    np.testing.assert_allclose(rows["p_observed"], rows["p_simulated"])


def test_values_give_each_participant_their_own_and_leave_the_rest_unscored():
    log = pd.DataFrame({"participant": [1, 2, 3], "round": 1, "offer": 40, "action": 1})
    values = pd.DataFrame({"participant": [2, 1], "sensitivity": [0.1, 0.05]})
    rows = log_likelihood(log, "logit", values=values)
    np.testing.assert_allclose(rows["p_observed"], [expit(2), expit(4), np.nan])


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        ("logit:sensitivity=fit", {}, "sensitivity of logit has no value"),
        ("logit:sensitivity=@speed", {}, "needs a number"),
        ("tft", {"decision": "accept"}, "decides 'cooperate'"),
        ("logit", {"values": pd.DataFrame({"participant": ["a"], "x": 1})}, "no column for"),
        ("logit", {"values": pd.DataFrame({"participant": ["z"], "lapse": 0.1})}, "Check the ids"),
    ],
)
def test_bad_input(rule, options, message):
    with pytest.raises(InputError, match=message):
        log_likelihood(responders(offer=40, action=1), rule, **options)


def test_an_untraced_rule_lapses_among_the_amounts_within_its_limit():
    class Untraced(Rule):
        keen = Real(0.5, low=0, high=1)

        def choose(self, state, situation):
            keen = np.hypot(self.keen, 0.0)
            return keen * ops.one_hot(1.0, self.options) + (1 - keen) * ops.one_hot(
                0.0, self.options
            )

    # With 3 tokens, 2 and 3 are lapses and half of all lapses. Someone else has 9, and gives 0.
    actions = [0] * 40 + [1] * 40 + [2, 3] * 10
    log = pd.DataFrame({"participant": 1, "round": range(1, 101), "action": actions, "tokens": 3})
    log.loc[100] = 2, 1, 0, 9
    options = {"method": "ml", "bootstrap": 0, "starts": 1, "seed": 1, "progress": False}
    with pytest.warns(ResultWarning, match="cannot be compiled"):
        found = fit(log, Untraced, game="public-goods:endowment=@tokens,r=1.6", **options)
    assert found.population.set_index("parameter")["mean"]["lapse"] == pytest.approx(0.4, abs=0.01)
