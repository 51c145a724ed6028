"""A user's decisions are tallied alike, whatever they are called."""

import pytest
from mesa_reciprocity.agents import Decision, InputError, Rule
from mesa_reciprocity.environments import Design, Game, Group, run


def played(name):
    made = Decision(name)

    class Own(Game):
        stages = (made,)

        def payoff(self, decision, own, other, terms):
            return 2.0 * other - own

    def always(chance):
        return type("Always", (Rule,), {"decision": made, "choose": lambda *_: chance})()

    players = {"yes": Group(always(1.0), count=1), "no": Group(always(0.0))}
    return run(Design(Own(), "pairs:size=4", players, rounds=3), seed=1)


@pytest.mark.parametrize("name", ["give", "share", "degree", "isolated"])
def test_a_decision_may_bear_the_name_of_a_statistic_that_the_run_lacks(name):
    totals = played(name).totals.query("statistic == @name")
    assert dict(totals[["players", "value"]].to_numpy()) == {"yes": 1, "no": 0, "all": 0.25}


def test_a_name_that_the_run_uses_is_refused():
    with pytest.raises(InputError, match="reports 'gini'.*Rename"):
        played("gini")
