"""Rules drawn at random from `ops` give the same probabilities on every path that runs a rule."""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mesa_reciprocity.agents import Player, Real, Rule, ops
from mesa_reciprocity.environments import Design, make_game, run
from mesa_reciprocity.environments.logs.replay import Replay
from mesa_reciprocity.inference.likelihood.fixed import scored_rows
from mesa_reciprocity.inference.testing import looped
from scipy import stats

# Each takes two scalars and a vector. Jumps lie where no short sum of the inputs can fall, so that
# rounding decides nothing. Only `equal` is given a tie, which it must see.
USES = {
    "at_most": lambda a, b, v: ops.at_most(a + 0.0137, b),
    "clip": lambda a, b, v: ops.clip(a - b, -0.5, 0.7),
    "entries": lambda a, b, v: ops.total(v * ops.entries(v.shape[-2]) * a) / 9,
    "equal": lambda a, b, v: a * ops.equal(a / 3 * 3, a) + ops.equal(a + 0.0137, b),
    "exp": lambda a, b, v: ops.exp(-abs(a * b)),
    "largest": lambda a, b, v: ops.largest(v * a),
    "log": lambda a, b, v: ops.log(1 + a**2 / (1 + b * b)),
    "logistic": lambda a, b, v: ops.logistic(3 * a - b),
    "lookup": lambda a, b, v: ops.lookup((0.3, -1.0, 0.8), ops.clip(3 * a + 0.0137, -2.0, 2.0)),
    "maximum": lambda a, b, v: ops.maximum(a, b),
    "minimum": lambda a, b, v: ops.minimum(a, 0 * b + 0.4),
    "modulo": lambda a, b, v: ops.modulo(a - b + 0.0137, 0.75),
    "normal_below": lambda a, b, v: ops.normal_below(4 * a - b),
    "one_hot": lambda a, b, v: ops.total(v * ops.one_hot(ops.at_most(a, 0.4137), v.shape[-2])),
    "pick": lambda a, b, v: ops.pick(v + b, 2 * ops.at_most(a, 0.4137)),
    "push": lambda a, b, v: ops.pick(ops.push(v, a), 1.0) - ops.total(ops.push(v * b, a)) / 4,
    "softmax": lambda a, b, v: ops.pick(ops.softmax(v * a), 0.0),
    "tanh": lambda a, b, v: ops.tanh(a + b),
    "total": lambda a, b, v: ops.total(v - a) / 4,
    "vector": lambda a, b, v: ops.total(ops.vector(a, 3) * ops.vector((0.5, -1.0, 0.2))),
    "where": lambda a, b, v: ops.where(a + 0.0137, b, 1 - a),
}
LEAVES = ("rate", "weight", "first", "second", "round", "number")
FORMULAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda parts: st.tuples(st.sampled_from(sorted(USES)), parts, parts),
    max_leaves=5,
)
GAMES = ("dilemma:noise=0.1", "public-goods:endowment=3", "public-goods:endowment=10")


class Memory(NamedTuple):
    first: float
    second: float
    window: float


def drawn_rule(formulas, length, personal, kept):
    def value(formula, rule, state, situation):
        if isinstance(formula, str):
            known = {"round": situation.round / 4, "number": 0.6} | state._asdict()
            return known[formula] if formula in known else getattr(rule, formula)
        name, *parts = formula
        return USES[name](*(value(part, rule, state, situation) for part in parts), state.window)

    class Drawn(Rule):
        rate = Real(0.3, low=0, high=1)
        weight = Real(0.8, low=-2, high=2)

        def start(self, game):
            return Memory(self.rate, 0.25, ops.vector(0.1, length))

        def choose(self, state, situation):
            aim = ops.tanh(value(formulas[0], self, state, situation) + state.first - state.second)
            return ops.softmax(aim * ops.entries(self.options) / 2)

        def learn(self, state, situation, outcome):
            first, second = (ops.tanh(value(each, self, state, situation)) for each in formulas[1:])
            lead = (outcome.own - outcome.others) / self.options
            return Memory(first + lead, second, ops.push(state.window, outcome.payoff / 20))

    Drawn.personal, Drawn.kept = personal, kept
    return Drawn


def check_every_path(rule, game, structure, compiled=False):
    game, spread = make_game(game), {"rate": stats.uniform(), "weight": stats.uniform(-2, 4)}
    design = Design(game, structure, rule(lapse=0.1, **spread), rounds=[4, 3])
    played, by_loops = (
        run(design, seed=1, probabilities=True, compiled=way) for way in (False, True)
    )
    assert by_loops.log.action.equals(played.log.action)
    np.testing.assert_allclose(by_loops.log.p_simulated, played.log.p_simulated, atol=1e-9)

    replay = Replay(played.log, game.decisions[0], game)
    arguments = replay, rule().serving(replay.decision), played.players
    rows = scored_rows(*arguments)
    np.testing.assert_allclose(rows.p_observed, rows.p_simulated, atol=1e-9)
    sums = np.log(rows.p_simulated).groupby(rows.participant, sort=False).sum()
    np.testing.assert_allclose(looped(*arguments, compiled), sums, atol=1e-8)

    if structure.startswith("pairs"):
        values = played.players.iloc[0]
        player = Player(rule(lapse=0.1, rate=values.rate, weight=values.weight), game=game)
        mine, theirs = (own for _, own in played.log.groupby("participant", sort=False))
        for row, other in zip(mine.itertuples(), theirs.action, strict=True):
            if (row.match, row.round) == (2, 1):
                player.new_match()
            chances = player.probability()
            chances = chances if np.ndim(chances) else [1 - chances, chances]
            assert chances[int(row.intended)] == pytest.approx(row.p_simulated, abs=1e-9)
            player.learn(own=row.action, others=other, payoff=row.payoff)


def test_every_operation_is_drawn_from():
    assert set(USES) == set(ops.__all__)


@settings(max_examples=25)
@given(
    st.tuples(FORMULAS, FORMULAS, FORMULAS),
    st.sampled_from((3, 9)),
    st.sampled_from(((), ("first",), ("second", "window"))),
    st.sampled_from(((), ("first",), ("first", "second", "window"))),
    st.sampled_from(GAMES),
    st.sampled_from(("pairs:size=2", "path_graph:size=4")),
)
def test_drawn_rules(loops_as_python, formulas, length, personal, kept, game, structure):
    with loops_as_python(), patch("mesa_reciprocity.inference.likelihood.loops.WIDTH", 1):
        check_every_path(drawn_rule(formulas, length, personal, kept), game, structure)


@pytest.mark.parametrize(
    ("game", "length"), [pytest.param(GAMES[0], 3, marks=pytest.mark.validate), (GAMES[2], 9)]
)
def test_a_rule_of_all_operations_as_machine_code(game, length):
    formulas = ["rate", "second", "weight"]
    for number, name in enumerate(USES):
        formulas[number % 3] = (name, LEAVES[number % 4], formulas[number % 3])
    check_every_path(drawn_rule(formulas, length, (), ()), game, "pairs:size=2", compiled=True)
