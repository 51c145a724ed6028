"""The PyMC model: the default sampler's density beside its own, and edits to it."""

import pickle
from itertools import product

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import compare, fit, load_fit, log_likelihood, pymc_model
from mesa_reciprocity.inference.estimation.gibbs.chains import Affected, Chains
from mesa_reciprocity.inference.estimation.gibbs.coordinates import cholesky_of
from mesa_reciprocity.inference.model import evaluation
from mesa_reciprocity.inference.model.compiled import compiled_likelihood
from mesa_reciprocity.inference.model.evaluation import log_densities
from mesa_reciprocity.inference.model.named import named_values
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import expit, logit, logsumexp

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

QUIET = {"seed": 1, "progress": False, "cores": 1}
MANY_CHAINS = {"chains": 10, "tune": 60, "draws": 50} | QUIET
SD, EFFECT = "chance.sd[1|participant]", "chance.effect[1|participant]"


@pytest.fixture(autouse=True, scope="module")
def interpreted():
    with evaluation.interpreted():
        yield


def responders():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(product(range(6), range(1, 9)), columns=["participant", "round"])
    log = log.assign(offer=rng.choice([10, 25, 40], len(log)), cue=rng.choice([*"ab"], len(log)))
    log = log.assign(session=log.participant % 3, site=log.participant % 2, age=log.participant**2)
    log["action"] = 1.0 * (rng.random(len(log)) < log.offer / 45)
    return log.drop(index=[3, 20])


def with_further_data(model):
    with model:
        pm.Potential("alike", -((model["lapse"][0] - model["lapse"][1]) ** 2) / 0.01)
        pm.StudentT("survey", nu=3, mu=model["sensitivity"], sigma=0.1, observed=[0.1, 0.3])


JOINT = {"width": 0.7, "correlations": {"lapse": -0.6}, "spread": 0.8, "spread_width": 0.3}
STATED = {
    "typical": pm.Gamma.dist(2, 10),
    "spread": pm.Exponential.dist(2),
    "effect": pm.Laplace.dist(0.2, 1),
}
KINDS = {
    "a learning rule": ("norm-learning", {}),
    "complete pooling": ("logit", {"pooling": "complete"}),
    "no pooling": ("logit", {"pooling": "none", "formulas": "sensitivity ~ cue"}),
    "group terms": (
        "logit",
        {"formulas": "sensitivity ~ age + (cue | session) + (1 | participant:round)", "by": "site"},
    ),
    "correlated": (
        "norm-learning",
        {"formulas": "envy ~ cue + (cue | participant)", "correlated": True, "by": "site"},
    ),
    "a mixture": (
        ["logit", "minimum-offer", "always-accept"],
        {"formulas": ["share ~ age + (1 | session)", "sensitivity ~ cue"], "by": "site"},
    ),
    "a joint prior": ("logit", {"priors": {"sensitivity": JOINT}, "by": "site"}),
    "other distributions": (
        "logit",
        {
            "formulas": "sensitivity ~ age",
            "priors": {"sensitivity": STATED, "lapse": pm.Normal.dist(0.1, 0.2)},
        },
    ),
    "further data": ("logit", {"by": "site"}, with_further_data),
}


def samplers_density(chains):
    """At random points, with the Jacobian that takes it to the scales of PyMC's variables."""
    space, model, rng = chains.space, chains.model, np.random.default_rng(1)
    shared = chains.shared = chains.shared + ~chains.prior.held * rng.normal(
        0, 0.3, (4, space.size)
    )
    logs = np.zeros(4)
    for shares in model.shares.values():
        places = space.places[shares.name]
        shared[:, places] -= logsumexp(shared[:, places], axis=-1, keepdims=True)
        logs -= shared[:, places].sum(axis=(1, 2))
    everything = Affected([*space.lines.values()], range(len(model.components)), bool(model.shares))
    logs += chains.tried(everything).total.sum(axis=1) + chains.prior.remainder(shared)
    logs += chains.prior.log_density(shared).sum(axis=1)
    logs -= shared[:, space.log_sd[space.effects]].sum(axis=1)
    for vector, effects in chains.effects.items():
        logs += chains.population(vector).log_density(effects).sum(axis=1)
        for each, values, places in zip(vector.dimensions, effects, vector.log_sd, strict=True):
            sd = np.exp(shared[:, places[model.sample.population]])
            logs -= stats.norm.logpdf(values, 0, sd)[:, each.level < 0].sum(axis=1)
    for line in model.linear:
        logs -= sum(shared[:, space.places[group.sd]].sum(axis=1) for group in line.groups)
        if "typical" in line.prior.distributions:
            logs -= stats.logistic.logpdf(shared[:, space.places[line.intercept]]).sum(axis=1)
    for block, chain in product(model.blocks, range(4)):
        size = len(block.groups)
        for partial in shared[chain, space.places[block.cholesky]]:
            slopes = approx_fprime(
                partial, lambda z, n=size: cholesky_of(z, n)[np.tril_indices(n, -1)]
            )
            logs[chain] -= np.linalg.slogdet(np.atleast_2d(slopes))[1]
    return logs


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_sampler_has_the_density_of_the_pymc_model(kind):
    rules, options, *edits = KINDS[kind]
    model = pymc_model(responders(), rules, **options)
    for edit in edits:
        edit(model)
    hierarchy = model["action"].owner.op.trials.model
    with compiled_likelihood(hierarchy, 1) as likelihood:
        chains = Chains(likelihood, model, 4, seed=1)
        ours = samplers_density(chains)
    values = named_values(hierarchy, chains.space.variables(chains.shared, chains.effects))
    terms = log_densities(model, [each.name for each in (*model.basic_RVs, *model.potentials)])
    theirs = [sum(terms({k: value[n] for k, value in values.items()}).values()) for n in range(4)]
    assert np.ptp(theirs) > 0.1
    np.testing.assert_allclose(ours - ours[0], np.subtract(theirs, theirs[0]), atol=1e-5)


def test_the_gradient_is_that_of_the_density():
    formulas = ["share ~ age", "sensitivity ~ cue"]
    model = pymc_model(responders(), ["logit", "always-accept"], formulas=formulas)
    function = model.logp_dlogp_function(ravel_inputs=True, mode="FAST_COMPILE")
    function.set_extra_values({})
    start = pm.blocking.DictToArrayBijection.map(model.initial_point(0)).data
    point = start + np.random.default_rng(0).normal(0, 0.3, len(start))
    differences = approx_fprime(point, lambda values: function(values)[0], 1e-6)
    np.testing.assert_allclose(function(point)[1], differences, atol=1e-3)


NORMAL = stats.norm.ppf(np.linspace(0.005, 0.995, 100))
HEADS, TOSSES = [1, 3, 4, 4, 6, 9], 12


def tosses():
    rows = [(who, t + 1, float(t < n)) for who, n in enumerate(HEADS) for t in range(TOSSES)]
    return pd.DataFrame(rows, columns=["participant", "round", "action"])


def coins(**options):
    return pymc_model(tosses(), "coin:lapse=0", **options)


def exact_means(log_prior):
    """Of the typical chance and the spread, by quadrature. The prior is of those two."""
    typical, sd = np.linspace(0.005, 0.995, 199)[:, None], np.linspace(0.01, 4.5, 150)
    z = np.linspace(-6, 6, 61)
    chance = expit(logit(typical)[..., None] + sd[:, None] * z)
    each = [stats.binom.pmf(count, TOSSES, chance) @ stats.norm.pdf(z) for count in HEADS]
    weights = np.exp(log_prior(typical, sd)) * np.prod(each, axis=0)
    return [(value * weights).sum() / weights.sum() for value in (typical, sd)]


def usual_prior(typical, sd):
    return stats.norm.logpdf(logit(typical), 0, 1.5) - np.log(typical * (1 - typical)) - sd**2 / 2


def assert_means(result, expected):
    drawn = result.posterior["posterior"].to_dataset()[["chance", SD]]
    for name, value in zip(("chance", SD), expected, strict=True):
        assert abs(drawn[name].mean() - value) < 4 * az.mcse(drawn)[name] < 0.4 * drawn[name].std()


@pytest.fixture(scope="module")
def edited():
    model = coins()
    with model:
        pm.Normal("survey", model["chance"], 0.05, observed=0.6)
        pm.Deterministic("odds", model["chance"] / (1 - model["chance"]))
    return model, fit(model, **MANY_CHAINS)


def test_further_data_move_the_posterior_as_quadrature_says(edited):
    _, result = edited
    expected = exact_means(lambda p, sd: usual_prior(p, sd) + stats.norm.logpdf(0.6, p, 0.05))
    assert_means(result, expected)
    assert result.settings["sampler"] == "gibbs" and result.settings["edits"] == ["survey", "odds"]


def test_any_distribution_is_a_prior_and_survives_saving(tmp_path):
    priors = {"chance": {"typical": pm.Normal.dist(0.9, 0.2), "spread": pm.Gamma.dist(4, 8)}}
    result = fit(tosses(), "coin:lapse=0", priors=priors, tune=60, draws=70, **QUIET)
    result.save(tmp_path / "fit", report=False)
    expected = exact_means(
        lambda p, sd: stats.norm.logpdf(p, 0.9, 0.2) + stats.gamma.logpdf(sd, 4, scale=1 / 8)
    )
    assert_means(result, expected)
    drawn = load_fit(tmp_path / "fit").refit(prior_only=True, draws=300).posterior["posterior"]
    assert stats.kstest(drawn["chance"][0], stats.truncnorm(-4.5, 0.5, 0.9, 0.2).cdf).pvalue > 1e-3
    assert stats.kstest(drawn[SD][0], stats.gamma(4, scale=1 / 8).cdf).pvalue > 1e-3


def test_a_log_normal_spread_gives_the_posterior_of_quadrature():
    priors = {"chance": {"spread": 2.0, "spread_width": 0.3}}
    expected = exact_means(
        lambda p, sd: usual_prior(p, 0) + stats.lognorm.logpdf(sd, 0.3, scale=2.0)
    )
    assert_means(fit(tosses(), "coin:lapse=0", priors=priors, **MANY_CHAINS), expected)


def test_pymcs_functions_work_on_a_fits_posterior(edited):
    model, result = edited
    some = result.posterior.isel(draw=slice(20))
    options = {"model": model, "progressbar": False}
    computed = pm.compute_deterministics(some["posterior"].to_dataset(), **options)
    people = result.draws("coin", "chance").reshape(10, 50, -1)[:, :20]
    np.testing.assert_allclose(computed["chance.people"], people, atol=1e-6)
    np.testing.assert_allclose(computed["odds"], some["posterior"]["odds"])
    drawn = pm.sample_posterior_predictive(some, var_names="action", random_seed=1, **options)
    moves = drawn["posterior_predictive"]["action"].values.reshape(200, len(HEADS), TOSSES)
    np.testing.assert_allclose(moves.mean(axis=(0, 2)), people.mean(axis=(0, 1)), atol=0.04)
    logs = pm.compute_log_likelihood(some, var_names=["action"], **options)["log_likelihood"]
    np.testing.assert_allclose(logs["action"], result.pointwise_log_likelihood()[:, :20], atol=1e-5)


def test_the_trials_terms_are_the_rules_own():
    model = pymc_model(responders(), "norm-learning", pooling="complete")
    values = {"envy": 2.0, "sensitivity": 0.1, "rate": 0.2, "lapse": 0.05}
    fixed = pm.do(model, values)
    terms = pm.logp(fixed["action"], fixed.rvs_to_values[fixed["action"]]).eval()
    expected = log_likelihood(responders(), {"name": "norm-learning"} | values)["log_likelihood"]
    np.testing.assert_allclose(np.sort(terms), np.sort(expected))


def test_an_edited_fit_keeps_its_edits_or_refuses(edited, tmp_path):
    _, result = edited
    result.save(tmp_path / "fit", report=False)
    again = load_fit(tmp_path / "fit")
    assert again.posterior.equals(result.posterior) and again.settings["edits"] == [
        "survey",
        "odds",
    ]
    with pytest.raises(InputError, match=r"edited \(survey, odds\). A saved fit holds no Python"):
        again.refit()
    with pytest.raises(InputError, match="cannot be carried over to another `where`"):
        result.refit(where="round > 2")
    one = pickle.loads(pickle.dumps(result)).refit(score_where="round == 1", draws=10, **QUIET)
    assert one.scored.sum() == len(HEADS)
    assert one.posterior["posterior"]["chance"].std() < 0.07


def test_an_edited_fit_is_compared_and_played_after_reopening(edited, tmp_path):
    edited[1].save(tmp_path / "fit", report=False)
    again, plain = load_fit(tmp_path / "fit"), fit(coins(), draws=30, tune=30, **QUIET)
    assert plain.settings["edits"] == []
    found = compare({"edited": again, "plain": plain}).tables()
    assert {"edited", "plain"} <= set(next(iter(found.values())).to_numpy().ravel())
    game = "dilemma:R=3,S=0,T=5,P=1"
    played = run(Design(game, "pairs:size=100", [again], rounds=2), replicates=40, seed=1).log
    drawn = again.posterior["posterior"]
    linear = drawn["chance.intercept"].values[..., None] + drawn[SD].values[..., None] * NORMAL
    assert played["action"].mean() == pytest.approx(expit(linear).mean(), abs=0.03)
    assert played["action"].mean() > np.mean(HEADS) / TOSSES + 0.1


def test_a_further_unknown_goes_to_nuts_and_the_fit_says_so():
    model = pm.do(coins(), {SD: 0.5})
    with model:
        pm.Normal("survey", model["chance"] + pm.Normal("bias", 0, 1), 0.5, observed=4)
    result = fit(model, chains=1, tune=10, draws=10, **QUIET)
    assert "NUTS" in result.notes[-1] and "further unknown `bias`" in result.notes[-1]
    drawn = result.posterior["posterior"]
    assert (drawn[SD] == 0.5).all() and 2 < drawn["bias"].mean() < 3.6
    with pytest.raises(InputError, match="Leave `sampler` out"):
        fit(model, sampler="gibbs")


def potential_on_people(model):
    pm.Potential("ordered", model["chance.people"][0] - model["chance.people"][1], model=model)
    return model


def heavy_tails(model):
    graph, memo = pm.model.fgraph.fgraph_from_model(model)
    normal = memo[model[EFFECT]].owner.inputs[0]
    heavy = pm.StudentT.dist(3, sigma=normal.owner.inputs[-1], size=(6,))
    graph.replace(normal, heavy, import_missing=True)
    return pm.model.fgraph.model_from_fgraph(graph)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (potential_on_people, "makes `ordered` depend on .*New players"),
        (heavy_tails, "gives `chance.effect.* another distribution"),
        (lambda model: pm.do(model, {EFFECT: np.zeros(6)}), "sets `chance.effect"),
        (lambda model: pm.do(model, {"chance.people": np.zeros(6)}), "sets `chance.people`"),
        (lambda model: pm.do(model, {"chance": 1.5}), "leave its range"),
        (lambda model: pm.observe(model, {"action": np.ones(72)}), "observes other moves"),
        (lambda model: pm.Model(), "does not observe `action`"),
    ],
)
def test_an_edit_that_would_make_the_players_wrong_is_refused(edit, message):
    with pytest.raises(InputError, match=message):
        fit(edit(coins()))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (pm.Normal.dist(3, 1), "lies outside its range"),
        (pm.Poisson.dist(1), "continuous distribution of one number"),
        ({"typical": pm.Beta.dist(2, 2), "width": 1}, "drop its `width`"),
        ({"correlations": {"chance": 0.5}}, "cannot be correlated with"),
    ],
)
def test_a_prior_that_cannot_be_used_is_refused(prior, message):
    with pytest.raises(InputError, match=message):
        coins(priors={"chance": prior})


def test_a_model_takes_no_second_description():
    with pytest.raises(InputError, match="already has its `formulas`"):
        fit(coins(), formulas="chance ~ 1")


def test_a_models_fit_still_finds_the_columns_that_it_does_not_keep():
    log = tosses().assign(site=lambda rows: rows["participant"] % 2)
    result = fit(pymc_model(log, "coin:lapse=0"), prior_only=True, draws=10)
    assert "site" not in result.log
    assert (result.column("site").astype(int) == result.log["participant"].astype(int) % 2).all()


@pytest.mark.parametrize(
    ("game", "players", "rules"),
    [
        (
            "public-goods:endowment=5",
            "conditional-contributor",
            "conditional-contributor:lapse=0.3",
        ),
        ("dilemma:noise=0.2", "tft", ["tft", "alld", "coin"]),
    ],
    ids=["amounts", "a mixture"],
)
def test_predictive_draws_have_the_probabilities_of_the_density(game, players, rules):
    log = run(Design(game, "pairs:size=2", [players], rounds=4), seed=1).log
    model = pymc_model(log, rules, game=game)
    values = pm.draw(model.free_RVs, random_seed=1)
    fixed = pm.do(model, dict(zip((each.name for each in model.free_RVs), values, strict=True)))
    moves = fixed.rvs_to_values[fixed["action"]]
    chances = np.exp(pm.logp(fixed["action"], moves).eval())
    same = (pm.draw(fixed["action"], 200, random_seed=1) == moves.eval()).sum(axis=0)
    assert np.all(stats.binom.cdf(same, 200, chances) > 1e-3)
    assert np.all(stats.binom.sf(same - 1, 200, chances) > 1e-3)
