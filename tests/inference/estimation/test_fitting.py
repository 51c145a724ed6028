"""The sampler against quadrature, and maximum likelihood against plain sums and stratEst."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import ResultWarning
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit, load_fit, log_likelihood
from mesa_reciprocity.inference.estimation.gibbs.sampler import Store
from mesa_reciprocity.runtime.machine_code import compiled_module
from scipy import stats
from scipy.special import expit, logit, softmax

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOSSES = 12
# Of Dal Bó and Fréchette 2011, from the vignette of stratEst; then the log-likelihood.
SHARES = {
    "D5R32": (0.92, 0, 0, 0.08, 0, 0, -199.15),
    "D5R40": (0.78, 0.08, 0.04, 0.10, 0, 0, -524.87),
    "D5R48": (0.53, 0.07, 0, 0.38, 0.02, 0, -456.05),
    "D75R32": (0.65, 0, 0, 0.35, 0, 0, -528.00),
    "D75R40": (0.11, 0.30, 0.27, 0.33, 0, 0, -310.91),
    "D75R48": (0, 0.08, 0.12, 0.56, 0, 0.24, -198.23),
}
# Of Fudenberg, Rand and Dreber 2012, likewise.
NOISY_SHARES = {
    "1.5": (0, 0.19, 0.05, 0.01, 0.06, 0, 0.14, 0.06, 0.06, 0.29, 0.14, -972.76),
    "2": (0.03, 0.06, 0, 0.03, 0.07, 0.11, 0.07, 0.18, 0.28, 0.17, 0, -738.35),
    "2.5": (0, 0.09, 0.17, 0.05, 0.02, 0.11, 0.11, 0.02, 0.24, 0.14, 0.05, -897.49),
}


def tosses(heads):
    rows = [(who, t + 1, float(t < n)) for who, n in enumerate(heads) for t in range(TOSSES)]
    return pd.DataFrame(rows, columns=["participant", "round", "action"])


def coins(heads, **options):
    return fit(
        tosses(heads), "coin:lapse=0", **{"seed": 1, "cores": 1, "progress": False} | options
    )


def exact_posterior(heads):
    """By quadrature: the means of the typical chance, its spread, and the first person's chance."""
    mean, sd = np.linspace(-5, 5, 101)[:, None, None], np.linspace(0.02, 4.5, 113)[:, None]
    z = np.linspace(-6, 6, 121)
    chance, normal = expit(mean + sd * z), softmax(stats.norm.logpdf(z))
    each = [chance**n * (1 - chance) ** (TOSSES - n) * normal for n in heads]
    weights = stats.norm.pdf(mean[..., 0], 0, 1.5) * stats.halfnorm.pdf(sd[:, 0])
    weights = weights * np.prod([person.sum(axis=-1) for person in each], axis=0)
    first = (each[0] * chance).sum(axis=-1) / each[0].sum(axis=-1)
    spread = np.sqrt(chance**2 @ normal - (chance @ normal) ** 2)
    return [
        (value * weights).sum() / weights.sum() for value in (expit(mean[..., 0]), spread, first)
    ]


def test_the_posterior_is_exact_and_a_second_log_compiles_nothing():
    compiled = []
    for heads in ([1, 3, 4, 4, 6, 7, 9, 12], [12, 12, 11, 12, 9, 12, 10, 8]):
        result = coins(heads, draws=200, chains=20, tune=100)
        compiled.append(compiled_module.cache_info().misses)
        found = [*result.population["mean"], result.participants["mean"][0]]
        np.testing.assert_allclose(found, exact_posterior(heads), atol=0.006)
    assert compiled[0] == compiled[1]
    assert result.participants["never_varies"].tolist() == [count == TOSSES for count in heads]
    assert "made the same choice every time" in result.notes[-1] and not result.warnings


def test_a_short_run_says_that_it_has_not_converged():
    with pytest.warns(ResultWarning, match="independent ones.*Leave --draws out"):
        assert not coins([1, 4, 9], draws=20, tune=20).diagnostics["converged"]


def test_an_unscored_person_follows_the_population():
    sizes = {"draws": 100, "chains": 20, "tune": 50}
    drawn = coins([1, 4, 9, 12], score_where="participant != '0'", **sizes).posterior["posterior"]
    standard = drawn["chance.effect[1|participant]"][..., 0] / drawn["chance.sd[1|participant]"]
    assert (standard.mean(), standard.std()) == pytest.approx((0, 1), abs=0.07)


@pytest.mark.parametrize("progress", [True, False])
def test_ctrl_c_keeps_the_finished_draws(progress, monkeypatch):
    whole, add = coins([1, 4, 9], draws=30, tune=20), Store.add

    def interrupted(store):
        if len(store.kept) == 20:
            raise KeyboardInterrupt
        add(store)

    monkeypatch.setattr(Store, "add", interrupted)
    with nullcontext() if progress else pytest.raises(KeyboardInterrupt) as stopped:
        result = coins([1, 4, 9], draws=30, tune=20, progress=progress)
    result = result if progress else stopped.value.fit
    assert result.settings["draws"] == 20 and "stopped by Ctrl-C" in result.warnings[0]
    assert result.posterior.equals(whole.posterior.isel(draw=slice(20)))


def test_ctrl_c_while_the_tables_are_made_keeps_the_draws(tmp_path, monkeypatch):
    result = coins([1, 4, 9], draws=10, tune=10)

    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setattr(result, "tables", interrupted)
    with pytest.raises(KeyboardInterrupt), pytest.warns(ResultWarning, match="kept in .*fit-2"):
        result.save(tmp_path / "fit")
    assert load_fit(tmp_path / "fit-2").posterior.equals(result.posterior)


def test_maximum_likelihood_of_a_learning_rule_is_a_maximum_of_the_likelihood():
    truth = {"envy": 2.0, "sensitivity": 0.15, "rate": 0.1, "lapse": 0.05}
    game = {"name": "ultimatum", "offers": {"distribution": "normal", "loc": 25, "scale": 12}}
    players = [{"name": "norm-learning"} | truth]
    log = run(Design(game, {"name": "pairs", "size": 40}, players, rounds=40), seed=1).log
    log = log[log["round"] <= 20 + log["participant"].astype(int)]
    result = fit(log, "norm-learning", method="ml", starts=3, bootstrap=20, seed=1, progress=False)
    table = result.population.set_index("parameter")

    def total(values):
        return log_likelihood(log, {"name": "norm-learning", **values})["log_likelihood"].sum()

    best = total(table["mean"])
    assert result.diagnostics["log_likelihood"] == pytest.approx(best)
    assert result.diagnostics["bic"] == pytest.approx(4 * np.log(len(log)) - 2 * best)
    for name, factor in ((name, factor) for name in truth for factor in (0.98, 1.02)):
        assert total({**table["mean"], name: table["mean"][name] * factor}) < best
    assert 0 < 2 * (best - total(truth)) < stats.chi2(4).ppf(0.999)
    assert ((table["low"] < table["mean"]) & (table["mean"] < table["high"])).all()
    assert logit(table["high"]["rate"]) - logit(table["low"]["rate"]) < 1.5


@pytest.mark.parametrize(
    ("study", "by", "rules", "published"),
    [
        ("df2011", "treatment", "alld allc grim-trigger tft wsls t2", SHARES),
        (
            "frd2012",
            "bc",
            "allc tft tf2t tf3t 2tft 2tf2t grim-trigger grim2 grim3 alld dtft",
            NOISY_SHARES,
        ),
    ],
    ids=["df2011", "frd2012"],
)
def test_strategy_frequencies_match_stratest(data, study, by, rules, published):
    options = {"method": "ml", "starts": 4, "bootstrap": 0, "seed": 1, "progress": False}
    result = fit(data / f"{study}.csv", rules.split(), by=by, **options)
    shares = result.population.query("parameter == 'share'").groupby(by)["mean"]
    for value, (*expected, total) in published.items():
        np.testing.assert_allclose(shares.get_group(value), expected, atol=0.01)
        assert result.diagnostics["log_likelihood_by"][value] == pytest.approx(total, abs=0.05)
