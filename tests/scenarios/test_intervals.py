"""Each kind of interval holds what it claims to, for hierarchies that are known."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError
from mesa_reciprocity.agents.assignment import Seats
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit
from mesa_reciprocity.scenarios import simulate
from mesa_reciprocity.scenarios.intervals import estimate
from scipy import stats
from scipy.special import expit, logit

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

COIN = "coin:chance=fit,lapse=0"
BASE = {"seed": 1, "rounds": 10, "structure": "pairs:size=20"}


@pytest.fixture(scope="module")
def log():
    log = run(Design("dilemma", "pairs:size=4", "random", rounds=10), replicates=4, seed=1).log
    return log.assign(lab=np.where(log["session"].astype(int) < 3, "north", "south"))


def one_draw(log, factor):
    """A fit with one draw of its prior, which is then a population that is known."""
    options = {"pooling": "complete", "prior_only": True, "draws": 20, "seed": 1}
    people = fit(log, COIN, game="dilemma", formulas=[f"chance ~ (1 | {factor})"], **options)
    players = people.players()
    line = players.lines["chance"]
    line.intercept[:], line.groups[0].sd[:] = 0.0, 1.0
    return players


@pytest.mark.parametrize("factor", ["session", "lab"])
def test_a_sessions_effect_is_one_experiments_chance(log, factor):
    scenario = BASE | {"players": {"rules": [one_draw(log, factor)]}, "vary": {"rounds": [10, 9]}}
    result = simulate(scenario, replicates=1200, workers=1)
    level, change = (
        it.query("statistic == 'cooperation'").iloc[0] for it in (result.summary, result.contrasts)
    )
    rng = np.random.default_rng(0)
    first, second = rng.binomial(200, expit(rng.normal(size=(2, 100_000)))) / 200
    assert level[["low", "high"]].tolist() == pytest.approx(
        np.quantile(first, [0.05, 0.95]), abs=0.025
    )
    assert level[["expected_low", "expected_high"]].tolist() == pytest.approx([0.5, 0.5], abs=0.08)
    assert change[["low", "high"]].tolist() == pytest.approx(
        np.quantile(first - second, [0.05, 0.95]), abs=0.04
    )
    # Both conditions of a replicate are the same session.
    assert change["se"] < 0.001


def test_listed_people_keep_their_sessions_apart(log):
    people = fit(
        log,
        COIN,
        formulas=["chance ~ (1 | session)"],
        pooling="complete",
        prior_only=True,
        draws=20,
    )
    source = people.players(participants=[(1, 1), (1, 2), (2, 1)])
    seats = Seats(np.zeros(3, int), np.array([0.3]), np.random.default_rng(0), None)
    first, mate, other = logit(source.assign(COOPERATE, seats)[0].values["chance"])
    assert first == mate != other


def test_two_fits_with_one_seed_are_independently_uncertain(log):
    """Their draws are the same but for the prior's centre, as coupled chains nearly are."""
    options = {"pooling": "complete", "prior_only": True, "draws": 1000, "seed": 1}
    first, second = (
        fit(log, COIN, priors={"chance": {"typical": it}}, **options) for it in (0.5, 0.51)
    )

    def correlation(other):
        groups = {"a": {"rules": first, "count": 10}, "b": {"rules": [other]}}
        result = simulate(BASE | {"rounds": 1, "players": groups}, log=True, workers=1)
        means = result.players.groupby(["replicate", "players"])["chance"].mean().unstack()
        return means["a"].corr(means["b"])

    assert abs(correlation(second)) < 0.45
    assert correlation(first.players()) == pytest.approx(1)


@pytest.mark.parametrize("spread", [0.0, 1.0, 5.0])
@pytest.mark.parametrize(("draw_keys", "each", "interval"), [(20, 2, 0.9), (50, 4, 0.8)])
def test_intervals_are_nested_and_hold_their_share(spread, draw_keys, each, interval):
    rng = np.random.default_rng(1)
    samples = rng.normal(0, spread, (300, draw_keys, 1)) + rng.normal(size=(300, draw_keys, each))
    found = pd.DataFrame(estimate(it.ravel(), each, interval) for it in samples)
    ends = found[["low", "expected_low", "expected_high", "high"]].to_numpy()
    assert (np.diff(ends) >= 0).all()
    held = np.diff(stats.norm(0, np.hypot(spread, 1)).cdf(ends[:, [0, 3]]))
    assert held.mean() == pytest.approx(interval, abs=0.025)


def test_the_interval_can_be_chosen():
    scenario = BASE | {"rounds": 1, "players": {"rules": "random"}, "structure": "pairs:size=100"}
    result = simulate(scenario, replicates=2000, interval=0.5, workers=1)
    row = result.summary.query("statistic == 'cooperation'").iloc[0]
    assert row[["low", "high"]].tolist() == pytest.approx([0.47, 0.53], abs=0.011)
    assert (
        "too few for 99% intervals" in simulate(scenario, replicates=99, interval=0.99).warnings[0]
    )
    with pytest.raises(InputError, match="such as 0.95"):
        simulate(scenario, interval=95)
