import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, ResultWarning
from mesa_reciprocity.environments import (
    fixation_probability,
    invasion_threshold,
    payoff_matrix,
    replicator,
)
from mesa_reciprocity.environments.evolution import fixation, memory_one_grid


def table(values):
    names = list("abcdef")[: len(values)]
    return pd.DataFrame(values, names, names)


@pytest.fixture(scope="module")
def space():
    return payoff_matrix(memory_one_grid((0.01, 0.3, 0.6, 0.9, 0.99)) | {"cure": "cure:lapse=0.02"})


@pytest.mark.parametrize(("noise", "exact"), [(0.01, 0.48767), (0.05, 0.43614), (0.1, 0.36724)])
def test_cure_invades_wsls_from_the_published_share(noise, exact):
    threshold = invasion_threshold("cure", "wsls", noise=noise)
    assert threshold == pytest.approx(exact, abs=1e-5)
    for step, end in ((1e-4, 1), (-1e-4, 0)):
        run = replicator(["cure", "wsls"], noise=noise, start={"cure": threshold + step})
        assert run.final.share["cure"] == pytest.approx(end)


def test_thresholds_at_ties_and_dominance():
    assert invasion_threshold("cure", "alld", noise=0.05) == 0
    assert invasion_threshold("cure", "allc", noise=0.05) == 1
    assert invasion_threshold("allc", "cure", noise=0.05) == 0
    assert invasion_threshold("tft", "tft", noise=0.05) == 1
    assert invasion_threshold("allc", "alld", game="stag-hunt") == pytest.approx(0.75)


def test_a_threshold_from_simulated_payoffs_warns():
    with pytest.warns(ResultWarning, match="simulated"):
        invasion_threshold("q-learning", "tft", games=5, horizon=20)


@pytest.mark.parametrize("fitness", ["payoff", "shifted"])
def test_the_map_is_the_papers(fitness):
    payoff = np.random.default_rng(0).random((5, 5)) * 2
    settings = {"mutation": 1, "mutants": ["c"], "mutation_from": 10, "fitness": fitness}
    run = replicator(table(payoff), generations=60, **settings)
    shares = np.full(5, 0.2)
    for generation in range(60):
        earned = payoff @ shares
        shares *= earned - (min(1, earned.min()) if fitness == "shifted" else 0)
        shares /= shares.sum()
        if generation >= 10:
            shares = 0.999 * shares + 0.001 * np.eye(5)[2]
    assert run.shares.loc[60].to_numpy() == pytest.approx(shares, rel=1e-9, abs=1e-15)
    assert run.mean_payoff[60] == pytest.approx(shares @ payoff @ shares)


def test_mutants_arise_at_their_rate():
    run = replicator(table(np.ones((2, 2))), start={"a": 1}, mutation=0.1, mutants=["b"])
    assert np.log(run.final.share["a"]) / np.log(0.999) == pytest.approx(1000, abs=120)


def test_a_rule_far_too_rare_for_a_float_comes_back():
    # b slowly replaces a, and until then c halves in every generation.
    payoff = table([[1, 1, 1], [1.002, 1.002, 1], [0.5, 2, 2]])
    settings = {"start": {"b": 1e-4, "c": 1e-4}}
    assert replicator(payoff, generations=3000, **settings).final.log10_share["c"] < -700
    assert replicator(payoff, generations=20_000, **settings).final.share["c"] == pytest.approx(1)


@pytest.mark.validate
@pytest.mark.parametrize("mutation", [0, 0.1])
def test_the_shortcut_follows_the_plain_update(space, mutation):
    settings = {"generations": 30_000, "mutation": mutation, "mutation_from": 2000}
    short, plain = (replicator(space, shortcut=taken, **settings) for taken in (True, False))
    assert short.settings["shortcut"]
    assert not plain.settings["shortcut"]
    assert abs(short.shares - plain.shares).max(axis=None) < 1e-6
    assert abs(short.final.log10_share - plain.final.log10_share).max() < 0.01


def test_the_shortcut_follows_matrix_products(space):
    payoff, shares = space.payoff.to_numpy(), np.full(626, 1 / 626)
    for _ in range(2000):
        shares = shares * (payoff @ shares) / (shares @ payoff @ shares)
    final = replicator(space, generations=2000).final.share[space.payoff.index]
    assert final.to_numpy() == pytest.approx(shares, abs=1e-7)


@pytest.mark.validate
def test_fixation_agrees_with_egttools():
    egt = pytest.importorskip("egttools")
    names = ["cure", "wsls", "alld", "gtft"]
    payoff = payoff_matrix(names, noise=0.05).payoff.to_numpy()
    # It holds no reference to its game.
    game = egt.games.Matrix2PlayerGameHolder(4, payoff)
    process = egt.analytical.PairwiseComparison(30, game)
    transitions, chances = process.calculate_transition_and_fixation_matrix_sml(0.2)
    ours = fixation(names, noise=0.05, size=30, selection=0.2)
    for invader, resident, chance in ours.pairs.iloc[:, :3].itertuples(index=False):
        assert chance == pytest.approx(chances[names.index(resident), names.index(invader)])
    assert ours.abundance.to_numpy() @ transitions == pytest.approx(ours.abundance.to_numpy())


def test_fixation_closed_forms():
    assert fixation_probability("allc", "alld", size=40, selection=0) == pytest.approx(1 / 40)
    constant = {"game": "dilemma:R=2,S=2,T=1,P=1", "size": 10}
    linear = fixation_probability("allc", "alld", fitness="linear", **constant)
    assert linear == pytest.approx((1 - 1 / 2) / (1 - 2.0**-10))
    exponential = fixation_probability("alld", "allc", selection=0.3, **constant)
    assert exponential == pytest.approx(np.expm1(0.3) / np.expm1(3))


def test_abundance_survives_strong_selection():
    result = fixation(table([[4, 0], [3, 3]]), size=5000, selection=10)
    assert result.pairs.probability.tolist() == [0, 0]
    assert result.abundance.tolist() == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": {"cur": 0.1}}, "Did you mean 'cure'"),
        ({"start": {"cure": 0.7, "alld": 0.7}}, "add up to 1.4"),
        ({"mutation": 2}, "mutation cannot be 2"),
        ({"generations": 0}, "generations cannot be 0"),
        ({"mutants": []}, "mutants is empty"),
        ({"game": "donation", "continuation": 0.5}, "background of at least 1"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(InputError, match=message):
        replicator(["cure", "alld"], **settings)


def test_given_payoffs_are_checked():
    with pytest.raises(InputError, match="noise cannot change them"):
        replicator(table(np.ones((2, 2))), noise=0.1)
    with pytest.raises(InputError, match="finite numbers"):
        replicator(table([[1, np.nan], [1, 1]]))
