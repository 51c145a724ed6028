"""What a game lets rules read, and the scopes of a state's fields."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError, Real, Rule, ops
from mesa_reciprocity.environments import Design, Intervention, run
from mesa_reciprocity.inference import RuleContract, fit, log_likelihood
from scipy.special import expit


class Moods(NamedTuple):
    grudge: float
    trust: float
    mood: float
    outlook: float


class Scoped(Rule):
    """One field of each scope."""

    decision = COOPERATE
    personal, kept = ("mood", "outlook"), ("trust", "outlook")
    rate = Real(0.3, low=0, high=1)

    def start(self, game):
        return Moods(0.1, 0.2, self.rate, game.R / 10)

    def choose(self, state, situation):
        return ops.logistic(state.grudge - state.trust + state.mood - state.outlook)

    def learn(self, state, situation, outcome):
        return Moods(
            state.grudge + self.rate * (outcome.others - state.grudge),
            state.trust + self.rate * (outcome.own - state.trust),
            state.mood + self.rate * (outcome.payoff - state.mood),
            state.outlook + self.rate * (state.grudge - state.outlook),
        )


class ForgetsPartners(Scoped):
    kept = ("outlook",)


class Calendar(Rule):
    decision = COOPERATE

    def start(self, game):
        return Moods(0.0, 0.0, 0.0, 0.0)

    def restart(self, state, game):
        return state._replace(mood=state.mood + game.mean_payoff / 10)

    def choose(self, state, situation):
        return ops.logistic(
            state.mood + situation.rounds_left / 5 - situation.round / situation.match
        )


class Patient(Rule):
    decision = COOPERATE

    def check_game(self, game):
        if np.any(game.R <= game.P):
            raise InputError("R must exceed P.")

    def choose(self, state, situation):
        return ops.logistic(situation.delta)


class TestScopes(RuleContract):
    games = ("dilemma:noise=0.2", "dilemma:moves=one,review=0.6")

    @pytest.fixture(autouse=True, params=[Scoped, ForgetsPartners, Calendar])
    def each_rule(self, request, loops_as_python):
        self.rule = request.param
        with loops_as_python():
            yield


@pytest.mark.parametrize("rule", [Scoped, ForgetsPartners])
@pytest.mark.parametrize("structure", ["scale-free:size=7", "well-mixed:size=6,degree=2"])
def test_scopes_agree_with_a_plain_loop(rule, structure):
    game = "dilemma:noise=0.1,memory=per-partner"
    design = Design(game, structure, rule, rounds=[4, 2, 3], rematch=True)
    log = run(design, seed=1, probabilities=True).log
    moves = log.set_index(["match", "round", "participant", "partner"]).action
    grudge, trust = defaultdict(lambda: 0.1), defaultdict(lambda: 0.2)
    mood, outlook = defaultdict(lambda: 0.3), defaultdict(lambda: 0.3)
    for (match, round, me), rows in log.groupby(["match", "round", "participant"]):
        moods, outlooks = [], []
        for row in rows.itertuples():
            now = me, row.partner, match
            ever = now[:2] if "trust" in rule.kept else now
            yes = expit(grudge[now] - trust[ever] + mood[me, match] - outlook[me])
            assert row.p_simulated == pytest.approx(yes if row.intended else 1 - yes)
            moods.append(0.7 * mood[me, match] + 0.3 * row.payoff)
            outlooks.append(0.7 * outlook[me] + 0.3 * grudge[now])
            grudge[now] = 0.7 * grudge[now] + 0.3 * moves[match, round, row.partner, me]
            trust[ever] = 0.7 * trust[ever] + 0.3 * row.action
        mood[me, match], outlook[me] = np.mean(moods), np.mean(outlooks)


def test_the_clock_counts_the_rounds_after_this_one():
    log = run(Design("dilemma", "pairs:size=2", Calendar, rounds=[3, 2]), probabilities=True).log
    rows = log[log.participant == log.participant[0]]
    yes = expit([2 / 5 - 1, 1 / 5 - 2, -3, 0.225 + 1 / 5 - 1 / 2, 0.225 - 1])
    np.testing.assert_allclose(rows.p_simulated, np.where(rows.intended, yes, 1 - yes))
    with pytest.raises(InputError, match="continuation=0"):
        log_likelihood(log, Calendar, game="dilemma:R=3,S=0,T=5,P=1")


def test_a_donation_game_has_the_fields_of_its_matrix():
    design = Design("donation:b=4,c=1", "pairs:size=2", Patient, rounds=1, continuation=0.75)
    row = run(design, seed=1, probabilities=True).log.iloc[0]
    # g = l = 1/3, so cooperating is risk dominant from a continuation of 0.4.
    assert (row.p_simulated if row.intended else 1 - row.p_simulated) == pytest.approx(expit(0.35))


@pytest.mark.parametrize(
    ("game", "rule", "lengths", "message"),
    [
        ("dilemma", Patient, {}, "rounds = 1 with a continuation"),
        ("dilemma", Patient, {"continuation": 0.9}, "rounds = 1 with a continuation"),
        (
            "dilemma:continuation=0.5",
            Patient,
            {"rounds": 1, "continuation": 0.9},
            "Drop the game's",
        ),
        ("dilemma:R=1", Patient, {"rounds": 1, "continuation": 0.9}, "R must exceed P"),
        ("dilemma", Calendar, {"continuation": 0.5}, "do not know when a match ends"),
        ("public-goods", Scoped, {}, "Unknown situation field 'R'"),
        (
            "dilemma:continuation=0.5",
            Patient,
            {"rounds": [4], "dynamics": [Intervention(round=2, game={"P": 4})]},
            "R must exceed P",
        ),
    ],
)
def test_a_rule_never_reads_what_the_design_does_not_give(game, rule, lengths, message):
    with pytest.raises(InputError, match=message):
        run(Design(game, "pairs:size=2", rule, **lengths), seed=1)


@pytest.fixture(scope="module")
def two_rewards():
    """Of 50 people each, 9 always cooperate at a reward of 32, and 41 at 48."""
    rows = [
        (reward, person, turn, reward, float(person < keen))
        for reward, keen in ((32, 9), (48, 41))
        for person in range(50)
        for turn in (1, 2)
    ]
    return pd.DataFrame(rows, columns=["session", "participant", "round", "reward", "action"])


@pytest.mark.parametrize(
    ("rules", "formula"),
    [
        ("coin:lapse=0", "chance ~ reward"),
        ("coin:lapse=0", "chance ~ R"),
        ("coin:lapse=0", "chance ~ delta"),
        (["coin:chance=1,lapse=0", "coin:chance=0,lapse=0"], "share ~ reward"),
    ],
)
def test_an_effect_of_a_setting_follows_that_setting(two_rewards, rules, formula):
    game = "dilemma:R={},S=12,T=50,P=25,continuation=0.5"
    options = {"formulas": formula, "method": "ml", "starts": 1, "bootstrap": 0, "progress": False}
    found = fit(two_rewards, rules, game=game.format("@reward"), **options)
    for reward, share in ((32, 0.18), (48, 0.82)):
        design = Design(game.format(reward), "pairs:size=4000", found, rounds=[1])
        assert run(design, seed=1).log.action.mean() == pytest.approx(share, abs=0.02)
