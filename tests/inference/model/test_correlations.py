"""Personal effects that covary: which do, their posterior, and the people who are drawn anew."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents.assignment import Seats
from mesa_reciprocity.agents.decisions import ACCEPT
from mesa_reciprocity.inference import Fit, fit, load_fit
from scipy import stats
from scipy.special import expit, logsumexp, softmax

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

COIN, SLOPES = "coin:lapse=0", "chance ~ cue + (cue | participant)"
GRID = np.linspace(-5, 5, 81)
# Each person's heads in 30 tosses, without the cue and with it.
HEADS = np.array([[8, 3], [11, 8], [15, 16], [18, 24], [21, 28], [13, 10]])


def tosses():
    log = pd.DataFrame(product(range(6), (0, 1), range(30)), columns=["participant", "cue", "t"])
    heads = log["t"] < HEADS[log["participant"], log["cue"]]
    return log.assign(round=1 + 30 * log["cue"] + log["t"], action=1.0 * heads, offer=30, pie=100)


def prior(rule, **options):
    return fit(tosses(), rule, prior_only=True, draws=10, seed=1, **options)


def with_values(drawn, correlation, **values):
    """As a posterior whose draws hold these values, by the end of each variable's name."""
    values["cholesky"] = np.linalg.cholesky([[1, correlation], [correlation, 1]])
    for (name, draws), end in product(drawn._groups["posterior"].items(), values):
        if name.endswith(end):
            draws[:] = values[end]
    return Fit(drawn._model, drawn.log, None, drawn.settings | {"prior_only": False}, drawn._groups)


def each_person(correlation, sd=1.0):
    """By quadrature, the log-likelihoods. The intercept and the common slope are 0."""
    own = sd * GRID[:, None]
    slope = correlation * own + sd * np.sqrt(1 - correlation**2) * GRID
    logs = np.log(softmax(stats.norm.logpdf(GRID)))
    logs = logs[:, None] + logs
    for cue, heads in enumerate(HEADS.T[..., None, None]):
        chance = expit(own + slope * (cue - 0.5))
        logs = logs + heads * np.log(chance) + (30 - heads) * np.log1p(-chance)
    return logsumexp(logs, axis=(1, 2))


@pytest.mark.parametrize(
    ("formula", "correlated", "levels"),
    [
        ("alpha ~ cue + (cue | participant)", False, ["alpha with alpha's slope of cue"]),
        ("alpha ~ cue + (cue || participant)", False, []),
        ("alpha ~ cue + (1 | participant) + (0 + cue | participant)", False, []),
        ((), True, ["alpha with reference"]),
    ],
)
def test_one_bar_correlates_and_two_do_not(formula, correlated, levels):
    table = prior("cox-responder", formulas=formula, correlated=correlated).population
    assert table.query("parameter == 'effects.correlation'")["level"].tolist() == levels


def test_the_posterior_of_a_correlation_is_that_of_quadrature(tmp_path):
    # These priors all but fix everything else.
    priors = {"chance": {"width": 0.01, "effect": 0.01, "spread": 1.0, "spread_width": 0.01}}
    sizes = {"chains": 20, "tune": 60, "draws": 30, "cores": 1, "progress": False}
    fit(tosses(), COIN, formulas=SLOPES, priors=priors, seed=1, **sizes).save(
        tmp_path / "fit", report=False
    )
    row = load_fit(tmp_path / "fit").population.query("parameter == 'effects.correlation'").iloc[0]
    values = np.linspace(-0.99, 0.99, 45)
    weights = (1 - values**2) * softmax([each_person(value).sum() for value in values])
    mean = np.average(values, weights=weights)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    assert mean > 0.4 and row["ess"] > 200
    assert abs(row["mean"] - mean) < 4 * sd / np.sqrt(row["ess"])


def test_a_new_persons_moves_are_scored_under_the_correlation():
    values = {"intercept": 0, "slopes": 0, "participant]": 1}
    known = with_values(prior(COIN, formulas=SLOPES), -0.9, **values)
    found = known.held_out_log_likelihood("round > 0", new_participants=True)["log_likelihood"]
    np.testing.assert_allclose(found, each_person(-0.9), atol=0.1)
    assert abs(each_person(-0.9) - each_person(0)).max() > 1


def test_new_players_covary_as_the_population_does():
    known = with_values(prior("cox-responder", correlated=True), 0.7, **{"participant]": 0.5})
    seats = Seats(np.zeros(4000, int), np.array([0.5]), np.random.default_rng(0), None)
    [assignment] = known.assign(ACCEPT, seats)
    priors = {name: known._model.predictors[name].prior for name in ("alpha", "reference")}
    linear = [each.linear(assignment.values[name]) for name, each in priors.items()]
    np.testing.assert_allclose(np.cov(linear), 0.25 * np.array([[1, 0.7], [0.7, 1]]), atol=0.02)
