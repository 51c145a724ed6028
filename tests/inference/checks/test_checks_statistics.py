import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.environments.logs.replay import Replay
from mesa_reciprocity.inference.checks.moves import people_moves
from mesa_reciprocity.inference.checks.statistics import Statistics, discrepancies, side_by_side


def statistics_of(log, decision="cooperate"):
    replay = Replay(log, decision)
    return Statistics(people_moves(replay, ""), replay.decision)


def test_a_pair_counted_by_eye():
    log = pd.DataFrame(
        {
            "participant": list("aaaabbbb"),
            "group": 1,
            "round": [1, 2, 3, 4] * 2,
            "action": [1, 1, 0, 1, 0, 0, 0, 0],
            "intended": [1, 1, 1, 1, 0, 0, 0, 0],
        }
    )
    found = statistics_of(log).people[""].to_dict()
    assert found["overall", "", ""] == 3 / 8
    assert found["intended", "", ""] == 1 / 2
    assert found["response", "cooperating", "0"] == 1
    assert found["response", "defecting", "1"] == 0
    assert ("response", "cooperating", "1") not in found
    assert found["switching", "", ""] == 1 / 6
    assert found["constant", "", ""] == 1
    assert found["spread", "", ""] == pytest.approx(0.5**0.5)
    assert found["percentile", "", "25"] == 0.25


def test_the_last_move_is_the_same_partners_and_the_same_matchs():
    design = Design("dilemma:noise=0.2", "ring:size=6", "tft", rounds=6, matches=3)
    statistics = statistics_of(run(design, seed=0).log)
    response = statistics.people[""]["response"]
    assert response.tolist() == [float(level) for _, level in response.index]
    assert statistics.counts[""]["response"].sum() == 6 * 4 * 5 * 3


def test_acceptance_by_offer_is_in_per_cent_and_binned():
    offers = np.arange(1, 101) / 10
    log = pd.DataFrame(
        {"participant": 1, "round": range(100), "offer": offers, "pie": 10, "action": offers > 3}
    )
    by_offer = statistics_of(log, "accept").people[""]["offer"][""]
    assert len(by_offer) == 21
    assert (by_offer[["1", "26", "36", "100"]] == [0, 0, 1, 1]).all()


def test_amounts_respond_by_their_change():
    players = Group(["trial-and-error:step=1", "pooled-threshold:mean=40,rational=0"])
    log = run(Design("dual-ultimatum", "ring:size=10", players, rounds=12), seed=0).log
    response = statistics_of(log, "offer").people[""]["response"][""]
    assert response.pop("1") == -1
    assert set(response) == {1}


def test_generosity_is_given_by_choice_set():
    players = {"a": Group("coin:decision=propose", share=0.5), "b": Group("always-accept")}
    log = run(Design("ultimatum", "pairs:size=8", players, rounds=20), seed=0).log
    found = statistics_of(log, "propose").people[""]["choice_set"][""]
    rows = log.query("decision == 'propose' and generous == 40 and selfish == 20")
    assert len(found) == 10
    assert found["40/20"] == rows.action.mean()


@pytest.mark.validate
def test_people_who_are_one_more_replicate_are_flagged_as_often_as_chance_allows():
    design = Design("dilemma:noise=0.1", "pairs:size=20", "gtft", rounds=10)
    replay = Replay(run(design, replicates=40, seed=0).log, "cooperate")
    moves = people_moves(replay, "").assign(replicate=replay.log.session.astype(int))
    statistics = Statistics(moves[moves.replicate == 1], replay.decision)
    table = statistics.of(moves)
    tests, inside = [], []
    for replicate in table:
        statistics.people, others = table[replicate], table.drop(columns=replicate)
        tests.append(discrepancies(statistics, others).set_index("statistic").p)
        rows = side_by_side(statistics, others).query("statistic == 'spread'")
        inside.append(rows.people.between(rows.low, rows.high).item())
    flagged = (pd.DataFrame(tests) <= 0.1).mean()
    assert flagged.max() <= 0.1
    assert flagged[["round", "spread", "percentile"]].min() >= 0.075
    assert np.mean(inside) == pytest.approx(0.9, abs=0.051)
