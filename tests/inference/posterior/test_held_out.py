"""Held-out densities against quadrature, in populations that are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import ResultWarning
from mesa_reciprocity.inference import Fit, fit
from scipy import stats
from scipy.special import expit, logsumexp, softmax

GRID = np.linspace(-6, 6, 161)
LOG_WEIGHTS = np.log(softmax(stats.norm.logpdf(GRID)))
COIN = "coin:lapse=0"


def coins(people, levels, rows, sd, seed=0):
    """Each person has a chance of their own at each level of `cond`."""
    rng = np.random.default_rng(seed)
    cells = product(range(people), range(levels), range(rows))
    log = pd.DataFrame(cells, columns=["participant", "cond", "round"])
    log["round"] += 1 + rows * log["cond"]
    linear = rng.normal(0, 0.5, (people, 1)) + rng.normal(0, sd, (people, levels))
    chance = expit(linear[log["participant"], log["cond"]])
    return log.assign(action=(rng.random(len(log)) < chance) * 1, others=1)


def known(log, formula, values, rules=COIN, draws=10, **options):
    """A fit whose draws hold these values, by the end of each variable's name."""
    prior = fit(log, rules, formulas=formula, prior_only=True, draws=draws, seed=1, **options)
    for name, drawn in prior._groups["posterior"].items():
        for end in (end for end in values if name.endswith(end)):
            drawn[:] = np.reshape(values[end], (-1,) + (1,) * (drawn.ndim - 2))
    return Fit(prior._model, prior.log, None, prior.settings | {"prior_only": False}, prior._groups)


def at_levels(rows, centre, sd):
    """Intercepts on the grid: the log density of the rows, with each level integrated out."""
    chance = expit(np.add.outer(centre, sd * GRID))
    return sum(
        logsumexp(
            np.log(chance) * moves.sum() + np.log1p(-chance) * (1 - moves).sum() + LOG_WEIGHTS, -1
        )
        for _, moves in rows.groupby("cond")["action"]
    )


def nested(rows, intercept, own, sd):
    return logsumexp(at_levels(rows, intercept + own * GRID, sd) + LOG_WEIGHTS)


@pytest.mark.parametrize(("levels", "rows"), [(10, 12), (30, 8)])
def test_an_effect_for_each_person_and_level_is_integrated_out(levels, rows):
    log = coins(4, levels, rows, 1.5)
    values = {"intercept": 0.2, "sd[1|participant]": 0.5, "sd[1|participant:cond]": 1.5}
    found = known(log, "chance ~ (1 | participant:cond)", values).held_out_log_likelihood(
        "round > 0", new_participants=True
    )
    right = [nested(own, 0.2, 0.5, 1.5) for _, own in log.groupby("participant")]
    assert found["log_likelihood"].tolist() == pytest.approx(right, abs=0.12)
    assert found["mc_error"].between(1e-3, 0.04).all()


def test_the_population_may_differ_from_draw_to_draw():
    log, rng = coins(2, 6, 30, 0.3), np.random.default_rng(0)
    intercept, own, sd = rng.normal(0, 0.3, 40), rng.uniform(0.3, 1, 40), rng.uniform(0, 0.6, 40)
    values = {"intercept": intercept, "sd[1|participant]": own, "sd[1|participant:cond]": sd}
    result = known(log, "chance ~ (1 | participant:cond)", values, draws=40)
    found = result.held_out_log_likelihood("round > 0", new_participants=True)
    right = [
        logsumexp([nested(rows, *draw) for draw in zip(intercept, own, sd, strict=True)], b=1 / 40)
        for _, rows in log.groupby("participant")
    ]
    assert found["log_likelihood"].tolist() == pytest.approx(right, abs=0.1)


def test_a_personal_slope_is_integrated_out_under_each_rule_of_a_mixture():
    log = coins(4, 2, 300, 1.5)
    log.loc[log["participant"] == 3, "action"] = 1
    values = {"intercept": 0.2, "slopes": 0.4, "participant]": 1.5, "share": 0.5}
    result = known(log, "chance ~ cond + (cond | participant)", values, [COIN, "allc:lapse=0"])
    found = result.held_out_log_likelihood("round > 0", new_participants=True)
    for person, rows in log.groupby("participant"):
        logs = LOG_WEIGHTS[:, None] + LOG_WEIGHTS
        for cond, moves in rows.groupby("cond")["action"]:
            chance = expit(0.2 + 1.5 * GRID[:, None] + (0.4 + 1.5 * GRID) * (cond - 0.5))
            logs = logs + np.log(chance) * moves.sum() + np.log1p(-chance) * (1 - moves).sum()
        right = np.logaddexp(logsumexp(logs), 0 if person == 3 else -np.inf) + np.log(0.5)
        assert found["log_likelihood"][person] == pytest.approx(right, abs=0.1)


def test_levels_that_come_only_in_later_rounds_are_integrated_out():
    log = coins(3, 10, 12, 1.5)
    values = {"intercept": 0.2, "effect[1|participant]": -0.3, "sd[1|participant:cond]": 1.5}
    early = known(log, "chance ~ (1 | participant:cond)", values, score_where="cond < 2")
    found = early.held_out_log_likelihood("cond >= 2", new_participants=False)
    right = [at_levels(own, -0.1, 1.5) for _, own in log[log["cond"] >= 2].groupby("participant")]
    assert found["log_likelihood"].tolist() == pytest.approx(right, abs=0.1)


def test_weights_that_a_few_draws_carry_bring_a_warning():
    log = coins(2, 1, 2000, 0.1)
    vague = known(log, "chance ~ 1", {"intercept": np.linspace(-4, 4, 60)}, draws=60)
    with pytest.warns(ResultWarning, match="2 of 2 participants a few draws carry the importance"):
        assert (
            vague.held_out_log_likelihood("round > 0", new_participants=True).mc_error > 0.4
        ).all()
