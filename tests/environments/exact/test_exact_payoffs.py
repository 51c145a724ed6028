from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mesa_reciprocity.agents import COOPERATE, Decision, InputError, PythonPlayer, Real, Rule, ops
from mesa_reciprocity.agents.rules import Cure, MemoryOne
from mesa_reciprocity.environments import Design, Game, Group, payoff_matrix, payoffs, run
from mesa_reciprocity.environments.evolution import memory_one_grid

NOISES = (0.01, 0.05, 0.1)
REFERENCE = {
    ("cure", "cure"): "2.986557 2.930675 2.856512",
    ("cure", "alld"): "1.029900 1.147500 1.290000",
    ("alld", "alld"): "1.029900 1.147500 1.290000",
    ("cure", "allc"): "2.989900 2.947500 2.890000",
    ("allc", "allc"): "2.989900 2.947500 2.890000",
    ("cure", "tft"): "2.250000 2.250000 2.250000",
    ("tft", "tft"): "2.250000 2.250000 2.250000",
    ("cure", "wsls"): "2.250000 2.250000 2.250000",
    ("wsls", "wsls"): "2.95109 2.7765 2.602",
    ("cure", "gtft"): "2.96714 2.84660 2.72107",
    ("gtft", "gtft"): "2.96714 2.84660 2.72107",
    ("cure", "extort2"): "1.15845 1.54321 1.79132",
    ("extort2", "extort2"): "1.15926 1.54856 1.79518",
    ("cure", "contrite-tft"): "2.97077 2.86663 2.75731",
    ("contrite-tft", "contrite-tft"): "2.9801 2.9025 2.8100",
    ("aon2", "aon2"): "2.91305 2.621745 2.36584",
    ("tft-atft", "tft-atft"): "2.91740 2.68970 2.52847",
    ("capri", "capri"): "2.86303 2.49323 2.24292",
}


def to_last_digit(text):
    return pytest.approx(float(text), abs=10.0 ** -len(text.partition(".")[2]))


class Count(NamedTuple):
    count: Any


class Ledger(Rule):
    """CURE under another name, kept in money and from another origin."""

    decision = COOPERATE

    def start(self, game):
        return Count(100.0)

    def choose(self, state, situation):
        return ops.at_most(97.5, state.count)

    def learn(self, state, situation, outcome):
        return Count(state.count + 2.5 * (outcome.others - outcome.own))


class Bounded(Cure):
    floor = Real(-1e300)
    cap = Real(1e300)

    def learn(self, state, situation, outcome):
        gap = state.gap + outcome.own - outcome.others
        return type(state)(ops.clip(gap, self.floor, self.cap))


def press_dyson(p, q, e=0.0):
    p, q = (np.array(it) * (1 - 2 * e) + e for it in (p, [q[0], q[2], q[1], q[3]]))

    def determinant(last):
        columns = [p * q - (1, 0, 0, 0), p - (1, 1, 0, 0), q - (1, 0, 1, 0), last]
        return np.linalg.det(np.column_stack(columns))

    return determinant([3, 0, 5, 1]) / determinant(np.ones(4))


def memory_one(chances):
    return MemoryOne(**dict(zip(("cc", "cd", "dc", "dd"), chances, strict=True)))


@pytest.mark.parametrize("tolerance", [1, 2, 5, 40, 200])
def test_equations_1_and_2(tolerance):
    for e in (1e-6, 0.001, 0.01, 0.1, 0.3, 0.49)[:: 1 if tolerance < 100 else 3]:
        pair = payoffs(Cure(tolerance=tolerance), Cure(tolerance=tolerance), noise=e)
        slack = tolerance * (1 - 2 * e)
        below = 1 - 2 * e**2 + 2 * slack
        above = (
            3 * (1 - e) ** 2 * (1 - 2 * (1 - e) * e + 2 * slack)
            + 5 * 2 * e * (1 - e) * ((1 - e) ** 2 + slack)
            + e**2 * (3 - 2 * (3 - e) * e + 2 * slack)
        )
        assert pair.exact
        assert pair.cooperation[0] == pytest.approx(
            1 - e * (2 - 3 * e + 2 * slack) / below, abs=1e-11
        )
        assert pair.payoff[1] == pytest.approx(above / below, abs=1e-11)


@pytest.mark.parametrize("pair", REFERENCE, ids="-".join)
def test_reference_payoffs(pair):
    for e, expected in zip(NOISES, REFERENCE[pair].split(), strict=True):
        assert payoffs(*pair, noise=e).payoff == (to_last_digit(expected),) * 2


def test_stochastic_game_exactly_and_by_the_authors_formula():
    game = "stochastic:noise=0.001"
    assert payoffs("tft", "tft", game=game).payoff[0] == to_last_digit("0.127")
    theirs = payoffs("tft", "tft", game=game, independent_states=True)
    assert theirs.payoff[0] == to_last_digit("0.066")
    pair = payoffs("cure", memory_one([0.5] * 4), game=game)
    assert pair.payoff == (to_last_digit("0.06625"), to_last_digit("0.12726"))
    assert pair.cooperation == pytest.approx((0.5, 0.5))


def test_public_goods_matrix():
    game = "public-goods:n=4,r=1.5,noise=0.001"
    assert payoff_matrix(["alld", "allc"], game=game).payoff.loc["alld", "allc"] == to_last_digit(
        "0.749"
    )
    matrix = payoff_matrix({"cure": "cure:tolerance=0.5", "wsls": "all-or-none"}, game=game)
    assert matrix.payoff.loc["cure", "cure"] == to_last_digit("0.49886")
    assert matrix.payoff.loc["cure", "wsls"] == to_last_digit("0.18351")
    assert not matrix.se.any(axis=None)


def test_copies_in_a_group():
    pair = payoffs("alld", "allc", game="public-goods:n=5,r=2", copies=2)
    assert pair.payoff == pytest.approx((1.2, 0.2))
    assert pair.outcomes["DDCCC"] == pytest.approx(1)


chances = st.lists(st.floats(0, 1), min_size=4, max_size=4)


@given(chances, chances, st.floats(0.001, 0.5))
def test_memory_one_pairs_follow_press_and_dyson(p, q, e):
    pair = payoffs(memory_one(p), memory_one(q), noise=e)
    assert pair.payoff == pytest.approx((press_dyson(p, q, e), press_dyson(q, p, e)), abs=1e-8)


@given(chances, st.floats(0.001, 0.5), st.integers(0, 4))
def test_cure_enforces_equal_payoffs(q, e, tolerance):
    pair = payoffs(Cure(tolerance=tolerance), memory_one(q), noise=e)
    assert pair.exact
    assert pair.payoff[0] == pytest.approx(pair.payoff[1], abs=1e-9)
    assert sum(pair.outcomes.values()) == pytest.approx(1, abs=1e-12)


def test_without_noise_the_start_decides():
    assert payoffs("tft", "tft").payoff == pytest.approx((3, 3))
    assert payoffs("tft", "dtft").outcomes == pytest.approx(
        {"CC": 0, "CD": 0.5, "DC": 0.5, "DD": 0}
    )
    assert payoffs("grim", "grim-trigger", noise=1e-9).payoff == pytest.approx((1, 1))
    unsure = MemoryOne(cc=1, cd=0, dc=0, dd=0, first=0.3)
    assert payoffs(unsure, "grim").payoff[0] == pytest.approx(0.3 * 3 + 0.7 * 1)


@pytest.mark.parametrize("chance", [0, 0.5, 0.99])
def test_continuation(chance):
    assert payoffs("alld", "tft", continuation=chance).payoff[0] == pytest.approx(5 - 4 * chance)
    exploited = payoffs("alld", "cure:tolerance=2", continuation=chance)
    assert exploited.payoff[0] == pytest.approx(5 - 4 * chance**3)


def test_a_count_with_a_continuation_matches_playing_every_history():
    e, chance, ahead, expected = 0.1, 0.8, {0: 1.0}, 0.0
    for number in range(150):
        after = {}
        for (gap, weight), own, other in product(ahead.items(), (0, 1), (0, 1)):
            weight *= (1 - e if own == (gap <= 1) else e) * (0.3 if other else 0.7)
            expected += (1 - chance) * chance**number * weight * [[1, 5], [0, 3]][own][other]
            after[gap + own - other] = after.get(gap + own - other, 0) + weight
        ahead = after
    pair = payoffs("cure", "coin:chance=0.25", noise=e, continuation=chance)
    assert pair.payoff[0] == pytest.approx(expected, abs=1e-12)


def test_a_count_is_found_from_the_definition():
    for other in ("alld", "gtft", "cure:tolerance=3"):
        pair = payoffs(Ledger, other, noise=0.05)
        assert "unbounded count" in pair.method
        assert pair.payoff == pytest.approx(payoffs("cure", other, noise=0.05).payoff, abs=1e-12)


@pytest.mark.parametrize(
    ("floor", "cap", "chance"),
    [(-3, 1e300, 0.5), (-20, 30, 0.5), (0, 2, 0.5), (-40, 1e300, 0.9), (-1e300, 40, 0.1)],
)
def test_floors_and_caps_are_respected(floor, cap, chance):
    # Against a coin, the gap is a birth-and-death chain.
    gaps = np.arange(max(floor, -50), min(cap, 50) + 1)
    own = np.where(gaps <= 1, 0.9, 0.1)
    weights = np.cumprod(np.r_[1, (own * (1 - chance))[:-1] / ((1 - own) * chance)[1:]])
    pair = payoffs(Bounded(floor=floor, cap=cap, lapse=0.2), f"coin:chance={chance}")
    assert pair.exact
    assert pair.cooperation[0] == pytest.approx(weights @ own / weights.sum(), abs=1e-10)


def test_a_count_that_runs_off():
    assert payoffs("soft-majority", "coin:chance=0.6", noise=0.1).cooperation[0] == pytest.approx(
        0.9
    )
    assert payoffs("hard-majority", "coin:chance=0.4").cooperation[0] == pytest.approx(0, abs=1e-12)


@pytest.mark.validate
def test_a_branch_that_never_settles_is_not_forgotten():
    class Mood(NamedTuple):
        started: Any
        wander: Any

    class Fork(Rule):
        """Toss a coin. Then cooperate for good, or defect for good in ever new states."""

        decision = COOPERATE

        def start(self, game):
            return Mood(0.0, 0.0)

        def choose(self, state, situation):
            return ops.where(state.started, ops.equal(state.wander, 0), 0.5)

        def learn(self, state, situation, outcome):
            return Mood(1.0, (1 - outcome.own) * (1 + 1.001 * state.wander))

    pair = payoffs(Fork, "allc", horizon=10)
    assert pair.cooperation[0] == pytest.approx(0.5, abs=0.1)


def test_a_users_game_with_three_options():
    throw = Decision("throw", options=3)

    class Hands(Game):
        stages = (throw,)

        def payoff(self, decision, own, other, terms):
            return (own - other + 1) % 3 - 1

    class Rock(Rule):
        decision = throw

        def choose(self, state, situation):
            return ops.vector((0.8, 0.0, 0.2))

    class Beat(Rule):
        decision = throw

        def start(self, game):
            return Count(0.0)

        def choose(self, state, situation):
            return ops.one_hot(ops.modulo(state.count + 1, 3), 3)

        def learn(self, state, situation, outcome):
            return Count(outcome.others)

    pair = payoffs(Beat, Rock, game=Hands)
    assert pair.exact
    assert pair.payoff[0] == pytest.approx(0.8 * (0.8 - 0.2) + 0.2 * 0.2)


def test_exact_and_simulated_payoffs_agree_for_random_pairs():
    rng = np.random.default_rng(0)
    names = ["cure", "cure:tolerance=3", "capri", "contrite-tft", "2tf2t", "moody", "hard-majority"]
    for number in range(6):
        first, second = (
            rng.choice(names).item(),
            [*names[:5], memory_one(rng.random(4))][number % 6],
        )
        game = ("dilemma:noise=0.1", "stochastic:noise=0.1,b1=3", "snowdrift:noise=0.2")[number % 3]
        exact = payoffs(first, second, game=game, continuation=0.8)
        design = Design(game, "pairs", {"a": Group(first, count=1), "b": second}, rounds=60)
        rounds = run(design, replicates=600, seed=number, log=False).rounds
        rounds = rounds.query("players == 'a' and statistic == 'payoff'")
        games = (rounds.value * 0.2 * 0.8 ** (rounds["round"] - 1)).groupby(rounds.replicate).sum()
        assert exact.exact
        assert abs(games.mean() - exact.payoff[0]) < 4 * games.sem()


class PlainGtft(PythonPlayer):
    decision = COOPERATE
    last = 1.0

    def choose(self, situation):
        return 1.0 if self.last else 0.3

    def learn(self, situation, outcome):
        self.last = outcome.others


@pytest.mark.parametrize("continuation", [1, 0.7])
def test_simulation_says_so_and_gives_a_standard_error(continuation):
    settings = {"noise": 0.1, "continuation": continuation}
    length = {"horizon": 150} if continuation == 1 else {}
    pair = payoffs(PlainGtft, "wsls", games=60, **length, **settings)
    assert not pair.exact
    assert pair.method.startswith("Simulated, because plain-gtft")
    assert 0 < pair.payoff_se[0] < 0.1
    exact = payoffs("gtft", "wsls", **settings)
    assert pair.payoff == pytest.approx(exact.payoff, abs=4 * max(pair.payoff_se))


@pytest.mark.parametrize(
    "pair", [("cure:discount=0.9", "tft"), ("soft-majority", "wsls"), ("q-learning", "tft")]
)
def test_what_has_no_exact_answer_is_not_called_exact(pair):
    assert not payoffs(*pair, noise=0.05, games=10, horizon=20).exact


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"noise": 0.02},
        {"continuation": 0.9},
        {"game": "stochastic:noise=0.01"},
        {"game": "stochastic:noise=0.01", "independent_states": True},
    ],
    ids=str,
)
def test_a_round_robin_equals_its_pairs(settings):
    rules = [*memory_one_grid((0, 0.4, 1)).values(), "cure", "t2", "cure:tolerance=2"]
    rules.insert(30, "wsls")
    rules += [Bounded(floor=-1, cap=2), Bounded(floor=-1, cap=3)]
    matrix = payoff_matrix(rules, **settings)
    picked = np.random.default_rng(1).integers(len(rules), size=(20, 2))
    for i, j in [*picked, (0, 0), (61, 61), (82, 84), (84, 5), (85, 40), (86, 40)]:
        pair = payoffs(rules[i], rules[j], **settings)
        for table, expected in (
            (matrix.payoff, pair.payoff),
            (matrix.cooperation, pair.cooperation),
        ):
            assert (table.iloc[i, j], table.iloc[j, i]) == pytest.approx(expected, abs=1e-9)


def test_a_round_robin_marks_what_it_simulated():
    matrix = payoff_matrix([PlainGtft, "wsls"], noise=0.1, games=40, horizon=150)
    exact = payoff_matrix(["gtft", "wsls"], noise=0.1).payoff.to_numpy()
    assert (matrix.se > 0).to_numpy().tolist() == [[True, True], [True, False]]
    assert (abs(matrix.payoff - exact) <= 4 * matrix.se + 1e-12).all(axis=None)
    assert "We simulated 2 pairs" in matrix.warnings[0]
    assert "with wsls" in matrix.warnings[0] and "wsls with wsls" not in matrix.warnings[0]


@pytest.mark.parametrize(
    ("rules", "settings", "message"),
    [
        (("cur", "tft"), {}, "Did you mean 'cure'"),
        (("cure", "tft"), {"noise": 2}, "noise"),
        (("cure", "tft"), {"noise": 0.1, "game": "dilemma:noise=0.2"}, "Give it once"),
        (("cure", "tft"), {"continuation": 1.5}, "continuation"),
        (("cure", "tft"), {"copies": 2}, "for 2 players"),
        (("cure", "tft"), {"independent_states": True}, "no states"),
        (("cure", "tft"), {"game": "dilemma:R=@reward"}, "give R a number"),
        (("cure:tolerance=fit", "tft"), {}, "give tolerance a value"),
        (("cure", "cox-responder"), {}, "makes none of the decisions"),
    ],
)
def test_bad_input(rules, settings, message):
    with pytest.raises(InputError, match=message):
        payoffs(*rules, **settings)
