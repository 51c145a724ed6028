"""A fit's arithmetic against plain loops. Draws come from the priors, so nothing is compiled."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import Fit, fit
from mesa_reciprocity.inference.estimation.fitting import pymc_model
from mesa_reciprocity.inference.model.evaluation import log_densities
from scipy import stats
from scipy.special import expit, logit, logsumexp, softmax

RULES = ["norm-learning:sensitivity=0.1", "minimum-offer", "always-accept", "logit"]
MODEL = {
    "formulas": ["envy ~ kind + (kind | participant)", "rate ~ (1 | session)", "share ~ age"],
    "by": "site",
}
MINIMA = range(0, 55, 5)


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(1)
    rows = [
        (f"s{person % 3}", f"p{person}", turn + 1, "ab"[turn % 2], "xy"[person % 2], 20 + person**2)
        for person in range(6)
        for turn in range(6 + 2 * (person % 3))
    ]
    log = pd.DataFrame(rows, columns=["session", "participant", "round", "kind", "site", "age"])
    log["offer"] = rng.choice([10, 25, 40], len(log))
    log["action"] = (rng.random(len(log)) < log["offer"] / 45).astype(float)
    log.loc[[3, 20], "action"] = np.nan
    return log


def as_if_sampled(prior):
    """The priors' draws, treated as a posterior."""
    settings = prior.settings | {"prior_only": False}
    return Fit(prior._model, prior.log, None, settings, prior._groups)


@pytest.fixture(scope="module")
def mixture(log):
    return as_if_sampled(fit(log, RULES, **MODEL, prior_only=True, draws=10, seed=1))


def plain(log, draw):
    """For each person in order, each component's weight and its probability of each move."""
    ages = log.groupby("participant")["age"].first()
    for (session, person), rows in log.groupby(["session", "participant"]):
        own = draw.sel(population=rows["site"].iloc[0], participant=f"{session}:{person}")
        norm_key, kind = RULES[0], (rows["kind"] == "b").to_numpy() - 0.5
        sessions = own[f"{norm_key}.rate.effect[1|session]"].to_series()

        def linear(key, own=own):
            return float(own[f"{key}.intercept"] + own[f"{key}.effect[1|participant]"])

        slope = own[f"{norm_key}.envy.slopes"] + own[f"{norm_key}.envy.effect[kind[b]|participant]"]
        envy = 1e4 * expit(linear(f"{norm_key}.envy") + slope.item() * kind)
        rate = expit(linear(f"{norm_key}.rate") + sessions[f"{rows['site'].iloc[0]}:{session}"])
        norm, accept, offers = 50.0, [], rows["offer"].to_numpy()
        for offer, weight in zip(offers, envy, strict=True):
            accept.append(expit(0.1 * (offer - weight * max(norm - offer, 0))))
            norm += rate * (offer - norm)
        chances = [accept, *(offers >= minimum for minimum in MINIMA), np.ones(len(rows))]
        chances.append(expit(1e4 * expit(linear("logit.sensitivity")) * offers))
        lapse = expit(own["lapse.intercept"].item())
        chances = lapse / 2 + (1 - lapse) * np.array(chances, dtype=float)
        age = (ages[person] - ages.mean()) / ages.std(ddof=0)
        shifts = [0, *(own[f"share[{rule}].slopes"].item() * age for rule in RULES[1:])]
        first, second, *rest = softmax(np.log(own["share"].values) + shifts)
        weights = np.array([first, *second * own["minimum-offer.minimum.share"].values, *rest])
        action = rows["action"].to_numpy()
        yield weights, np.where(action == 1, chances, 1 - chances)[:, ~np.isnan(action)]


def draw_of(result, number):
    return result.posterior["posterior"].to_dataset().isel(chain=0, draw=number)


def test_pointwise_values_leave_each_trial_out_of_the_membership(log, mixture):
    expected = [
        np.log(weights @ chances.prod(axis=1) / (weights @ np.delete(chances, t, 1).prod(axis=1)))
        for weights, chances in plain(log, draw_of(mixture, 3))
        for t in range(chances.shape[1])
    ]
    np.testing.assert_allclose(mixture.pointwise_log_likelihood()[0, 3], expected, atol=1e-10)


def test_memberships_and_predictions_follow_bayes_rule(log, mixture):
    people = list(plain(log, draw_of(mixture, 2)))
    members = [softmax(np.log(weights * chances.prod(axis=1))) for weights, chances in people]
    second = mixture.draws("minimum-offer", "membership")[2]
    np.testing.assert_allclose(second, [member[1:12].sum() for member in members], atol=1e-6)
    observed = np.concatenate(
        [member @ each for member, (_, each) in zip(members, people, strict=True)]
    )
    np.testing.assert_allclose(mixture.predict().observed[2, mixture.scored], observed, atol=1e-6)


def test_a_persons_parameters_are_weighted_by_membership(mixture):
    rows = mixture.participants.query("rule == 'logit' and parameter == 'sensitivity'")
    values, weights = (mixture.draws("logit", name) for name in ("sensitivity", "membership"))
    np.testing.assert_allclose(rows["mean"], np.average(values, axis=0, weights=weights))
    assert not np.allclose(rows["mean"], values.mean(axis=0))


def test_the_pymc_model_has_the_plain_likelihood(log, mixture):
    model, draw = pymc_model(log, RULES, **MODEL), draw_of(mixture, 5)
    likelihood = log_densities(model, ["action"])({name: draw[name].values for name in draw})
    expected = sum(np.log(weights @ each.prod(axis=1)) for weights, each in plain(log, draw))
    assert likelihood["action"] == pytest.approx(expected, abs=1e-7)


def test_dropping_a_member_does_not_shrink_the_group():
    log = pd.DataFrame(product("abc", range(1, 5)), columns=["participant", "round"])
    log = log.assign(group="g", action=(log["participant"] != "c") * 1)
    options = {"game": "public-goods", "prior_only": True, "draws": 10}
    whole = fit(log, "cure", score_where="participant != 'c'", **options)
    assert whole.trials["gap"][:4].tolist() == pytest.approx([0, 0.5, 1, 1.5])
    fewer = fit(log, "cure", where="participant != 'c'", **options)
    assert fewer.trials["gap"][:4].tolist() == pytest.approx([0, 0.5, 1, 1.5])


def test_later_rounds_are_predicted_given_the_earlier_ones(log):
    options = {"score_where": "round <= 2", "prior_only": True, "draws": 10, "seed": 1}
    early = as_if_sampled(fit(log, RULES, **MODEL, **options))
    ratios = [
        [w @ each.prod(axis=1) / (w @ each[:, :2].prod(axis=1)) for w, each in plain(log, draw)]
        for draw in (draw_of(early, number) for number in range(10))
    ]
    found = early.held_out_log_likelihood("round > 2", new_participants=False)
    np.testing.assert_allclose(found["log_likelihood"], np.log(np.mean(ratios, axis=0)))
    with pytest.raises(InputError, match="scored some of these rows"):
        early.held_out_log_likelihood("round > 1", new_participants=False)


def test_a_new_participant_is_integrated_over_the_population():
    # So many choices that only a small part of the population explains each person.
    rng = np.random.default_rng(2)
    log = pd.DataFrame(product(range(3), range(1, 401)), columns=["participant", "round"])
    log["offer"] = rng.choice(np.arange(10, 60, 5), len(log))
    regard = 0.2 * (log["offer"] - np.array([12, 30, 55])[log["participant"]])
    log["action"] = rng.random(len(log)) < expit(regard + log["offer"] / (100 - log["offer"]))
    result = fit(log, "cox-responder:lapse=0.02", prior_only=True, draws=10, seed=3)
    for name, values in result._groups["posterior"].items():
        typical = logit(2e-5 if name.startswith("alpha") else 0.3)
        values[:] = typical if name.endswith("intercept") else 0.6
    found = result.held_out_log_likelihood("round > 0", new_participants=True)
    grid = np.linspace(-5, 5, 301)
    alpha, reference = 1e4 * expit(logit(2e-5) + 0.6 * grid), 100 * expit(logit(0.3) + 0.6 * grid)
    weights = np.log(softmax(stats.norm.logpdf(grid)))
    for person, rows in log.groupby("participant"):
        logs = weights[:, None] + weights
        for (offer, action), count in rows.value_counts(["offer", "action"]).items():
            p = 0.01 + 0.98 * expit(alpha[:, None] * (offer - reference) + offer / (100 - offer))
            logs = logs + count * np.log(p if action else 1 - p)
        assert found["log_likelihood"][person] == pytest.approx(logsumexp(logs), abs=0.08)


def test_contrasts_are_on_the_parameters_own_scale(mixture):
    drawn = mixture.posterior["posterior"].sel(population="y")
    centre, slope = (
        drawn[f"{RULES[0]}.envy.{part}"].values.ravel() for part in ("intercept", "slopes")
    )
    difference = 1e4 * (expit(centre + slope / 2) - expit(centre - slope / 2))
    row = mixture.contrasts.query("site == 'y' and level == 'kind=b' and baseline == 'kind=a'")
    assert row["mean"].item() == pytest.approx(difference.mean())
    assert row["high"].item() == pytest.approx(np.quantile(difference, 0.95))


def test_a_correlation_is_computed_within_each_draw(log):
    result = fit(log, "logit", prior_only=True, draws=10, seed=1)
    scores = log.groupby("participant")["age"].first()
    ordered = scores[result.people["participant"]]
    expected = [
        stats.pearsonr(values, ordered).statistic for values in result.draws("logit", "sensitivity")
    ]
    np.testing.assert_allclose(result.correlate("sensitivity", scores), expected)


def test_the_priors_are_the_stated_ones_whatever_the_centring(log):
    prior = "reference:typical=40,width=0.5,spread=0.3,low=20,high=60"
    result = fit(log, "cox-responder", priors=prior, prior_only=True, draws=600, seed=1)
    drawn = result.posterior["posterior"].isel(chain=0)
    sd = drawn["reference.sd[1|participant]"]
    standard = (drawn["reference.effect[1|participant]"] / sd).values.ravel()
    assert stats.kstest(logit((drawn["reference"] - 20) / 40), stats.norm(0, 0.5).cdf).pvalue > 1e-3
    assert stats.kstest(sd, stats.halfnorm(0, 0.3).cdf).pvalue > 1e-3
    assert stats.kstest(standard, "norm").pvalue > 1e-3


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 5), ({"pooling": "complete"}, 3), ({"formulas": "alpha ~ 1"}, 4), ({"by": "site"}, 10)],
)
def test_pooling_decides_what_is_estimated(log, options, count):
    assert fit(log, "cox-responder", **options, prior_only=True, draws=10).n_parameters == count


@pytest.mark.parametrize(
    ("rules", "options", "message"),
    [
        ("cox-respnder", {}, "Did you mean 'cox-responder'"),
        ("cox-responder:alfa=1", {}, "Did you mean 'alpha'"),
        ("logit", {"formulas": "sensitivty ~ kind"}, "Did you mean 'sensitivity'"),
        ("logit", {"formulas": "sensitivity ~ knd"}, "'knd'. Did you mean 'kind'"),
        ("logit", {"formulas": "sensitivity"}, "Write PARAMETER ~ TERMS"),
        ("logit", {"formulas": "sensitivity ~ kind +"}, "Cannot read the formula"),
        ("logit", {"formulas": "sensitivity ~ 0 + kind"}, "needs its intercept"),
        ("logit", {"formulas": "sensitivity ~ age + I(2 * age)"}, "repeats what the others say"),
        ("logit", {"formulas": "sensitivity ~ print(age)"}, "Unknown function 'print'"),
        ("logit", {"formulas": "sensitivity ~ (1|choice_set)"}, "`generous` and `selfish`"),
        ("logit", {"formulas": "sensitivity ~ bs(age, df=1000000000)"}, "plain number up to 6"),
        ("logit", {"formulas": "sensitivity ~ poly(age, 9**9)"}, "plain number up to 6"),
        ("logit", {"sampler": "gibbs", "target_accept": 0.9}, "belongs to --sampler nuts"),
        ("logit", {"cluster": "auto"}, "give the clusters an effect"),
        ("logit", {"interval": 95}, "such as 0.95"),
        (RULES, {"method": "ml", "pooling": "none"}, "cannot estimate shares"),
        ("logit", {"formulas": "sensitivity ~ action"}, "what the fit explains"),
        ("norm-learning", {"formulas": "first_norm ~ age"}, "first_norm=fit"),
        (RULES, {"formulas": "share ~ kind"}, "can only compare participants"),
        ("logit", {"priors": "sensitivity:widht=1"}, "Did you mean 'width'"),
        ("logit", {"priors": "sensitivity:width=-1"}, "greater than 0"),
        ("logit", {"priors": "sensitivity:typical=5,high=4"}, "rising order"),
        ("logit", {"priors": "sensitivity"}, "Write PARAMETER:key=value"),
        ("logit", {"by": "kind"}, "some participants have several"),
        ("logit", {"by": "sight"}, "Did you mean 'site'"),
        ("logit", {"where": "rond > 2"}, "Did you mean 'round'"),
        ("logit", {"where": "round > 99"}, "leaves no row"),
        ("logit", {"where": "session != 1"}, "it holds text"),
        ("logit", {"where": "round"}, "true or false"),
        ("logit", {"score_where": "round >"}, "Write comparisons"),
        ("logit", {"pooling": "partal"}, "Did you mean 'partial'"),
        ("logit", {"method": "mle"}, "Did you mean 'ml'"),
        ("logit", {"method": "ml", "formulas": "lapse ~ (1|session)"}, "pools completely"),
        ("logit", {"draws": 0}, "whole number from 10"),
        ("logit", {"draws": 10**9}, "would take over"),
        (["logit", "logit"], {}, "named twice"),
        (["logit", "tft"], {}, "one decision at a time"),
        ("random", {}, "nothing left to fit"),
        ("minimum-offer:lapse=0", {}, "Leave the lapse free"),
    ],
)
def test_bad_input_is_refused_before_compiling(log, rules, options, message):
    with pytest.raises(InputError, match=message):
        fit(log, rules, **options)
