"""Rules that draw nothing, put in the seats of a log that they made, must make it again."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import make_rule
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.environments.logs.replay import Replay
from mesa_reciprocity.inference.checks.design import MissingDesign, Restaging

ROLES = {"proposers": Group("coin:decision=propose", share=0.5), "rest": Group("minimum-offer")}


def simulated(game, structure, players, **more):
    return run(Design(game, structure, players, **{"rounds": 8} | more), replicates=2, seed=1).log


def replayed(log, rule, decision, game=None, other=None):
    """The restaging, the log's actions, and those of two replicates of the rebuilt design."""
    replay = Replay(log, decision, game)
    rule = make_rule(rule).serving(replay.decision)
    others = other and {replay.game.counterpart(replay.decision).name: lambda ids: other}
    restaging = Restaging(replay, lambda ids: rule, others)
    actions = np.full((2, len(replay.log)), np.nan)
    for replicate, row, play in restaging.plays(2, seed=0):
        actions[replicate, row] = play.own
    return restaging, replay.action, actions


@pytest.mark.parametrize(
    ("game", "structure", "rule", "more"),
    [
        ("dilemma", "pairs:size=6", "tft", {"matches": 4, "continuation": 0.6, "rematch": True}),
        ("dilemma", "ring:size=7", "wsls", {}),
        ("dilemma:memory=shared", "well-mixed:size=7", "tft", {}),
        ("dilemma:memory=per-partner", "well-mixed:size=4", "cure:tolerance=0", {}),
        ("dilemma:moves=one", "scale-free:size=12", "cure:tolerance=0.5", {}),
        ("public-goods", "groups:size=8", "cure:tolerance=0.5", {}),
        ("stochastic", "pairs:size=4", "wsls", {}),
    ],
)
def test_partners_lengths_and_flips_are_replayed(game, structure, rule, more):
    log = simulated(f"{game}{',' if ':' in game else ':'}noise=0.2", structure, rule, **more)
    log = log.assign(match=log.match * 3, round=log["round"] + 10).sample(frac=1, random_state=0)
    restaging, people, agents = replayed(log, rule, "cooperate", game)
    assert 0.2 < people.mean() < 0.9
    assert (agents == people).all()
    assert "flips" in restaging.notes[0]


def test_a_games_own_noise_is_drawn_anew():
    log = simulated("dilemma:noise=0.2", "pairs:size=100", "allc")
    _, people, agents = replayed(log, "allc", "cooperate", "dilemma:noise=0.2")
    assert agents.mean() == pytest.approx(0.8, abs=0.03)
    assert (agents == people).mean() == pytest.approx(0.8**2 + 0.2**2, abs=0.03)


def test_settings_from_columns_reach_the_agents():
    hunts = [simulated(f"dilemma:R={it}", "pairs", "best-response") for it in (3, 9)]
    log = pd.concat(
        [it.assign(R=R, session=f"{R}-" + it.session) for it, R in zip(hunts, (3, 9), strict=True)]
    )
    _, people, agents = replayed(log, "best-response", "cooperate", "dilemma:R=@R")
    assert 0 < people.mean() < 1
    assert (agents == people).all()


@pytest.mark.parametrize("kept", [None, ["partner"], ["partner", "generous", "selfish"]])
@pytest.mark.parametrize("game", [None, "ultimatum:offers=50"])
def test_responders_get_the_recorded_offers(kept, game):
    log = simulated("ultimatum", "pairs:size=6", ROLES)
    if kept or game:
        log = log[log.decision == "accept"].drop(columns=kept or [])
    _, people, agents = replayed(log, "minimum-offer", "accept", game)
    assert 0.5 < people.mean() < 1
    assert (agents == people).all()


def test_proposers_need_a_rule_that_answers():
    players = ROLES | {"proposers": Group("always-selfish", share=0.5)}
    log = simulated("ultimatum", "bipartite:size=6,degree=2", players)
    with pytest.raises(MissingDesign, match="--other-role"):
        replayed(log, "always-selfish", "propose")
    _, people, agents = replayed(log, "minimum-offer", "accept", other="always-selfish")
    assert (agents == people).all()
    _, people, agents = replayed(log, "minimum-offer", "accept", other="always-generous")
    assert agents.mean() == 1 > people.mean()


@pytest.mark.parametrize("structure", ["ring:size=8", "well-mixed:size=8,degree=4"])
@pytest.mark.parametrize(
    ("rule", "other", "decision"),
    [
        ("best-response", "pooled-threshold", "offer"),
        ("imitate:spread=0", "pooled-threshold:mean=50,rational=0", "offer"),
        ("track-lowest:rate=1", "fixed-amount:spread=9", "threshold"),
    ],
)
def test_the_other_role_repeats_its_recorded_amounts(structure, rule, other, decision):
    own = make_rule(f"{rule}{',' if ':' in rule else ':'}decision={decision}")
    log = simulated("dual-ultimatum", structure, Group([own, other]))
    _, people, agents = replayed(log, rule, decision)
    assert (agents == people).all()


def test_a_dropout_costs_only_the_partners_later_moves():
    log = simulated("dilemma", "pairs:size=8", "allc")
    log = log.query("not (session == '1' and participant == '1' and round > 5)")
    restaging, _, agents = replayed(log, "allc", "cooperate")
    assert (~restaging.replayed).sum() == 3
    assert (np.isnan(agents) == ~restaging.replayed).all()
    assert "3 moves" in restaging.notes[0]


def test_a_group_with_a_member_missing_is_not_played_as_a_smaller_one():
    log = simulated("public-goods", "groups:size=8", "allc")
    with pytest.raises(MissingDesign, match="For 48 of 112 moves"):
        replayed(log[log.participant != "1"], "allc", "cooperate", "public-goods")


def test_a_log_without_partners_asks_for_a_scenario():
    log = simulated("dilemma", "pairs:size=4", "tft")
    with pytest.raises(MissingDesign, match="who met whom.*--scenario"):
        replayed(log.drop(columns="partner").assign(others=1), "tft", "cooperate")
    with pytest.raises(MissingDesign, match="lacks the partner's side"):
        replayed(log[log.participant != "1"], "tft", "cooperate")
