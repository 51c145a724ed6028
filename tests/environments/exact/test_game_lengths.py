"""Games of a given length, the ranking, and arguments that would change nothing."""

from collections import defaultdict
from itertools import product

import pytest
from click.testing import CliRunner
from mesa_reciprocity.agents import COOPERATE, InputError, PythonPlayer, Rule, ops
from mesa_reciprocity.cli import main
from mesa_reciprocity.environments import (
    fixation,
    fixation_probability,
    invasion_threshold,
    payoff_matrix,
    payoffs,
    replicator,
)


@pytest.mark.parametrize("rounds", [1, 2, 200, 5_000_001])
def test_tft_is_exploited_once(rounds):
    pair = payoffs("tft", "alld", rounds=rounds)
    assert pair.exact
    assert pair.payoff == pytest.approx((1 - 1 / rounds, 1 + 4 / rounds), abs=1e-11)


@pytest.mark.parametrize("rounds", [7, 8, 1001])
def test_a_cycle_is_cut_where_the_game_ends(rounds):
    exploited = (rounds + 1) // 2
    assert payoffs("dtft", "tft", rounds=rounds).payoff[0] == pytest.approx(5 * exploited / rounds)


def test_two_noisy_cures_match_a_plain_recursion():
    gaps, earned = {0: 1.0}, 0.0
    for _ in range(60):
        after = defaultdict(float)
        for (gap, chance), own, other in product(gaps.items(), (0, 1), (0, 1)):
            chance *= (0.9 if own == (gap <= 0) else 0.1) * (0.9 if other == (-gap <= 2) else 0.1)
            earned += chance * [[1, 5], [0, 3]][own][other]
            after[gap + own - other] += chance
        gaps = after
    rules = ["cure:tolerance=0", "cure:tolerance=2"]
    assert payoffs(*rules, noise=0.1, rounds=60).payoff[0] == pytest.approx(earned / 60, abs=1e-12)
    matrix = payoff_matrix(rules, noise=0.1, rounds=60)
    assert matrix.payoff.iloc[0, 1] == pytest.approx(earned / 60, abs=1e-12)


def test_certain_rounds_come_before_the_continuation():
    # Three rounds, and then one more on average.
    assert payoffs("tft", "alld", rounds=3, continuation=0.5).payoff == pytest.approx((0.75, 2))


class Echo(PythonPlayer):
    last = 1

    def choose(self, situation):
        return self.last

    def learn(self, situation, outcome):
        self.last = outcome.others


def test_a_simulation_counts_every_round_of_a_given_length():
    pair = payoffs(Echo, "alld", rounds=10, games=2)
    assert pair.payoff == pytest.approx((0.9, 1.4))


def test_evolution_takes_the_length():
    # Against m rounds of defection, TFT gains from the share 1 / (2m − 3).
    assert invasion_threshold("tft", "alld", rounds=10) == pytest.approx(1 / 17)


def test_a_tournament_is_ranked():
    ranking = payoff_matrix(["allc", "alld", "tft", "grim"], rounds=10).ranking
    assert ranking["rank"].to_dict() == {"tft": 1, "grim": 1, "allc": 3, "alld": 4}
    assert ranking.payoff.tolist() == pytest.approx([2.475, 2.475, 2.25, 2.2])
    assert ranking.against_others["alld"] == pytest.approx(2.6)
    printed = CliRunner().invoke(main, "payoffs allc alld tft --rounds 10").output
    assert [line.split()[0] for line in printed.splitlines()[-3:]] == ["alld", "tft", "allc"]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (payoffs, {"rounds": 2.5}, "whole number"),
        (payoffs, {"rounds": 5, "horizon": 9}, "these games end"),
        (payoffs, {"continuation": True}, "continuation"),
        (invasion_threshold, {"round": 5}, "'rounds'"),
        (fixation_probability, {"size": 5, "selection": True}, "Give a number"),
        (lambda *rules, **it: fixation(rules, **it), {"size": 5, "mutation": 0.1}, "mutation"),
    ],
)
def test_bad_arguments(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function("tft", "alld", **arguments)


class Patient(Rule):
    decision = COOPERATE

    def choose(self, state, situation):
        return situation.continuation


class Leaver(Patient):
    def choose(self, state, situation):
        return ops.at_most(1.0, situation.rounds_left)


def test_rules_read_the_continuation_and_the_rounds_left():
    assert payoffs(Patient, "allc", continuation=0.6).cooperation[0] == pytest.approx(0.6)
    assert payoffs(Leaver, "allc", rounds=5, games=2).cooperation[0] == pytest.approx(0.8)
    with pytest.raises(InputError, match="do not know when"):
        payoffs(Leaver, "allc")


def test_the_games_own_continuation_counts():
    assert payoffs("tft", "alld", game="dilemma:continuation=0.5").payoff == pytest.approx((0.5, 3))


def test_what_can_change_nothing_is_refused():
    assert CliRunner().invoke(main, "payoffs tft alld --games 10").exit_code
    with pytest.raises(InputError, match="no effect without `mutation`"):
        replicator(["tft", "alld"], generations=2, mutants=["tft"])
    with pytest.raises(InputError, match="ends before mutation_from"):
        replicator(["tft", "alld"], generations=2, mutation=0.5, mutation_from=2)
