"""Users' dynamics and agent classes: the engine's controls, and naming them in a scenario."""

import networkx as nx
import numpy as np
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Design, Dynamic, Group, run
from mesa_reciprocity.scenarios import load_scenario, simulate

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

CODE = """
from dataclasses import dataclass
from mesa_reciprocity.agents import ReciprocityAgent
from mesa_reciprocity.environments import Dynamic

@dataclass
class Sour(Dynamic):
    after: int

    def after_round(self, engine, played):
        if engine.round == self.after:
            engine.set_rules(engine.members("a"), "alld")

class Tiring(ReciprocityAgent):
    earned = 0

    def step(self):
        self.earned += self.payoff

    def choose(self, situation):
        return self.earned < 6
"""


def cooperation(folder, allow_code=True, agent=None, **keys):
    (folder / "mine.py").write_text(CODE)
    players = {"a": {"rules": "allc", "agent": agent}}
    table = {"structure": "pairs", "rounds": 10, "players": players} | keys
    scenario = load_scenario(table, folder=folder, allow_code=allow_code)
    summary = simulate(scenario, replicates=3, seed=1, workers=1, progress=False).summary
    return summary.query("statistic == 'cooperation' and players == 'all'")["mean"].tolist()


def test_a_dynamic_is_swept(tmp_path):
    keys = {"dynamics": [{"name": "mine.py:Sour"}], "vary": {"dynamics.1.after": [2, 7]}}
    assert cooperation(tmp_path, **keys) == pytest.approx([0.2, 0.7])


def test_an_agent_class_is_swept(tmp_path):
    means = cooperation(tmp_path, agent="mine.py:Tiring", vary={"game.R": [3, 1]})
    assert means == pytest.approx([0.2, 0.6])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dynamics": "mine.py:Sour:after=1", "allow_code": False}, "--allow-code"),
        ({"agent": "mine.py:Tiring", "allow_code": False}, "--allow-code"),
        ({"dynamics": "mine.py:Sour"}, "'after'"),
        ({"dynamics": "mine.py:Sour:afte=1"}, "Did you mean 'after'"),
        ({"dynamics": "mine.py:Tiring"}, "Subclass Dynamic"),
        ({"agent": "mine.py:Sour"}, "Subclass ReciprocityAgent"),
        ({"dynamics": "mine.py:Sour:after=1", "vary": {"dynamics.2.after": [1]}}, "Unknown key"),
    ],
)
def test_bad_names(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        cooperation(tmp_path, **keys)


def after_one_round(change, **flags):
    kind = type("Own", (Dynamic,), flags | {"after_round": lambda _, *it: change(*it)})
    players = {"a": Group("cure", nodes=[0, 1]), "b": Group("alld")}
    design = Design("dilemma", nx.path_graph(3), players, rounds=1, dynamics=kind())
    return run(design, replicates=2).engine


def test_the_controls():
    def change(engine, played):
        defectors = np.flatnonzero(played.actions == 0)
        engine.unlink(defectors, defectors - 1)
        engine.link(defectors, defectors - 2)
        engine.set_parameter("tolerance", defectors - 1, [4, 5])
        engine.imitate(defectors, defectors - 1)
        engine.change_game(T=9)

    engine = after_one_round(change, rewires=True, regroups=True)
    assert sorted(np.sort(engine.links).tolist()) == [[0, 1], [0, 2], [3, 4], [3, 5]]
    assert engine.parameter("tolerance").tolist() == [1, 4, 4, 1, 5, 5]
    assert (len(engine.members("a")), engine.game.T) == (6, 9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda engine, _: engine.link([0], [3]), "same replicate"),
        (lambda engine, _: engine.link([0], [-1]), "from 0 to 5"),
        (lambda engine, _: engine.imitate([0], [1]), "regroups = True"),
        (lambda engine, _: engine.set_parameter("tolerance", [2], 1), "of alld"),
    ],
)
def test_a_control_that_cannot_act_says_why(change, message):
    with pytest.raises(InputError, match=message):
        after_one_round(change, rewires=True)
