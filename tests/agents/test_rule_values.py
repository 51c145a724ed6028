"""Rules against worked values and their published formulas."""

import math

import numpy as np
import pytest
from mesa_reciprocity.agents import InputError, Player, Rule, list_rules, make_rule
from mesa_reciprocity.environments import make_game
from scipy import stats
from scipy.special import expit, softmax

DILEMMA = make_game("dilemma")


def test_roth_erev_worked_example():
    player = Player("roth-erev:retention=0.9,experimentation=0.2,strength=9", game=DILEMMA)
    player.learn(own=0, payoff=3)
    state = player.state()
    assert state["shares"] * state["mass"] == pytest.approx([11.5125, 9.7125])


def test_roth_erev_keeps_its_ratio_through_a_long_run_of_nothing():
    player = Player("roth-erev:retention=0.01", game=DILEMMA)
    player.learn(own=1, payoff=3)
    before = player.probability()
    for _ in range(400):
        player.learn(own=1, payoff=0)
    assert player.probability() == before > 0.7


def test_roth_erev_can_keep_propensities_per_offer():
    player = Player("roth-erev:per=offer", decision="accept", game=make_game("ultimatum"))
    player.learn(offer=40, own=1, payoff=40)
    assert player.probability(offer=40) == pytest.approx((36 + 32) / (72 + 40))
    assert player.probability(offer=20) == 0.5


@pytest.mark.parametrize(
    ("rule", "offer", "expected"),
    [
        ("cox-responder:alpha=0.2,reference=35", 20, expit(0.2 * -15 + 20 / 80)),
        ("cox-responder:alpha=2,reference=100", 100, 1),
        ("self-regarding:decision=accept", 10, expit(1 / 9)),
        ("logit:sensitivity=0.1", 10, expit(1)),
        ("fehr-schmidt:envy=0.5,sensitivity=0.1", 20, expit(0.1 * (20 - 30))),
        ("fehr-schmidt:guilt=0.5,sensitivity=0.1", 80, expit(0.1 * (80 - 30))),
        ("norm-learning:envy=2,sensitivity=0.1", 30, expit(0.1 * (30 - 40))),
        ("minimum-offer:minimum=30,lapse=0.1", 30, 0.95),
        ("always-reject", 50, 0),
    ],
)
def test_responders(rule, offer, expected):
    assert Player(rule).probability(offer=offer) == pytest.approx(expected)


def test_the_norm_moves_toward_offers():
    player = Player("norm-learning:rate=0.25")
    player.choose(offer=10)
    player.learn()
    assert player.state(offer=0)["norm"] == 40


@pytest.mark.parametrize(
    ("thresholds", "offer"), [((0, 0, 10, 20), 20), ((0, 0, 0, 30), 0), ((0, 0, 0, 25), 25)]
)
def test_best_response_on_hans_examples(thresholds, offer):
    player = Player("best-response", decision="offer")
    assert player.choose() == 50
    player.learn(foregone=[(100 - p) * np.mean([q <= p for q in thresholds]) for p in range(101)])
    assert player.choose() == offer


def test_ewa_follows_its_recursion():
    player = Player(
        "ewa:retention=0.8,imagination=0.3,cumulation=0.25,sensitivity=0.7", game=DILEMMA
    )
    attractions, experience = np.zeros(2), 1
    for own, paid in [(1, (5, 3)), (0, (1, 0)), (1, (1, 0))]:
        player.learn(own=own, foregone=paid)
        weights = [1 if option == own else 0.3 for option in (0, 1)]
        attractions = 0.8 * experience * attractions + np.multiply(weights, paid)
        experience = 0.8 * 0.75 * experience + 1
        attractions /= experience
    assert player.probability() == pytest.approx(softmax(0.7 * attractions)[1])


@pytest.mark.parametrize("conditioned", [False, True])
def test_q_learning_follows_a_table(conditioned):
    player = Player(f"q-learning:rate=0.3,discount=0.6,conditioned={conditioned}", game=DILEMMA)
    table, last = {}, "start" if conditioned else None
    for own, other in np.random.default_rng(0).integers(2, size=(40, 2)).tolist():
        values = table.setdefault(last, [0, 0])
        assert player.probability() == pytest.approx(softmax(values)[1])
        payoff, last = [[1, 5], [0, 3]][own][other], (own, other) if conditioned else None
        values[own] += 0.3 * (payoff + 0.6 * max(table.get(last, [0])) - values[own])
        player.learn(own=own, others=other, payoff=payoff)


@pytest.mark.parametrize(("own", "payoff"), [(1, 3), (1, 0), (0, 5), (0, 1)])
def test_bush_mosteller_in_each_case(own, payoff):
    player, p, s = (
        Player("bush-mosteller:first=0.3", game=DILEMMA),
        0.3,
        math.tanh(0.4 * (payoff - 2)),
    )
    player.learn(own=own, payoff=payoff)
    after_c = p + (1 - p) * s if s >= 0 else p + p * s
    after_d = p - p * s if s >= 0 else p - (1 - p) * s
    assert player.probability() == pytest.approx(after_c if own else after_d)


def test_trial_and_error_steps_and_stops_at_the_ends():
    player = Player("trial-and-error")
    assert np.flatnonzero(player.probability()).tolist() == list(range(45, 56))
    player.learn(own=30, others=0.75)
    assert player.probability()[31:36] == pytest.approx([0.2] * 5)
    player.learn(own=2, others=1)
    assert player.probability()[:2] == pytest.approx([0.8, 0.2])


def test_the_pool_has_the_given_rational_share_mean_and_shape():
    chances = Player("pooled-threshold:rational=0.555,mean=4.9").probability()
    assert chances[:2].sum() == pytest.approx(0.555)
    assert chances @ np.arange(101) == pytest.approx(4.9, abs=0.01)
    gamma = stats.gamma(2, loc=2, scale=((4.9 - 0.555 / 2) / 0.445 - 2) / 2)
    assert chances[10] == pytest.approx(0.445 * (gamma.cdf(10.5) - gamma.cdf(9.5)))
    assert Player("pooled-threshold:pool=0|0|7|20").probability()[[0, 7, 20]].tolist() == [
        0.5,
        0.25,
        0.25,
    ]


def test_track_lowest_rises_slowly_and_retreats():
    player = Player("track-lowest:rate=0.25")
    player.learn(lowest_offer=40)
    assert player.choose() == 10
    player.learn(lowest_offer=4)
    assert player.choose() == 4


def test_cure_with_thirds_is_not_tripped_by_rounding():
    player = Player("cure:tolerance=1")
    for _ in range(3):
        player.learn(own=1, others=2 / 3)
    assert player.probability() == 1


def test_a_player_remembers_each_partner_until_the_match_ends():
    player = Player("tft")
    player.choose("ann")
    player.learn("ann", others=0)
    assert (player.choose("ann"), player.choose("bo")) == (0, 1)
    player.new_match()
    assert player.choose("ann") == 1


@pytest.mark.parametrize("name", sorted(set(list_rules()) - {"memory-n", "automaton", "axelrod"}))
def test_a_rule_is_rebuilt_from_its_table(name):
    rule = make_rule(f"{name}:lapse=0.125" if "lapse" in list_rules()[name].parameters() else name)
    assert make_rule(rule.to_table()).label == rule.label


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cuer", "Did you mean 'cure'"),
        ("cure:tolerence=2", "Did you mean 'tolerance'"),
        ("cure:tolerance=-1", "from 0"),
        ("cure:tolerance=nan", "finite"),
        ("cure:tolerance=two", "must be a number"),
        ("cure:discount=0,5", "decimal point"),
        ("cure:decision=accept", "Valid: cooperate"),
        ("roth-erev:per=partner", "'offer'"),
        ("automaton:states=C1223 D2222", "C1223"),
        ("memory-n:length=1,cooperates_at=7", "0 to 3"),
        ("missing.py:Rule", "no file"),
        ({"name": "cure", "tolerance": {"distribution": "poison", "mu": 2}}, "'poisson'"),
        ({"name": "cure", "tolerance": {"distribution": "normal", "sd": 2}}, "loc, scale"),
    ],
)
def test_a_bad_rule_gets_one_clear_message(spec, message):
    with pytest.raises(InputError, match=message):
        make_rule(spec)


def test_a_rule_with_an_if_is_told_the_cure():
    class Branching(Rule):
        def choose(self, state, situation):
            return 1.0 if situation.offer > 20 else 0.0

    with pytest.raises(InputError, match=r"ops\.where"):
        Player(Branching, decision="accept")


def test_a_missing_field_is_named():
    with pytest.raises(InputError, match="needs 'offer'"):
        Player("cox-responder").choose()
