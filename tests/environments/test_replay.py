"""What a replay makes of logs that say more, or less, than a simulation's."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import ACCEPT, COOPERATE, InputError, make_rule
from mesa_reciprocity.environments import Design, Replay, run
from numpy.testing import assert_allclose


def simulated(game, structure, players="coin", **more):
    return run(Design(game, structure, players, rounds=6, **more), replicates=2, seed=1).log


def same_outcomes(first, second, names=("others", "payoff", "foregone")):
    for name in names:
        assert_allclose(first.outcome[name], second.outcome[name], equal_nan=False)


@pytest.mark.parametrize(
    ("game", "members"), [("dilemma", 2), ("public-goods:n=4", 4), ("stochastic", 2)]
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


def test_no_payoffs_are_assumed_for_a_dilemma():
    log = simulated("dilemma:T=9", "pairs")
    replay = Replay(log, "cooperate")
    assert_allclose(replay.outcome.payoff, replay.log.payoff)
    with pytest.raises(InputError, match="--game"):
        replay.require(make_rule("roth-erev").serving(COOPERATE))


def test_payoffs_that_contradict_the_game_stop_only_rules_that_read_them():
    replay = Replay(simulated("dilemma:T=9", "pairs:size=4"), "cooperate", "dilemma")
    replay.require(make_rule("cure").serving(COOPERATE))
    with pytest.raises(InputError, match="contradict"):
        replay.require(make_rule("bush-mosteller").serving(COOPERATE))


def test_summed_payoffs_become_means():
    log = simulated("dilemma:moves=one", "ring:size=8")
    same_outcomes(
        Replay(log, "cooperate", "dilemma"),
        Replay(log.assign(payoff=4 * log.payoff), "cooperate", "dilemma"),
    )


def test_where_partners_change_the_memory_must_be_stated():
    log, cure = simulated("dilemma", "well-mixed:size=6"), make_rule("cure")
    with pytest.raises(InputError, match="memory=shared or memory=per-partner"):
        Replay(log, "cooperate").sequences(cure)
    assert len(set(Replay(log, "cooperate", "dilemma:memory=shared").sequences(cure))) == 12
    rematched = simulated("dilemma", "pairs:size=6", matches=3, rematch=True)
    assert len(set(Replay(rematched, "cooperate").sequences(cure))) == 36


def test_a_missing_column_names_the_nearest():
    log = pd.DataFrame({"participant": "a", "round": [1], "action": 1, "ofer": 5})
    with pytest.raises(InputError, match="'ofer'"):
        Replay(log, "accept").require(make_rule("logit").serving(ACCEPT))
