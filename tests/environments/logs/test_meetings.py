"""What players see of the design: as by hand, and the same in a simulation and in its log."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, Rule, make_rule, ops
from mesa_reciprocity.agents.decisions import DESIGN_FIELDS
from mesa_reciprocity.environments import Design, Replay, run
from mesa_reciprocity.environments.engine.engine import Engine
from mesa_reciprocity.environments.engine.recording import LogRecorder
from mesa_reciprocity.inference import log_likelihood

FIELDS = [*DESIGN_FIELDS, "coplayers"]
KEYS = ["participant", "match", "round"]
PUNISHING = "public-goods:endowment=3,punishment=3,points=2"


class Attentive(Rule):
    def choose(self, state, situation):
        seen = sum(situation[name] for name in DESIGN_FIELDS)
        return 0 * seen + ops.entries(self.options) * 0 + 1 / self.options


def seen_by_agents(design):
    """The log, and by decision a table of the fields."""
    engine, rows = Engine(design, seed=1), {}
    recorder = LogRecorder(engine)
    for played in engine:
        recorder.add(played)
        for decision, play in played.plays.items():
            when = {"participant": play.ties.player, "match": played.match, "round": played.round}
            fields = {name: play.situation[name] for name in FIELDS}
            rows.setdefault(decision.name, []).append(pd.DataFrame(when | fields))
    return recorder.table(), {name: pd.concat(parts) for name, parts in rows.items()}


@pytest.mark.parametrize(
    ("game", "structure", "lengths", "expected"),
    [
        ("dilemma", "pairs", {"rounds": 3}, [[1, 1, 1, 2, 1], [0, 1, 1, 1, 1], [0, 0, 1, 0, 1]]),
        ("dilemma", "well-mixed:size=8", {"rounds": 2}, [[1, 0, 1, 0, 1]] * 2),
        (
            "dilemma",
            "pairs:size=8",
            {"rounds": 1, "matches": 2, "rematch": True},
            [[1, 0, 1, 0, 1]] * 2,
        ),
        (
            "public-goods:continuation=0.9",
            "groups:size=4",
            {"rounds": 2},
            [[1, 0.9, 0, 0, 3], [0, 0.9, 0, 0, 3]],
        ),
        (
            "dilemma",
            "pairs",
            {"rounds": 2, "continuation": 0.25},
            [[1, 1, 0, 0, 1], [0, 0.25, 0, 0, 1]],
        ),
    ],
)
def test_the_fields_are_as_by_hand(game, structure, lengths, expected):
    _, seen = seen_by_agents(Design(game, structure, Attentive, **lengths))
    first = seen["cooperate"].query("participant == 0")
    assert first[FIELDS].to_numpy().tolist()[: len(expected)] == expected


@pytest.mark.parametrize(
    ("game", "structure", "lengths"),
    [
        ("dilemma", "pairs:size=8", {"rounds": 4, "matches": 3, "rematch": True}),
        ("dilemma", "pairs:size=8", {"rounds": 1, "matches": 5, "rematch": True}),
        ("dilemma", "pairs:size=8", {"rounds": 1, "matches": 5, "continuation": 0.7}),
        ("dilemma", "pairs:size=8", {"rounds": 3, "continuation": 0.7}),
        ("dilemma:continuation=0", "ring:size=8", {"rounds": [2, 4]}),
        ("dilemma:moves=one", "lattice:size=9", {"rounds": 4}),
        ("dilemma:memory=per-partner", "well-mixed:size=8", {"rounds": 9}),
        ("dilemma:moves=one,review=0.4", "ring:size=8,degree=2", {"rounds": 6}),
        ("stochastic", "well-mixed:size=12,degree=2", {"rounds": 4}),
        (PUNISHING, "well-mixed:size=16,degree=3", {"rounds": 4}),
        (PUNISHING + ",continuation=0.8", "groups:size=8", {"rounds": 4}),
        ("ultimatum", "well-mixed:size=8", {"rounds": 4}),
        ("ultimatum:offers=10|40", "pairs:size=4", {"rounds": 4}),
        ("dual-ultimatum", "ring:size=6", {"rounds": 3}),
    ],
)
def test_a_log_shows_the_design_that_its_agents_saw(game, structure, lengths):
    log, seen = seen_by_agents(Design(game, structure, Attentive, **lengths))
    for decision, agents in seen.items():
        replay = Replay(log, decision, game)
        people = replay.log[KEYS].assign(**{name: replay.situation[name] for name in FIELDS})
        people["participant"] = people.participant.astype(int) - 1
        tables = (table.sort_values([*KEYS, *FIELDS])[FIELDS] for table in (people, agents))
        np.testing.assert_allclose(*tables, err_msg=decision, equal_nan=False)


def test_matches_of_several_lengths_leave_the_end_unknown():
    log = run(Design("dilemma", "pairs:size=4", "coin", rounds=[2, 5]), seed=1).log
    with pytest.raises(InputError, match="continuation=0 if they knew the last round"):
        log_likelihood(log, Attentive, decision="cooperate")
    told = log.assign(continuation=np.where(log.match == 1, np.nan, 0.8))
    first = Replay(told, "cooperate").situation.meet_again[:7]
    assert first.tolist() == [1, 0, 0.8, 0.8, 0.8, 0.8, 0.8]


SPELLINGS = [
    ("well-mixed:size=8", {"rounds": 12}),
    ("pairs:size=8", {"rounds": 1, "matches": 12, "rematch": True}),
]


@pytest.mark.parametrize(("structure", "lengths"), SPELLINGS)
def test_a_stranger_is_answered_for_what_the_last_one_did(structure, lengths):
    log = run(Design("dilemma:noise=0.3", structure, "tft", **lengths), seed=1).log
    log["turn"] = log.match * log["round"]
    moves = log.set_index(["turn", "participant"]).action
    log["others"] = moves[list(zip(log.turn, log.partner, strict=True))].to_numpy()
    assert (log.groupby("participant").others.shift(fill_value=1) == log.intended).all()
    one_match, many = log.assign(match=1, round=log.turn), log.assign(match=log.turn, round=1)
    for spelt in (one_match, many, many.drop(columns="partner")):
        assert (log_likelihood(spelt, "tft").p_observed == 1).all()
    unnamed = Replay(one_match.drop(columns="partner"), "cooperate", "dilemma:strangers=true")
    assert not unnamed.situation.meet_again.any()
    known = log_likelihood(one_match, "tft", game="dilemma:memory=per-partner")
    assert (known.p_observed == 0).any()


@pytest.mark.parametrize(
    ("structure", "rule", "lengths"),
    [
        ("well-mixed:size=12,degree=2", "tft", {"rounds": 10}),
        ("ring:size=12", "tft:across_matches=true", {"rounds": 3, "matches": 4, "rematch": True}),
    ],
)
def test_several_strangers_at_once_are_scored_as_they_were_played(structure, rule, lengths):
    log = run(Design("dilemma:noise=0.3", structure, rule, **lengths), seed=1).log
    assert (log_likelihood(log, rule).p_observed == 1).all()
    known = log_likelihood(log, rule, game="dilemma:memory=per-partner")
    assert (known.p_observed == 0).any()


def test_partners_who_change_now_and_then_need_the_memory_stated():
    design = Design("dilemma", "pairs:size=8", "coin", rounds=4, matches=3, rematch=True)
    log = run(design, seed=1).log
    log = log.assign(round=4 * log.match + log["round"], match=1)
    with pytest.raises(InputError, match="memory=per-partner to the game if they did"):
        Replay(log, "cooperate").sequences(make_rule("cure"))
