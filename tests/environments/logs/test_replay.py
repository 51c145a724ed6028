"""What a replay makes of logs that say more, or less, than a simulation's."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import ACCEPT, COOPERATE, InputError, make_rule
from mesa_reciprocity.environments import Design, Replay, run
from numpy.testing import assert_allclose

DILEMMA, STOCHASTIC = "dilemma:R=3,S=0,T=5,P=1", "stochastic:b1=1.5,b2=1.01,c=1"


def simulated(game, structure, players="coin", **more):
    return run(Design(game, structure, players, rounds=6, **more), replicates=2, seed=1).log


def same_outcomes(first, second, names=("others", "payoff", "foregone")):
    for name in names:
        assert_allclose(first.outcome[name], second.outcome[name], equal_nan=False)


@pytest.mark.parametrize(
    ("game", "members"), [(DILEMMA, 2), ("public-goods:n=4,r=1.5", 4), (STOCHASTIC, 2)]
)
def test_partners_groups_and_others_say_the_same(game, members):
    log = simulated(game, f"groups:size=8,members={members}").drop(columns="payoff")
    named = Replay(log, "cooperate", game)
    unnamed = named.log.drop(columns="partner")
    grouped = unnamed.assign(group=(unnamed.participant.astype(int) - 1) // members)
    same_outcomes(named, Replay(grouped.sample(frac=1, random_state=0), "cooperate", game))
    same_outcomes(named, Replay(unnamed.assign(others=named.outcome.others), "cooperate", game))


def test_a_missed_move_leaves_only_its_neighbours_outcomes_unknown():
    log = simulated("dilemma:moves=one", "ring:size=6,degree=2").drop(columns="payoff")
    gone = (log.session == "1") & (log.participant == "3") & (log["round"] == 2)
    replay = Replay(log[~gone], "cooperate", "dilemma")
    unknown = replay.log[np.isnan(replay.outcome.others)]
    assert unknown[["session", "participant", "round"]].to_numpy().tolist() == [
        ["1", "2", 2],
        ["1", "4", 2],
    ]
    assert replay.game.memory == "shared"


def test_amounts_reach_rules_as_per_cent():
    log = pd.DataFrame({"participant": "a", "round": [1, 2], "action": [1, 0], "offer": [5, 2]})
    for replay in (Replay(log.assign(pie=20), "accept"), Replay(log, "accept", "ultimatum:pie=20")):
        assert replay.situation.offer.tolist() == [25, 10]
        assert replay.outcome.payoff.tolist() == [25, 0]


def test_an_offer_follows_from_the_proposers_row():
    log = simulated("ultimatum", "pairs:size=4")
    blanked = log.drop(columns="offer")
    blanked.loc[blanked.decision == "accept", ["generous", "selfish"]] = np.nan
    assert_allclose(Replay(blanked, "accept").situation.offer, Replay(log, "accept").log.offer)


def test_a_games_setting_is_read_from_a_column():
    log = pd.DataFrame(
        {"participant": ["a", "b"], "round": 1, "action": 1, "others": 1, "reward": [32, 48]}
    )
    replay = Replay(log, "cooperate", "dilemma:R=@reward,S=12,T=50,P=25")
    assert replay.outcome.payoff.tolist() == [32, 48]
    assert replay.situation.mean_payoff.tolist() == [29.75, 33.75]


def test_payoffs_that_contradict_the_game_stop_only_rules_that_read_them():
    replay = Replay(simulated("dilemma:T=9", "pairs:size=4"), "cooperate", DILEMMA)
    replay.require(make_rule("cure").serving(COOPERATE))
    with pytest.raises(InputError, match="contradict"):
        replay.require(make_rule("bush-mosteller").serving(COOPERATE))


def test_summed_payoffs_become_means():
    log = simulated("dilemma:moves=one", "ring:size=8")
    same_outcomes(
        Replay(log, "cooperate", DILEMMA),
        Replay(log.assign(payoff=4 * log.payoff), "cooperate", DILEMMA),
    )


def test_a_missing_column_names_the_nearest():
    log = pd.DataFrame({"participant": "a", "round": [1], "action": 1, "ofer": 5})
    with pytest.raises(InputError, match="'ofer'"):
        Replay(log, "accept").require(make_rule("logit").serving(ACCEPT))


def group_log(actions):
    """One group, with a string of moves per member; a dot is a row that the log lacks."""
    rows = [
        {"participant": name, "round": turn, "group": "g", "action": int(move)}
        for name, moves in actions.items()
        for turn, move in enumerate(moves, 1)
        if move != "."
    ]
    return pd.DataFrame(rows)


def first_players(replay, values):
    return np.asarray(values)[replay.log.participant == "a"]


def test_a_partners_missing_row_does_not_split_the_memory():
    log = group_log({"a": "11111", "b": "01.11"})
    blanked = log.drop(columns="group").assign(partner=log.participant.map({"a": "b", "b": "a"}))
    blanked.loc[2, "partner"] = None
    for replay in (Replay(log, "cooperate"), Replay(blanked, "cooperate")):
        assert len(set(first_players(replay, replay.sequences(make_rule("grim-trigger"))))) == 1
        assert_allclose(first_players(replay, replay.outcome.others), [0, 1, np.nan, 1, 1])


def test_a_missing_member_does_not_shrink_the_group():
    log = group_log({"a": "111", "b": "111", "c": "111", "d": "0.0"})
    replay = Replay(log, "cooperate")
    assert_allclose(first_players(replay, replay.outcome.others), [2 / 3, np.nan, 2 / 3])
    without = log[log.participant != "d"]
    assert np.isnan(Replay(without, "cooperate", "public-goods:n=4").outcome.others).all()
    assert_allclose(Replay(without.assign(others=2 / 3), "cooperate").outcome.others, 2 / 3)


def test_sessions_may_name_partners_in_different_ways():
    grouped = group_log({"a": "11", "b": "00"})
    named = grouped.drop(columns="group").assign(partner=["b", "b", "a", "a"])
    replay = Replay(pd.concat([grouped.assign(session=1), named.assign(session=2)]), "cooperate")
    assert first_players(replay, replay.outcome.others).tolist() == [0] * 4


def test_a_round_with_a_missing_row_has_no_total_payoff():
    log = simulated("dual-ultimatum", "ring:size=6", "random")
    gone = log.index[log.decision == "threshold"][0]
    replay = Replay(log.drop(gone), "offer")
    row = (
        replay.log[["session", "participant", "round"]]
        == log.loc[gone, ["session", "participant", "round"]]
    ).all(axis=1)
    assert np.isnan(replay.outcome.round_payoff[row]).tolist() == [True]


def test_the_stochastic_state_is_not_carried_across_a_gap():
    log = simulated("stochastic", "pairs:size=4").query("round != 3")
    assert_allclose(
        Replay(log, "cooperate", STOCHASTIC).situation.benefit,
        Replay(log, "cooperate").log.benefit,
    )
    replay = Replay(log.drop(columns="benefit"), "cooperate", STOCHASTIC)
    assert (np.isnan(replay.situation.benefit) == (replay.log["round"] == 4)).all()


def test_a_misspelt_decision_is_not_dropped():
    log = pd.DataFrame(
        {"participant": "a", "round": [1, 2], "action": 1, "decision": ["accept", "acept"]}
    )
    with pytest.raises(InputError, match="Did you mean 'accept'"):
        Replay(log, "accept")
