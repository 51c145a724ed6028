"""The Numba path gives the NumPy path's log."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError, Real, Rule, ops
from mesa_reciprocity.environments import Design, Group, Intervention, run


class Mood(NamedTuple):
    mood: float


def blend(old, new, rate):
    return ops.clip(old + rate * (new - old), 0.05, 0.95)


class UsersRule(Rule):
    decision = COOPERATE
    rate = Real(0.3, low=0, high=1)

    def start(self, game):
        return Mood(0.5)

    def choose(self, state, situation):
        return state.mood

    def learn(self, state, situation, outcome):
        return Mood(blend(state.mood, outcome.others, self.rate))


def both_ways(game, structure, rules, **more):
    players = {str(number): Group(rule, count=2) for number, rule in enumerate(rules)}
    design = Design(
        game, f"{structure},size={2 * len(rules)}", players, rounds=12, matches=2, **more
    )
    plain, compiled = (run(design, seed=2, probabilities=True, compiled=it) for it in (False, True))
    pd.testing.assert_frame_equal(plain.log, compiled.log, rtol=1e-12)
    assert plain.log.action.equals(compiled.log.action)
    return [
        it.kernels is not None for held in compiled.engine.roster.cohorts.values() for it in held
    ]


def test_rules_for_the_dilemma():
    drawn = {"name": "cure", "tolerance": {"distribution": "poisson", "mu": 2}, "lapse": 0.1}
    rules = [drawn, "gtft", "grim2", "capri", "moody", "bush-mosteller", "contrite-tft"]
    rules += ["hard-majority", "all-or-none", "group-memory-one", UsersRule, "imitate", "ewa"]
    change = Intervention(5, game={"T": 4.3})
    used = both_ways("dilemma:noise=0.1", "well-mixed:degree=2", rules, dynamics=[change])
    assert used == [True] * 11 + [False] * 2


def test_responders():
    rules = ["cox-responder", "norm-learning", "fehr-schmidt", "minimum-offer"]
    assert all(both_ways("ultimatum:offers=5|20|35|50", "ring:degree=2", rules))


def test_a_rule_that_numba_refuses_is_named():
    class Exotic(UsersRule):
        def choose(self, state, situation):
            return np.vectorize(float)(state.mood)

    with pytest.raises(InputError, match="cannot compile exotic"):
        run(Design("dilemma", "pairs", Exotic), compiled=True)
