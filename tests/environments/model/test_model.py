"""The Mesa model, used as a Mesa user would."""

import mesa
import networkx as nx
import numpy as np
import pytest
from mesa.discrete_space import Network
from mesa_reciprocity.agents import (
    COOPERATE,
    InputError,
    Player,
    PythonPlayer,
    Real,
    ReciprocityAgent,
)
from mesa_reciprocity.environments import Group, ReciprocityModel


def moves(model, participant, partner):
    log = model.log
    return log.action[(log.participant == participant) & (log.partner == partner)].tolist()


def triangle(**groups):
    players = {name: Group(rules, nodes=[name]) for name, rules in groups.items()}
    return {"structure": nx.complete_graph(groups), "players": players}


def test_agents_are_mesa_agents_on_a_network():
    graph = nx.relabel_nodes(nx.path_graph(4), {0: ("a", 1), 1: "b"})
    graph.add_node("alone", floor=3)
    model = ReciprocityModel("dilemma", graph, "tft", rounds=3, rng=1)
    model.run_model()
    assert isinstance(model.grid, Network)
    assert all(isinstance(agent, mesa.Agent) for agent in model.grid.agents)
    assert {agent.label for agent in model.agent("b").neighbours} == {("a", 1), 2}
    assert model.graph.nodes["alone"]["floor"] == 3
    assert len(model.log) == 3 * 6
    assert np.isnan(model.agent("alone").payoff)
    assert model.statistics == {"cooperation": 1, "payoff": 3}


def test_one_seed_gives_one_log():
    def log(seed):
        model = ReciprocityModel(
            "dilemma:noise=0.2", "small-world:size=12", "gtft", rounds=5, rng=seed
        )
        model.run_model()
        return model.log

    assert log(3).equals(log(3))
    assert not log(3).equals(log(4))


def test_agent_sets_read_and_write_the_arrays():
    model = ReciprocityModel(**triangle(a="cure", b="cure", c="alld"), rng=1)
    cures = model.agents.select(lambda agent: agent.rule == "cure")
    cures.set("tolerance", 3)
    model.agent("b").state["c"]["gap"] = 2
    model.run_for(6)
    assert cures.get("tolerance") == [3, 3]
    assert model.agents.get("tolerance", handle_missing="default") == [3, 3, None]
    assert moves(model, "a", "c") == [1, 1, 1, 1, 0, 0]
    assert moves(model, "b", "c") == [1, 1, 0, 0, 0, 0]
    assert model.agents.groupby("rule").count() == {"cure": 2, "alld": 1}
    assert model.agents.agg("payoff", max) == 2
    with pytest.raises(InputError, match="from 0"):
        model.agent("a").tolerance = -1


def test_a_new_rule_starts_afresh_and_others_keep_their_memory():
    model = ReciprocityModel(**triangle(a="cure", b="cure", c="alld"), rng=1)
    model.run_for(3)
    model.agent("a").rule = "cure:tolerance=0"
    model.run_for(2)
    assert moves(model, "a", "c") == [1, 1, 0, 1, 0]
    assert moves(model, "b", "c") == [1, 1, 0, 0, 0]
    assert model.agent("a").rules["cooperate"].label == "cure:tolerance=0"


def test_the_data_collector_keeps_each_rounds_values():
    model = ReciprocityModel(
        **triangle(a="cure", b="alld"),
        rounds=3,
        model_reporters={"best": lambda model: max(model.agents.get("payoff"))},
        agent_reporters={"state": "state", "action": "action"},
    )
    model.run_model()
    collected = model.datacollector.get_model_vars_dataframe()
    assert collected.to_dict("list") == {
        "cooperation": [0.5, 0.5, 0],
        "payoff": [2.5, 2.5, 1],
        "best": [5, 5, 1],
    }
    first = model.datacollector.get_agent_vars_dataframe().xs(1, level="AgentID")
    assert [state["b"]["gap"] for state in first.state] == [1, 2, 2]
    assert first.action.tolist() == [1, 1, 0]


def test_links_change_through_the_model_and_are_remembered():
    model = ReciprocityModel(**triangle(a="grim-trigger", b="alld", c="allc"))
    model.step()
    model.unlink("a", "b")
    assert [agent.label for agent in model.agent("a").neighbours] == ["c"]
    model.step()
    model.link(model.agent("b"), "a")
    model.step()
    assert moves(model, "a", "b") == [1, 0]
    assert moves(model, "a", "c") == [1, 1, 1]
    assert model.graph.number_of_edges() == 3


def test_a_removed_agent_plays_no_more():
    model = ReciprocityModel(**triangle(a="tft", b="tft", c="alld"))
    model.step()
    model.agent("c").remove()
    model.step()
    assert set(model.log.query("round == 2").participant) == {"a", "b"}
    assert len(model.agents) == 2


def test_subclasses_of_the_model_and_the_agent():
    class Saver(ReciprocityAgent):
        wealth = 0

        def step(self):
            self.wealth += self.payoff

    class Snob(Saver):
        def choose(self, situation):
            return situation.suggestion if situation.partner.label == "b" else False

    class Inflating(ReciprocityModel):
        def step(self):
            super().step()
            self.change_game(R=self.game.R + 1)

    model = Inflating(**triangle(a="tft", b="tft", c="allc"), agent_class={"a": Snob, "b": Saver})
    model.run_for(3)
    assert moves(model, "a", "b") == [1, 1, 1]
    assert moves(model, "a", "c") == [0, 0, 0]
    assert model.agent("b").wealth == 3 + 4 + 5


def test_an_agent_may_name_an_amount():
    class Stingy(ReciprocityAgent):
        def choose(self, situation):
            return 7 if situation.decision == "offer" else situation.suggestion

    model = ReciprocityModel(
        "dual-ultimatum", "ring:size=5", "fixed-amount:amount=5", agent_class=Stingy
    )
    model.step()
    assert model.agent(1).action == {"offer": 7, "threshold": 5}
    assert model.agent(1).payoff == 100
    assert set(model.agent(1).parameters) >= {"offer.amount", "threshold.amount"}


def test_ordinary_python_plays_beside_array_rules():
    class Counter(PythonPlayer):
        decision = COOPERATE
        patience = Real(2.0)

        def start(self, game, rng):
            self.seen = []

        def choose(self, situation):
            return self.seen.count(0) < self.patience

        def learn(self, situation, outcome):
            self.seen.append(outcome.others)

    model = ReciprocityModel(**triangle(a=Counter(patience=3), b="alld", c="tft"))
    model.run_for(5)
    assert moves(model, "a", "b") == [1, 1, 1, 0, 0]
    assert moves(model, "a", "c") == [1] * 5
    assert dict(model.agent("a").state["b"]) == {"seen": [0] * 5}


def test_a_model_of_ones_own_can_use_a_rule():
    class Own(mesa.Agent):
        def __init__(self, model, rule):
            super().__init__(model)
            self.mind = Player(rule, rng=model.rng)

    model = mesa.Model(rng=1)
    one, other = Own(model, "cure:tolerance=2"), Own(model, "alld")
    played = []
    for _ in range(5):
        played.append(one.mind.choose(other.unique_id))
        one.mind.learn(other.unique_id, others=other.mind.choose())
    assert played == [1, 1, 1, 0, 0]


def test_an_agent_may_read_and_change_itself_while_choosing():
    class Reflective(ReciprocityAgent):
        def choose(self, situation):
            assert situation.partner.label in self.state
            self.lapse = 0
            return situation.suggestion

    model = ReciprocityModel(**triangle(a="tft", b="alld"), agent_class=Reflective)
    model.run_for(3)
    assert moves(model, "a", "b") == [1, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"seed": 1}, "rng="), ({"noise": 0.1}, "dilemma:noise=0.1"), ({"round": 3}, "'rounds'")],
)
def test_a_wrong_argument_gets_its_cure(arguments, message):
    with pytest.raises(InputError, match=message):
        ReciprocityModel(**arguments)


def test_a_mesa_scenario_gives_the_seed_and_the_design():
    from mesa.experimental.scenarios import Scenario

    def log_of(**arguments):
        model = ReciprocityModel("dilemma", "ring:size=8", **arguments)
        model.run_model()
        return model.log

    expected = log_of(players="coin", rounds=3, rng=4)
    assert log_of(scenario=Scenario(rng=4, players="coin", rounds=3)).equals(expected)
    assert log_of(players="coin", rounds=3, rng=4, scenario=Scenario()).equals(expected)
    with pytest.raises(InputError, match="rounds is both"):
        log_of(rounds=3, scenario=Scenario(rounds=4))
    with pytest.raises(InputError, match="noise belongs to the game"):
        log_of(scenario=Scenario(noise=0.1))
