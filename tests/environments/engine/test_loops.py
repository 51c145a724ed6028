"""The Numba path gives the NumPy path's log."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError, Player, Rule, ops
from mesa_reciprocity.environments import Design, Group, Intervention, ReciprocityModel, run

BIAS = 40.0


def shifted(value):
    return value + BIAS


class Edited(Rule):
    decision = COOPERATE

    def choose(self, state, situation):
        return ops.normal_below(shifted(situation.coplayers))


@pytest.fixture
def as_python(loops_as_python):
    with loops_as_python():
        yield


def both_ways(game, structure, rules, **more):
    players = {str(number): Group(rule, count=2) for number, rule in enumerate(rules)}
    design = Design(
        game, f"{structure},size={2 * len(rules)}", players, rounds=12, matches=2, **more
    )
    plain, compiled = (
        run(design, seed=2, probabilities=True, compiled=way) for way in (False, True)
    )
    pd.testing.assert_frame_equal(plain.log, compiled.log, rtol=1e-12)
    assert plain.log.action.equals(compiled.log.action)
    return [
        bool(cohort.loops) for held in compiled.engine.roster.cohorts.values() for cohort in held
    ]


def test_yes_or_no_among_changing_partners_in_a_changing_game(as_python):
    drawn = {"name": "cure", "tolerance": {"distribution": "poisson", "mu": 2}, "lapse": 0.1}
    change = Intervention(5, game={"T": 4.3})
    assert all(
        both_ways("dilemma:noise=0.1", "well-mixed:degree=2", [drawn, "ewa"], dynamics=[change])
    )


def test_amounts_within_each_players_limit(as_python):
    rules = [["roth-erev:decision=contribute", "punisher:base=1"]] * 2
    assert all(both_ways("public-goods:endowment=9|12,punishment=3", "ring:degree=2", rules))


def test_an_edit_is_played_at_once(monkeypatch):
    def cooperation(model):
        model.step()
        return model.statistics["cooperation"]

    running = ReciprocityModel("dilemma", "ring:size=6", Edited, compiled=True)
    assert cooperation(running) == 1
    monkeypatch.setitem(globals(), "BIAS", -40.0)
    assert cooperation(running) == 0
    assert run(Design("dilemma", "ring:size=6", Edited), compiled=True).log.action.max() == 0
    assert Player(Edited).probability(coplayers=1) < 1e-9
    monkeypatch.setitem(globals(), "shifted", lambda value: 0 * value)
    assert Player(Edited).probability(coplayers=1) == 0.5


@pytest.mark.parametrize("chances", [(0.5, 0.5, 0.5), (0.2, 0.2, 0.2), (1.5, -0.5, 0.0)])
def test_amounts_that_are_not_probabilities_are_refused(as_python, chances):
    class Wrong(Rule):
        def choose(self, state, situation):
            return ops.vector(chances)

    with pytest.raises(InputError, match="3 probabilities that sum to 1"):
        run(Design("public-goods:endowment=2", "pairs", Wrong, rounds=1), compiled=True)


def test_a_rule_that_cannot_be_traced_stays_with_numpy_unless_compiling_was_asked_for(monkeypatch):
    class Exotic(Rule):
        decision = COOPERATE

        def choose(self, state, situation):
            return np.hypot(situation.coplayers, 0.0)

    design = Design("dilemma", "pairs", Exotic, rounds=3)
    with pytest.raises(InputError, match="exotic cannot be compiled .*hypot"):
        run(design, compiled=True)
    monkeypatch.setattr("mesa_reciprocity.environments.engine.running.MOVES_TO_COMPILE", 1)
    assert run(design, log=False).totals.query("statistic == 'cooperation'").value.item() == 1
