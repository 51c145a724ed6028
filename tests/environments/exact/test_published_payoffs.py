"""Simulated play against Li et al.'s closed forms and exact long-run payoffs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mesa_reciprocity.agents import make_rule
from mesa_reciprocity.environments import Design, Group, Replay, run

NOISES = (0.01, 0.05, 0.1)
AGAINST_CURE = {
    "cure": (2.986557, 2.930675, 2.856512),
    "alld": (1.0299, 1.1475, 1.29),
    "allc": (2.9899, 2.9475, 2.89),
    "tft": (2.25, 2.25, 2.25),
    "wsls": (2.25, 2.25, 2.25),
    "gtft": (2.96714, 2.84660, 2.72107),
    "extort2": (1.15845, 1.54321, 1.79132),
    "contrite-tft": (2.97077, 2.86663, 2.75731),
}
AGAINST_ITSELF = {
    "alld": (1.0299, 1.1475, 1.29),
    "allc": (2.9899, 2.9475, 2.89),
    "tft": (2.25, 2.25, 2.25),
    "wsls": (2.95109, 2.7765, 2.602),
    "gtft": (2.96714, 2.84660, 2.72107),
    "extort2": (1.15926, 1.54856, 1.79518),
    "contrite-tft": (2.9801, 2.9025, 2.8100),
    "aon2": (2.91305, 2.621745, 2.36584),
    "tft-atft": (2.91740, 2.68970, 2.52847),
    "capri": (2.86303, 2.49323, 2.24292),
}


def first_players_means(first, second, noise, rounds=1500, pairs=8):
    """Per statistic, the mean and its standard error over 40 independent replicates."""
    players = {"first": Group(first, share=0.5, place="alternate"), "second": Group(second)}
    design = Design(f"dilemma:noise={noise}", f"pairs:size={2 * pairs}", players, rounds=rounds)
    totals = run(design, replicates=40, seed=0, last=rounds * 2 // 3, log=False).totals
    return totals[totals.players == "first"].groupby("statistic").value.agg(["mean", "sem"])


def equation_1(e, tolerance):
    slack = 2 * tolerance * (1 - 2 * e)
    return 1 - e * (2 - 3 * e + slack) / (1 - 2 * e**2 + slack)


def equation_2(e, tolerance):
    slack = 2 * tolerance * (1 - 2 * e)
    both = (1 - e) ** 2 * (1 - 2 * (1 - e) * e + slack)
    one = 2 * e * (1 - e) * ((1 - e) ** 2 + slack / 2)
    neither = e**2 * (3 - 2 * (3 - e) * e + slack)
    return (3 * both + 5 * one + neither) / (1 - 2 * e**2 + slack)


@pytest.mark.parametrize(
    ("noise", "tolerance"),
    [
        (0.1, 3),
        *(
            pytest.param(*case, marks=pytest.mark.validate)
            for case in [(0.01, 1), (0.05, 2), (0.3, 1)]
        ),
    ],
)
def test_two_cure_players_match_equations_1_and_2(noise, tolerance):
    rule = f"cure:tolerance={tolerance}"
    means = first_players_means(rule, rule, noise)
    for statistic, equation in (("cooperation", equation_1), ("payoff", equation_2)):
        mean, error = means.loc[statistic]
        assert error < 0.002
        assert abs(mean - equation(noise, tolerance)) < 4 * error


def table_cases():
    cases = [("cure", other, values) for other, values in AGAINST_CURE.items()]
    cases += [(rule, rule, values) for rule, values in AGAINST_ITSELF.items()]
    return [(*pair, *case) for *pair, values in cases for case in zip(NOISES, values, strict=True)]


def not_yet_settled(other, e, rounds):
    """What a finite match adds to CURE's long-run payoff against allc or alld.

    The gap is then a reflected random walk, whose mean grows as √(2σ²t/π) with σ² = 2e(1 − e).
    Each unit of that is one move which CURE has changed.
    """
    gain = {"allc": 2 * (1 - e) + e, "alld": -(1 - e) - 2 * e}.get(other, 0)
    start, end = np.sqrt(4 * e * (1 - e) * np.array([rounds / 3, rounds]) / np.pi)
    return gain * (end - start) / (rounds * 2 / 3)


@pytest.mark.validate
@pytest.mark.parametrize(("first", "second", "noise", "value"), table_cases())
def test_payoff_table(first, second, noise, value):
    # Some chains take thousands of rounds to settle, at the lowest noise above all.
    rounds = 15_000
    mean, error = first_players_means(first, second, noise, rounds, pairs=2).loc["payoff"]
    value += not_yet_settled(second, noise, rounds) if first == "cure" else 0
    assert abs(mean - value) < 4 * error < 0.05


chances = st.floats(0.05, 0.95)
memory_one = st.fixed_dictionaries(dict.fromkeys(("cc", "cd", "dc", "dd"), chances))


def gap_to_the_others(game, structure, other, statistic):
    players = {
        "cure": Group("cure", count=1),
        "others": Group(make_rule({"name": "memory-one"} | other)),
    }
    totals = run(
        Design(game, structure, players, rounds=600), replicates=20, seed=0, last=500, log=False
    ).totals
    means = totals[totals.statistic == statistic].groupby("players").value.mean()
    return abs(means["cure"] - means["others"])


# Over 500 rounds the gap can move by a few defections, and each is worth T − S at most.
@pytest.mark.validate
@given(memory_one)
def test_cure_earns_what_its_opponent_earns(other):
    assert gap_to_the_others("dilemma:noise=0.02", "pairs", other, "payoff") < 5 * 2 / 500


@pytest.mark.validate
@given(memory_one)
def test_cure_earns_the_group_mean_in_the_public_goods_game(other):
    assert gap_to_the_others("public-goods:noise=0.02", "groups:size=4", other, "payoff") < 2 / 500


@pytest.mark.validate
@given(memory_one)
def test_cure_cooperates_as_often_in_the_stochastic_game(other):
    assert gap_to_the_others("stochastic:noise=0.02", "pairs", other, "cooperation") < 2 / 500


def test_replaying_the_lattice_experiment_gives_every_recorded_payoff(data):
    log = pd.read_csv(data / "lattice.csv").assign(action=lambda rows: 1 * (rows.action == "C"))
    replay = Replay(
        log.rename(columns={"payoff": "recorded"}), "cooperate", "dilemma:R=5,S=0,T=6,P=1"
    )
    assert len(replay.log) == 7200
    np.testing.assert_allclose(
        replay.outcome.payoff * replay.situation.coplayers, replay.log.recorded
    )
