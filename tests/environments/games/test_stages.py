"""Stages, endowments and the link stage: what they do, and what they refuse."""

import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import Decision, InputError, Rule
from mesa_reciprocity.environments import (
    Design,
    Game,
    Group,
    Intervention,
    ReciprocityModel,
    Replay,
    make_game,
    run,
)
from mesa_reciprocity.environments.games import Stage
from mesa_reciprocity.inference import log_likelihood, score
from scipy import stats

PUNISHED = "public-goods:n=4,r=1.6,endowment=20,punishment=3"
A, B = Decision("a"), Decision("b")


def totals(played):
    return played.totals.query("players == 'all'").groupby("statistic").value.mean()


def test_a_round_with_punishment_pays_what_the_formula_says():
    players = {
        "givers": Group(["fixed-amount:amount=20", "punisher:base=0,social=0.1,spread=0"], count=3),
        "rider": Group(["free-rider", "fixed-amount:amount=1,decision=punish"]),
    }
    played = run(Design(PUNISHED, "groups:size=4", players, rounds=1), seed=1)
    earned = played.totals.query("statistic == 'payoff'").set_index("players").value
    assert earned["givers"] == pytest.approx(1.6 * 60 / 4 - 3 * 1 - 2)
    assert earned["rider"] == pytest.approx(20 + 1.6 * 60 / 4 - 3 * 6 - 3)
    means = totals(played)[["contribution", "punishment", "antisocial"]]
    assert list(means) == pytest.approx([15, 9 / 12, 3 / 12])


def test_a_sweep_can_switch_punishment_off():
    rules = ["conditional-contributor", "punisher"]
    game = "public-goods:endowment=20"
    log = run(Design(f"{game},punishment=0", "groups:size=4", rules, rounds=2), seed=1).log
    assert set(log.decision) == {"contribute"}
    with pytest.raises(InputError, match="none of the decisions"):
        Design(game, "groups:size=4", rules)


@pytest.mark.parametrize("rule", ["roth-erev", "q-learning", "ewa", "logit-response", "random"])
def test_learning_rules_open_evenly_within_their_own_endowment(rule):
    design = Design("public-goods:endowment=3|9", "groups:size=8", rule, rounds=1)
    log = run(design, seed=1, probabilities=True).log
    np.testing.assert_allclose(log.p_simulated, 1 / (log.endowment + 1))


def test_foregone_payoffs_hold_the_points_received_fixed():
    rules = ["best-response:decision=contribute", "fixed-amount:amount=1,decision=punish"]
    log = run(Design(PUNISHED, "groups:size=4", rules, rounds=2), seed=1).log
    foregone = Replay(log, "contribute", PUNISHED).outcome.foregone[:, 0]
    np.testing.assert_allclose(foregone, 20 + 0.4 * 30 - 9 - 0.6 * np.arange(21))
    assert list(log.query("decision == 'contribute'").action) == [10] * 4 + [0] * 4


def amounts(*actions, decision="contribute", **columns):
    rounds = range(1, len(actions) + 1)
    return pd.DataFrame(
        {"participant": "p", "round": rounds, "decision": decision, "action": actions} | columns
    )


def test_amounts_are_censored_at_each_rows_endowment():
    log = amounts(0, 7, 20, 10, endowment=[20, 20, 20, 10])
    game = "public-goods:endowment=@endowment"
    scored = log_likelihood(log, "fixed-amount:amount=8,spread=9", game=game)
    below = stats.norm(8, 9).cdf
    expected = [below(0.5), below(7.5) - below(6.5), 1 - below(19.5), 1 - below(9.5)]
    np.testing.assert_allclose(scored.p_observed, expected)


def test_an_amount_far_above_the_aim_keeps_its_probability():
    rule, game = "fixed-amount:amount=0,spread=1", "public-goods:endowment=20"
    scored = log_likelihood(amounts(20), rule, game=game)
    assert scored.log_likelihood[0] == pytest.approx(stats.norm.logsf(19.5))


def test_thresholds_are_censored_on_request():
    log = amounts(0, decision="threshold")
    cut, censored = (
        log_likelihood(log, f"fixed-amount:amount=0,spread=5{it}").p_observed[0]
        for it in ("", ",censored=true")
    )
    assert cut == pytest.approx(1 / np.exp(-0.5 * (np.arange(101) / 5) ** 2).sum())
    assert censored == pytest.approx(stats.norm.cdf(0.1))


def test_fractional_amounts_go_to_the_nearest_option_and_are_counted():
    replay = Replay(amounts(7.4, 3, 12.75), "contribute", "public-goods:endowment=20")
    assert re.search(r"2 of 3 amounts .* such as 7\.4 of", replay.notes[0])
    assert list(replay.action) == [7, 3, 13]
    replay = Replay(amounts(10, 15, decision="offer", pie=30), "offer")
    assert list(replay.action) == [33, 50]


@pytest.mark.parametrize(
    ("log", "game", "message"),
    [
        (amounts(5, 20.25), "public-goods:endowment=20", r"is 20\.25 .* round 2.* 0 to 20\."),
        (amounts(15, 12, w=[20, 10]), "public-goods:endowment=@w", r"is 12 .* 0 to 10\."),
        (amounts(33, decision="offer"), "dual-ultimatum:pie=30", r"is 33 .* 0 to 30\."),
        (amounts(5, w=7.5), "public-goods:endowment=@w", r"endowment is 7\.5"),
    ],
)
def test_errors_quote_the_logs_own_value(log, game, message):
    with pytest.raises(InputError, match=message):
        Replay(log, log.decision[0], game)


def test_without_a_game_the_endowment_comes_from_the_log():
    assert Replay(amounts(3, 9, endowment=25), "contribute").decision.options == 26
    with pytest.raises(InputError, match="does not show how many tokens"):
        Replay(amounts(3, 9), "contribute")


def test_a_stage_that_the_log_lacks_is_named():
    rules = ["conditional-contributor", "punisher"]
    log = run(Design(PUNISHED, "groups:size=4", rules, rounds=2), seed=1).log
    with pytest.raises(InputError, match="needs 'received'.*`punish` rows"):
        log_likelihood(log[log.decision == "contribute"], rules[0], game=PUNISHED)


def test_every_pair_is_reviewed_equally_often_and_either_end_is_asked():
    design = Design("donation:review=0.3", "complete_graph:size=6", ["allc", "linker"], rounds=40)
    asked = run(design, replicates=50, seed=1).log.query("decision == 'link'")
    counts = asked.groupby(["participant", "partner"]).size()
    assert len(counts) == 30
    assert stats.chisquare(counts).pvalue > 1e-3
    assert stats.binomtest(len(asked), 15 * 2000, 0.3).pvalue > 1e-3


def test_degree_settles_where_links_are_made_as_fast_as_they_are_cut():
    rules = ["allc", "linker:keep_cooperator=0.8,make_cooperator=0.5"]
    design = Design("donation:review=0.5", nx.empty_graph(11), rules, rounds=80)
    played = run(design, replicates=40, seed=1, last=50, log=False)
    assert totals(played)["degree"] == pytest.approx(10 * 0.25 / (0.25 + 0.2), abs=0.1)


def test_a_mesa_models_graph_follows_the_players_choices():
    players = {"good": Group(["allc", "linker"], count=4), "bad": Group(["alld", "linker"])}
    model = ReciprocityModel(
        "donation:review=1", "complete_graph:size=6", players, rounds=30, rng=1
    )
    model.run_model()
    assert sorted(dict(model.graph.degree).values()) == [0, 0, 3, 3, 3, 3]


def test_a_stage_sees_only_what_it_declares():
    class Blind(Game):
        stages = (Stage(A), Stage(B))

        def payoff(self, decision, own, other, terms):
            return own

    class Peeking(Rule):
        decision = B

        def choose(self, state, situation):
            return situation.their_a

    with pytest.raises(InputError, match="their_a"):
        run(Design(Blind(), "pairs:size=2", ["coin", Peeking()], rounds=1))


def test_the_facts_of_a_game_with_stages_span_all_their_moves():
    class Both(Game):
        stages = (Stage(A), Stage(B, sees=(A,)))

        def payoff(self, decision, own, other, terms):
            return own + 2 * other - 8 * terms.their_b + 4 * terms.my_b

    assert Both().facts(A) == {"lowest_payoff": -8, "highest_payoff": 7, "mean_payoff": 4}


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ((Stage(A, sees=(B,)), Stage(B)), "no earlier stage"),
        ((Stage(A), Stage(A)), "two stages called"),
        ((Stage(A, by="boss"), Stage(B)), "two roles"),
        (("a", "b"), "must list"),
    ],
)
def test_stages_that_cannot_be_played_are_refused(stages, message):
    with pytest.raises(InputError, match=message):
        type("Mine", (Game,), {"stages": stages})()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("punishment=3", "needs an endowment"),
        ("endowment=20,c=2", "Drop c"),
        ("endowment=20,points=5", "punishment"),
        ("endowment=2.5", "whole number"),
        ("endowment=1e9", "whole number"),
        ("endowment=20,noise=0.1", "has amounts"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_game(f"public-goods:{settings}")


@pytest.mark.parametrize(
    ("game", "structure", "players", "message"),
    [
        (
            PUNISHED,
            "groups:size=8",
            {"free-rider": 0.5, "conditional-contributor": 0.5},
            "none for",
        ),
        ("donation:review=0.3", "well-mixed:size=6", ["allc", "linker"], "fixed network"),
        ("donation:review=0.3", "ring:size=6", "roth-erev", "needs 'payoff'"),
        ("donation:review=1", "ring:size=20000", ["allc", "linker"], "up for review"),
        ("public-goods:n=4,review=0.3", "groups:size=8", ["allc", "linker"], "Leave n out"),
    ],
)
def test_designs_that_cannot_be_played_are_refused(game, structure, players, message):
    with pytest.raises(InputError, match=message):
        run(Design(game, structure, players, rounds=1))


def test_a_stage_cannot_go_during_a_run():
    change = Intervention(2, game={"punishment": 0})
    with pytest.raises(InputError, match="other stages"):
        run(Design(PUNISHED, "groups:size=4", "free-rider", dynamics=[change]))


@pytest.mark.parametrize(
    "structure", ["ring:size=400,degree=200", "scale-free:size=400,degree=200"]
)
def test_too_many_links_are_refused_before_they_are_made(structure):
    with pytest.raises(InputError, match="links. Run fewer"):
        run(Design("dilemma", structure, "tft"), replicates=20_000)


def pair(actions, **columns):
    who = {"participant": ["a", "b"] * 2, "partner": ["b", "a"] * 2, "round": [1, 1, 2, 2]}
    return pd.DataFrame(who | {"action": actions} | columns)


def test_a_log_of_missed_trials_is_called_that():
    with pytest.raises(InputError, match="missed trial"):
        score(pair(np.nan), "tft")
    with pytest.raises(InputError, match="names the partners, but has no move"):
        score(pair(1).query("participant == 'a'"), "tft")


def test_a_game_named_only_for_its_memory_takes_the_logs_payoffs():
    log = pair([1, 0, 1, 1], payoff=[12, 50, 32, 32])
    scored = log_likelihood(log, "q-learning:rate=1,sensitivity=0.1", game="dilemma:memory=shared")
    assert scored.p[1] == pytest.approx(1 / (1 + np.exp(-1.2)))


SEND = Decision("send", options=11)
BACK = Decision("back", options=31, situation=("pot",), limit="pot")


class Tripled(Game):
    stages = (Stage(SEND, by="investor"), Stage(BACK, by="trustee", sees=(SEND,)))

    def payoff(self, decision, own, other, terms):
        return 10 - own + other if decision == SEND else 3 * other - own


class DerivedPot(Tripled):
    def derive(self, decision, terms):
        return {"pot": 3 * terms.their_send}


class ComputedPot(Tripled):
    def situation_fields(self, play):
        return {"pot": lambda: 3 * play.moves.their_send} if play.decision == BACK else {}


@pytest.mark.parametrize("game", [DerivedPot, ComputedPot])
def test_payoff_bounds_respect_a_limit_that_follows_from_earlier_moves(game):
    allowed = [(sent, back) for sent in range(11) for back in range(3 * sent + 1)]
    for decision, payoffs in (
        (SEND, [10 - sent + back for sent, back in allowed]),
        (BACK, [3 * sent - back for sent, back in allowed]),
    ):
        assert game().facts(decision) == pytest.approx(
            {"lowest_payoff": 0, "highest_payoff": 30, "mean_payoff": sum(payoffs) / len(payoffs)}
        )


def test_a_game_that_lists_decisions_is_told_to_list_stages():
    with pytest.raises(InputError, match="List its `stages`"):
        type("Mine", (Game,), {"decisions": (A,)})
