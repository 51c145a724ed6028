"""The default sampler where NUTS fails or is slow: two modes, learning rules and mixtures."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError, Prior, Real, ResultWarning, Rule, ops
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit, load_fit, log_likelihood
from mesa_reciprocity.inference.estimation.convergence import Convergence
from mesa_reciprocity.inference.model import compiled
from mesa_reciprocity.inference.posterior import pointwise
from mesa_reciprocity.reports import report_html
from scipy import stats
from scipy.special import expit, logit

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

QUIET = {"seed": 1, "progress": False}


class Mirrored(Rule):
    """A value and 1 minus it explain any log equally well."""

    decision, lapse = COOPERATE, 0.0
    side = Real(0.5, low=0, high=1, prior=Prior(0.62, width=0.25, spread=1.0))

    def choose(self, state, situation):
        return 4 * self.side * (1 - self.side)


def test_two_explanations_get_the_weights_of_quadrature():
    rounds, counts = 300, np.array([40, 70, 110, 150, 190, 230])
    rows = [(who, t + 1, float(t < n)) for who, n in enumerate(counts) for t in range(rounds)]
    log = pd.DataFrame(rows, columns=["participant", "round", "action"])
    result = fit(log, Mirrored, chains=40, tune=150, draws=120, cores=1, **QUIET)
    own = np.linspace(-6, 6, 1200)
    mean, sd = logit(0.62) + np.linspace(-1.25, 1.25, 41), np.linspace(0.1, 5, 99)
    density = stats.norm.pdf(own, mean[:, None, None], sd[:, None])
    likely = stats.binom.pmf(counts[:, None], rounds, 4 * expit(own) * expit(-own))
    whole, upper = density @ likely.T, density @ (likely * (own > 0)).T
    weights = np.outer(stats.norm.pdf(mean, logit(0.62), 0.25), stats.halfnorm.pdf(sd))
    weights *= whole.prod(axis=-1)
    exact = np.average((upper / whole).reshape(-1, 6), axis=0, weights=weights.ravel())
    assert 0.55 < exact.min() < exact.max() < 0.9
    found = (result.draws(Mirrored.name, "side") > 0.5).mean(axis=0)
    np.testing.assert_allclose(found, exact, atol=0.04)
    spread = result.posterior["posterior"]["side.sd[1|participant]"]
    assert spread.mean() == pytest.approx(np.average(sd, weights=weights.sum(axis=0)), abs=0.05)


@pytest.fixture(scope="module")
def responders():
    learner = {"name": "norm-learning", "envy": 3, "sensitivity": 0.3, "rate": 0.03, "lapse": 0.02}
    game = {"name": "ultimatum", "offers": {"distribution": "normal", "loc": 25, "scale": 12}}
    players = {"learners": learner, "takers": "always-accept:lapse=0.02"}
    logs = [
        run(Design(game, "pairs:size=8", [rule], rounds=40), seed=1).log.assign(session=name)
        for name, rule in players.items()
    ]
    return pd.concat(logs, ignore_index=True)


@pytest.fixture(scope="module")
def mixture(responders):
    return fit(responders, ["norm-learning", "always-accept"], tune=150, draws=60, **QUIET)


def test_a_mixture_with_a_learning_rule_finds_who_follows_it(mixture):
    learns = mixture.draws("norm-learning", "membership").mean(axis=0)
    assert ((learns > 0.5) == (mixture.people.session == "learners")).all()
    envy = mixture.population.query("parameter == 'envy'").iloc[0]
    assert envy.low < 3 < envy.high


def test_a_saved_fit_has_the_same_draws_and_serves_arviz(mixture, tmp_path, monkeypatch):
    mixture.save(tmp_path / "fit", report=False)
    again, whole = load_fit(tmp_path / "fit"), mixture.pointwise_log_likelihood()
    assert again.posterior.equals(mixture.posterior)
    monkeypatch.setattr(pointwise, "CHUNK", 16_000)
    assert len(list(again._importance_ratios())) > 5
    tree = again.to_arviz()
    np.testing.assert_allclose(tree["log_likelihood"]["action"], whole, atol=1e-12)
    fitted = np.log(np.exp(whole).mean(axis=(0, 1))).sum()
    assert fitted - 20 < az.loo(tree).elpd < fitted


def test_one_seed_gives_one_result_on_any_number_of_cores(responders, monkeypatch):
    monkeypatch.setattr(compiled, "COST_PER_THREAD", 1)
    short = {"draws": 10, "tune": 20} | QUIET
    one, three = (fit(responders, "norm-learning", cores=cores, **short) for cores in (1, 3))
    assert one.posterior.equals(three.posterior)


def test_people_about_whom_the_chains_disagree_are_named(mixture):
    drawn = {name: values.copy() for name, values in mixture._groups["posterior"].items()}
    drawn["norm-learning.rate.effect[1|participant]"][0, :, 2] += 5
    found, problems = Convergence(mixture._model, drawn).verdict(mixture.settings, sweeps=900)
    session, participant = mixture.people.iloc[2]
    assert [session, participant] in found["doubted_participants"]
    assert [session, participant] not in mixture.diagnostics["doubted_participants"]
    assert any(f" {participant} (session {session})" in text for text in problems)


class Unusual(Rule):
    """Not made of `ops` alone."""

    decision = COOPERATE
    size = Real(0.5, low=0, high=1)

    def choose(self, state, situation):
        return np.cbrt(self.size)


def test_a_rule_that_cannot_be_compiled_is_fitted_all_the_same():
    log = pd.DataFrame({"participant": 1, "round": range(1, 9), "action": [1, 0] * 4})
    with pytest.warns(ResultWarning, match="`cbrt` is not among"):
        result = fit(log, Unusual(lapse=0), method="ml", starts=1, bootstrap=0, **QUIET)
    assert result.population["mean"].item() == pytest.approx(0.125, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ml", "starts": 1, "bootstrap": 0, "draws": 50}, "--draws has no effect"),
        ({"draws": 10, "tune": 10, "starts": 3}, "--starts has no effect"),
        ({"target_accept": 0.95}, "--target-accept has no effect.*--sampler nuts"),
        ({"priors": "lapse:spread=2"}, "`spread` in the prior of lapse"),
        ({"priors": "envy:effect=2"}, "`effect` in the prior of envy"),
        ({"priors": "envy:centred=true"}, "`centred` in the prior of envy"),
        ({"priors": "envy:spread=2", "method": "ml"}, "Maximum likelihood has no priors"),
        ({"correlated": ["envy", "lapse"]}, "--correlated needs two or more"),
    ],
)
def test_a_setting_with_no_effect_is_refused(responders, options, message):
    with pytest.raises(InputError, match=message):
        fit(responders, "norm-learning", **options, **QUIET)


class Sharing(Rule):
    share = Real(0.5, low=0, high=1)
    draw = Real(0.5, low=0, high=1)

    def choose(self, state, situation):
        return ops.where(ops.at_most(situation.round, 20), self.share, self.draw)


def test_a_parameter_may_have_a_name_that_the_fit_uses_too():
    rule = Sharing(share=0.8, draw=0.3)
    log = run(Design("dilemma", "pairs:size=20", rule, rounds=40), seed=1).log
    result = fit(log, Sharing(lapse=0), draws=100, tune=100, seed=1, progress=False)
    typical = result.population.set_index("parameter")["mean"]
    observed = log.groupby(log["round"] > 20).action.mean()
    assert typical[["share", "draw"]].tolist() == pytest.approx(observed.tolist(), abs=0.03)
    assert set(result.participants.parameter) == {"share", "draw"}
    assert "share of people" not in report_html(result)
    with pytest.raises(InputError, match="another name"):
        fit(log, [Sharing, "tft"])


def test_a_lapse_that_only_repeats_experimentation_is_held():
    game = "dilemma:R=3,S=0,T=5,P=1"
    log = run(Design(game, "pairs:size=4", ["roth-erev"], rounds=20), seed=1).log
    # Both have (1 − lapse)(1 − 2 experimentation) = 0.4.
    rules = ["roth-erev:experimentation=0.3", "roth-erev:experimentation=0.1,lapse=0.5"]
    one, other = (log_likelihood(log, rule, game=game)["log_likelihood"] for rule in rules)
    np.testing.assert_allclose(one, other)
    held = fit(log, "roth-erev", game=game, prior_only=True, draws=10)
    assert "lapse" not in held.priors
    assert "lapse" in held.refit(rules="roth-erev:lapse=fit").priors
    assert "lapse" in held.refit(formula_version=1).priors
