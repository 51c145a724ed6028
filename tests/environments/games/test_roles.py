"""Free offers, trust, and who meets whom in games with roles."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, make_rule
from mesa_reciprocity.environments import (
    Design,
    Group,
    ReciprocityModel,
    Replay,
    make_game,
    payoffs,
    run,
)
from mesa_reciprocity.environments.design.words import describe_design
from mesa_reciprocity.inference import fit, log_likelihood
from scipy import stats

FREE = "ultimatum:offers=free,pie=10"
TRUST = "trust:endowment=10,multiplier=3"
BOTH = ["trust-learner", "share-returner"]


def fixed(decision, amount):
    return f"fixed-amount:decision={decision},amount={amount}"


def totals(played):
    return played.totals.query("players == 'all'").groupby("statistic").value.mean()


def links(log, decision):
    rows = log[log.decision == decision]
    return set(zip(rows["round"], rows.participant, rows.partner, strict=True))


def table(decision, *actions, **columns):
    rounds = range(1, len(actions) + 1)
    return pd.DataFrame(
        {"participant": "a", "round": rounds, "decision": decision, "action": actions} | columns
    )


@pytest.mark.parametrize(("amount", "paid"), [(3, [7, 3]), (2, [0, 0])])
def test_a_free_offer_is_in_steps_of_the_pie_and_a_responder_sees_per_cent(amount, paid):
    players = {"p": Group(fixed("offer", amount), count=1), "r": Group("minimum-offer:minimum=30")}
    played = run(Design(FREE, "pairs", players, rounds=1), seed=1)
    log = played.log.set_index("decision").loc[["offer", "accept"]]
    assert log.payoff.tolist() == paid
    assert log.action["offer"] == log.offer["accept"] == amount
    assert totals(played)["offer"] == 10 * amount


def test_free_offers_are_recognised_from_a_log_without_responders():
    replay = Replay(table("offer", 5, 3, others=[1, 0], pie=20), "offer")
    assert replay.game.label == "ultimatum:offers=free,pie=20"
    assert replay.action.tolist() == [5, 3]
    assert replay.outcome.payoff.tolist() == [75, 0]


def test_an_amount_beyond_the_pie_or_the_pot_is_refused_at_its_row():
    with pytest.raises(InputError, match="11 for participant a in round 2"):
        Replay(table("offer", 5, 11, others=1), "offer", FREE)
    with pytest.raises(InputError, match="7 for participant a in round 2.*0 to 6"):
        Replay(table("return", 7, 7, sent=[3, 2]), "return", TRUST)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (table("send", 4, 2, others=7), "7 for participant a in round 2.*had 6 tokens"),
        (table("return", 4, 2, sent=[10, 11]), "11 for participant a in round 2.*had 10 tokens"),
    ],
)
def test_so_is_an_amount_of_a_partner_who_has_no_rows(log, message):
    with pytest.raises(InputError, match=message):
        Replay(log, log.decision[0], TRUST)


def test_the_stakes_of_trust_are_never_guessed():
    with pytest.raises(InputError, match="endowment and multiplier must be known"):
        log_likelihood(table("send", 4, 2), "fixed-amount")
    assert Replay(table("send", 4, 12, endowment=20, multiplier=2), "send").decision.options == 21


def test_an_investor_learns_from_a_trustee_who_has_no_rows():
    scored = log_likelihood(table("send", 4, 5, others=[8, 0]), BOTH[0], game=TRUST)
    assert scored.prediction_error.tolist() == [8 - 4, 0 - 1.5 * 5]


def test_payoffs_take_an_investor_and_a_trustee():
    pair = payoffs(fixed("send", 10), fixed("return", 25), game=TRUST, rounds=2, games=2)
    assert (pair.payoff, pair.cooperation) == ((25, 5), (10, 25))


def test_a_person_is_seated_with_both_of_their_own_rules(loops_as_python):
    sent, returned = [5, 7, 9, 6, 8], [3, 15, 6, 12, 9]
    rows = [
        table(decision, amount, amount, participant=person, **other)
        for person in range(5)
        for decision, amount, other in (
            ("send", sent[person], {}),
            ("return", returned[person], {"sent": 10}),
        )
    ]
    settings = {"method": "ml", "pooling": "none", "starts": 1, "bootstrap": 0, "progress": False}
    with loops_as_python():
        people = [
            fit(
                pd.concat(rows),
                f"fixed-amount:decision={name},spread=0.2,lapse=0",
                game=TRUST,
                **settings,
            )
            for name in ("send", "return")
        ]
    design = Design(TRUST, "ring:size=12", [each.players("fitted") for each in people], rounds=3)
    moves = run(design, seed=1).log.pivot_table("action", "participant", "decision", "median")
    assert set(zip(moves["send"], moves["return"], strict=True)) == set(
        zip(sent, returned, strict=True)
    )


def test_trust_pays_both_roles_and_a_trustee_returns_at_most_what_arrived():
    players = {
        "none": Group(fixed("send", 0), nodes=[1]),
        "some": Group(fixed("send", 2), nodes=[2]),
        "everything": Group(fixed("send", 10), nodes=[3]),
        "trustee": Group(fixed("return", 9), nodes=[4]),
    }
    found = totals(run(Design(TRUST, nx.DiGraph([(1, 4), (2, 4), (3, 4)]), players, rounds=2)))
    assert found["amount_sent"] == 4
    assert found["amount_returned"] == (0 + 6 + 9) / 3
    assert found["share_returned"] == pytest.approx((6 / 6 + 9 / 30) / 2)
    assert found["investor_payoff"] == (10 + 14 + 9) / 3
    assert found["trustee_payoff"] == (0 + 0 + 21) / 3


def test_payoffs_of_trust_are_never_negative():
    game = make_game(TRUST)
    assert [game.facts(each)["lowest_payoff"] for each in game.decisions] == [0, 0]


def test_an_arrow_runs_from_the_first_mover():
    graph = nx.DiGraph([("a", "b"), ("b", "c"), ("c", "b")])
    model = ReciprocityModel(TRUST, graph, BOTH, rounds=1, rng=1)
    model.run_model()
    assert links(model.log, "send") == {(1, *arrow) for arrow in graph.edges}
    assert links(model.log, "return") == {(1, *arrow) for arrow in graph.reverse().edges}
    with pytest.raises(InputError, match="arrows.*cannot change"):
        model.link("a", "c")


def test_without_roles_arrows_both_ways_are_one_link():
    graph = nx.path_graph(3)
    one, other = (
        run(Design("dilemma", each, "coin", rounds=3), seed=1).log
        for each in (graph, graph.to_directed())
    )
    assert one.equals(other)
    with pytest.raises(InputError, match="from 1 to 2 runs one way.*to_undirected"):
        Design("dilemma", nx.DiGraph([(0, 1), (1, 0), (1, 2)]), "tft")


@pytest.mark.parametrize("apart", [True, False])
def test_well_mixed_matches_the_roles_apart(apart):
    structure = "well-mixed:size=6" + ",roles_apart=false" * (not apart)
    log = run(Design(TRUST, structure, BOTH, rounds=20), seed=1).log
    assert (log.groupby(["round", "participant", "decision"]).size() == 1).all()
    assert len(log) == 20 * 6 * 2
    assert len(links(log, "send") & links(log, "return")) == (0 if apart else 120)


def test_a_partner_is_new_in_each_role_in_a_log_as_in_a_simulation():
    game = f"{TRUST},memory=per-partner"
    played = run(Design(game, "well-mixed:size=4", BOTH, rounds=12), seed=1, probabilities=True)
    for rule in BOTH:
        scored = log_likelihood(played.log, rule, game=game)
        np.testing.assert_allclose(scored.p_observed, scored.p_simulated)


def rounded_normal(amount, centre, spread):
    return stats.norm(centre, spread).cdf(amount + 0.5) - stats.norm(centre, spread).cdf(
        amount - 0.5
    )


def test_an_investor_learns_what_is_returned_and_winds_down():
    rule = "trust-learner:trust=50,responsiveness=40,partner_rate=0.5,spread=20,ending=30"
    log = table("send", 4, 5, 6, partner="b")
    log = pd.concat(
        [log, table("return", 8, 0, 0, participant="b", partner="a")], ignore_index=True
    )
    scored = log_likelihood(log, rule, game=f"{TRUST},continuation=0")
    # It expects 1, then 1.5, then 0.75 tokens back for each.
    aims = np.array([5, 7 - 3 / 2**10, 4 - 3])
    np.testing.assert_allclose(scored.p_observed, rounded_normal(np.array([4, 5, 6]), aims, 2))


def test_a_trustee_answers_the_amount_and_earlier_trust():
    rule = "share-returner:repayment=30,generosity=20,gratitude=40,spread=10,ending=0,decline=0"
    log = table("return", 12, 4, sent=[10, 5])
    scored = log_likelihood(log, rule, game=f"{TRUST},continuation=0")
    pots = np.array([30, 15])
    np.testing.assert_allclose(
        scored.p_observed, rounded_normal(log.action, 0.4 * pots, 0.1 * pots)
    )


@pytest.mark.parametrize(
    ("rule", "returned"),
    [
        ("fehr-schmidt-trustee:guilt=0.4,sensitivity=90", 0),
        ("fehr-schmidt-trustee:guilt=0.6,sensitivity=90", 15),
        # At the optimum, theirs / mine is θ², here 1/4.
        ("cox-trustee:alpha=0.01,reference=50,sensitivity=1000", 6),
    ],
)
def test_a_trustee_with_a_utility_returns_its_optimum(rule, returned):
    played = run(Design(TRUST, "pairs", [fixed("send", 10), rule], rounds=3), seed=1)
    assert totals(played)["amount_returned"] == returned


def test_the_default_proposer_answers_a_rejection():
    rule = "offer-adjuster:usual=30,inertia=0.5,rise=15,fall=5,spread=10,repeat=0.2,cap=1,token=0"
    scored = log_likelihood(table("offer", 2, 4, 4, 5, others=[0, 1, 1, 1]), rule, game=FREE)
    expected = [
        rounded_normal(2, 3, 1.001),
        rounded_normal(4, 4, 1.001),
        0.2 + 0.8 * rounded_normal(4, 3, 1.001),
        0.8 * stats.norm(3, 1.001).sf(4.5),
    ]
    np.testing.assert_allclose(scored.p_observed, expected)


def test_an_optimiser_learns_the_lowest_offer_that_is_accepted():
    rules = [
        make_rule("offer-optimiser:threshold=0,width=1,sensitivity=5"),
        "minimum-offer:minimum=40",
    ]
    played = run(Design(FREE, "pairs", rules, rounds=30), seed=1, last=10)
    assert totals(played)["offer"] == 40


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("ultimatum:offers=free,pie=7.5", "whole number"),
        ("ultimatum:offers=free,shuffle=true", "Drop shuffle"),
        ("trust:endowment=2.5", "whole number"),
        ("trust:endowment=1e9", "another unit"),
        ("trust:moves=one", "own answer"),
    ],
)
def test_a_setting_that_cannot_be_played_is_refused(game, message):
    with pytest.raises(InputError, match=message):
        make_game(game)


def test_strangers_and_players_of_one_round_aim_lower():
    rules = ["trust-learner:trust=50,anonymity=20,responsiveness=0,ending=0,spread=0", BOTH[1]]

    def sent(game, structure, rounds):
        return totals(run(Design(game, structure, rules, rounds=rounds), seed=1))["amount_sent"]

    assert (
        sent(TRUST, "pairs", 3) == sent(f"{TRUST},memory=per-partner", "well-mixed:size=4", 3) == 5
    )
    assert sent(TRUST, "pairs", 1) == sent(TRUST, "well-mixed:size=4", 3) == 3


@pytest.mark.parametrize(
    ("game", "statistic", "low", "high"),
    [
        ("trust:endowment=20", "amount_sent", 6, 14),
        ("ultimatum:offers=free,pie=20", "offer", 25, 45),
    ],
)
def test_lab_people_play_both_roles_with_other_stakes(game, statistic, low, high):
    played = run(Design(game, "pairs:size=20", "lab-people", rounds=10), replicates=30, seed=1)
    assert low < totals(played)[statistic] < high


def test_a_report_counts_the_partners_of_one_role():
    assert "each of" not in describe_design(Design(TRUST, "well-mixed:size=6", BOTH))
    assert "each of 2" in describe_design(Design(TRUST, "well-mixed:size=6,degree=2", BOTH))
