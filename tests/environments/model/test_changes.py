"""Whatever is changed on a running model takes effect, or is refused."""

import copy
import pickle

import networkx as nx
import pytest
from mesa.discrete_space import Cell
from mesa_reciprocity.agents import InputError, ReciprocityAgent, ResultWarning
from mesa_reciprocity.environments import (
    BestNeighbour,
    DropDefectors,
    Fermi,
    Group,
    ReciprocityModel,
)


class Nice(ReciprocityAgent):
    def __init__(self, model, number):
        super().__init__(model, number)
        self.opinion = True

    def choose(self, situation):
        return self.opinion


def path(*rules, game="dilemma", **more):
    players = {str(node): Group(rule, nodes=[node]) for node, rule in enumerate(rules)}
    return ReciprocityModel(game, nx.path_graph(len(rules)), players, rng=1, **more)


def next_round(model):
    """The moves by (player, partner), once the links shown are seen to be those played."""
    shown = {frozenset(map(str, it)) for it in model.graph.edges}
    beside = {(str(it.label), str(other.label)) for it in model.agents for other in it.neighbours}
    model.step()
    rows = model.log.query("round == round.max()")
    moves = dict(zip(zip(rows.participant, rows.partner, strict=True), rows.action, strict=True))
    assert shown == set(map(frozenset, moves)) and beside == set(moves)
    return {(int(one), int(other)): it for (one, other), it in moves.items()}


@pytest.mark.parametrize(
    ("change", "links"),
    [
        (lambda m: m.grid.add_connection(m.grid[0], m.grid[2]), {(0, 1), (1, 2), (0, 2)}),
        (lambda m: m.grid[0].connect(m.grid[2]), {(0, 1), (1, 2), (0, 2)}),
        (lambda m: m.grid.remove_connection(m.grid[0], m.grid[1]), {(1, 2)}),
        (lambda m: m.agent(1).cell.disconnect(m.grid[0]), {(1, 2)}),
        (lambda m: (m.link(0, 2), m.unlink(2, 0), m.unlink(0, 1), m.link(1, 0)), {(0, 1), (1, 2)}),
        (lambda m: m.agent(0).remove(), {(1, 2)}),
        (lambda m: (m.link(0, 2), m.deregister_agent(m.agent(0))), {(1, 2)}),
        (lambda m: (m.agents.discard(m.agent(2)), m.step()), {(0, 1)}),
    ],
)
def test_the_links_shown_are_those_played(change, links):
    model = path("tft", "tft", "tft")
    model.step()
    change(model)
    assert {it for it in next_round(model) if it[0] < it[1]} == links


def test_the_models_links_and_the_users_mix():
    class Restless(ReciprocityAgent):
        def step(self):
            if self.label == 1:
                self.model.link(self, self.random.choice(range(2, 13)))
                self.model.unlink(self, self.random.choice(range(2, 13)))

    players, dropping = {"allc": 0.7, "alld": 0.3}, DropDefectors(0.5)
    model = ReciprocityModel(
        "dilemma", "ring:size=12", players, rng=2, agent_class=Restless, dynamics=dropping
    )
    held = model.graph
    for _ in range(12):
        shown = set(map(frozenset, held.edges))
        assert set(map(frozenset, next_round(model))) == shown


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda m: m.graph.add_edge(0, 2), nx.NetworkXError),
        (lambda m: m.grid.G.remove_edge(0, 1), nx.NetworkXError),
        (lambda m: m.grid.add_cell(Cell(9)), InputError),
        (lambda m: m.grid.remove_cell(m.grid[0]), InputError),
        (lambda m: m.grid[0].add_agent(m.agent(1)), InputError),
        (lambda m: m.grid[0].remove_agent(m.agent(0)), InputError),
        (lambda m: ReciprocityAgent(m, 1), InputError),
        (lambda m: (m.agent(0).remove(), m.link(0, 2)), InputError),
        (lambda m: (m.agent(0).remove(), setattr(m.agent(0), "rule", "tft")), InputError),
        (lambda m: m.link(0, path("tft", "tft", "tft").agent(2)), InputError),
        (lambda m: setattr(m.agent(0), "number", 1), InputError),
        (lambda m: setattr(m.agent(0), "payoff", 1), AttributeError),
        (lambda m: setattr(m.design, "rounds", 5), InputError),
        (lambda m: m.design.rounds.fill(5), ValueError),
        (lambda m: m.design.groups.update(new=Group("tft")), InputError),
        (lambda m: setattr(m.game, "moves", "one"), InputError),
        (lambda m: setattr(m.game, "noise", 2), InputError),
        (lambda m: setattr(m.agent(0).rules["cooperate"], "across_matches", True), InputError),
        (lambda m: m.agent(0).rules.clear(), InputError),
        (lambda m: m.agent(0).rules.update(accept="tft"), InputError),
        (lambda m: m.agent(0).state.pop(1), InputError),
        (lambda m: m.agent(0).state.update({2: {"gap": 1}}), InputError),
        (lambda m: m.agent(2).state[1]["values"].fill(1), ValueError),
    ],
)
def test_what_cannot_take_effect_is_refused(change, error):
    with pytest.raises(error):
        change(path("cure", "tft", "q-learning"))


@pytest.mark.parametrize(
    "change",
    [
        lambda m: setattr(m.game, "noise", 1),
        lambda m: setattr(m.design.game, "noise", 1),
        lambda m: m.agent(0).rules.update(cooperate="alld"),
        lambda m: m.agent(0).state.update({1: {"gap": 9}}),
    ],
)
def test_changes_that_make_a_player_defect(change):
    model = path("cure", "allc")
    change(model)
    assert next_round(model)[0, 1] == 0


def test_a_rule_that_was_read_can_be_changed_and_put_back():
    model = path("cure:tolerance=0", "alld")
    agent = model.agent(0)
    before = copy.deepcopy(agent.rules)
    agent.rules["cooperate"].tolerance = 2
    assert [next_round(model)[0, 1] for _ in range(4)] == [1, 1, 1, 0]
    agent.rules = before
    assert agent.tolerance == 0


@pytest.mark.parametrize("name", ["noise", "rounds"])
def test_an_attribute_that_looks_like_a_setting_warns(name):
    with pytest.warns(ResultWarning, match=f"model.{name} has no effect"):
        setattr(path("tft", "tft"), name, 1)


def test_attributes_stay_on_the_graph():
    graph = nx.Graph([("a", "b", {"kind": "kin"}), ("b", "c", {"kind": "work"})], town="Ely")
    graph.nodes["a"]["age"] = 30
    model = ReciprocityModel("dilemma", graph, "tft")
    model.link("a", "c", kind="new")
    model.graph.edges["a", "b"]["since"] = 3
    model.step()
    assert model.graph.edges["a", "b"] == {"kind": "kin", "since": 3}
    assert model.graph.edges["c", "a"] == {"kind": "new"}
    assert (model.graph.nodes["a"], model.graph.graph) == ({"age": 30}, {"town": "Ely"})
    assert graph.edges["a", "b"] == {"kind": "kin"}


def test_imitators_take_over_the_class_too():
    players = {"nice": Group("allc", count=1), "selfish": Group("alld")}
    for game, winner, kind in (("dilemma", 0, ReciprocityAgent), ("dilemma:S=9", 1, Nice)):
        model = ReciprocityModel(
            game, "pairs", players, agent_class={"nice": Nice}, dynamics=BestNeighbour()
        )
        model.run_for(2)
        collected = model.datacollector.get_model_vars_dataframe()
        assert collected.cooperation.tolist() == collected.share_nice.tolist() == [0.5, winner]
        assert {type(it) for it in model.agents} == {kind}
        assert len(model.agents_by_type[kind]) == 2


@pytest.mark.parametrize(
    "arguments",
    [
        {
            "players": {"cure": 0.5, "q-learning": 0.5},
            "dynamics": [Fermi(every=2), DropDefectors()],
        },
        {"players": {"gtft": 0.5, "alld": 0.5}, "agent_class": {"alld": Nice}, "compiled": True},
        {"game": "stochastic:noise=0.1", "structure": "well-mixed:size=8", "players": "moody"},
        {"game": "ultimatum", "players": ["cox-proposer", "cox-responder"], "matches": 2},
    ],
)
def test_a_pickled_model_goes_on_identically(arguments):
    usual = {"game": "dilemma:noise=0.1", "structure": "ring:size=12", "rounds": 5, "rng": 4}
    model = ReciprocityModel(**usual | arguments, agent_reporters={"payoff": "payoff"})
    model.run_for(3)
    twins = pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    payoffs = model.agents.get("payoff")
    model.run_for(6)
    for twin in twins:
        assert twin.agents.get("payoff") == pytest.approx(payoffs, nan_ok=True)
        twin.run_for(6)
        assert twin.log.equals(model.log) and nx.utils.graphs_equal(twin.graph, model.graph)
        collected = (it.datacollector.get_agent_vars_dataframe() for it in (twin, model))
        assert next(collected).equals(next(collected))


def test_a_new_rng_branches_a_copy():
    model = path("coin", "coin")
    twins = [copy.deepcopy(model) for _ in range(3)]
    for twin, seed in zip(twins, (1, 1, 2), strict=True):
        twin.reset_rng(seed)
        twin.run_for(20)
    assert twins[0].log.equals(twins[1].log) and not twins[0].log.equals(twins[2].log)


def test_a_running_dynamic_can_be_changed():
    model = path("allc", "alld", dynamics=Fermi(selection=99, revising=0))
    model.run_for(2)
    model.design.dynamics[0].revising = 1
    model.step()
    assert model.statistics["cooperation"] == 0.5 and model.agent(0).rule == "alld"
    with pytest.raises(InputError, match="selection"):
        model.design.dynamics[0].selection = -1


def test_a_newcomer_plays_and_the_others_keep_their_memory():
    model = path("alld", "grim-trigger", "cure:tolerance=1", dynamics=Fermi(revising=0))
    model.run_for(2)
    with pytest.raises(InputError, match="tolerance"):
        model.add_agent("cure:tolerance=fit")
    newcomer = model.add_agent("cure:tolerance=@age", neighbours=[1], age=4)
    kind = model.add_agent("alld", neighbours=[0, newcomer], agent_class=Nice)
    assert (newcomer.label, newcomer.tolerance, kind.label, kind.group) == (3, 4, 4, "alld")
    moves = next_round(model)
    assert (moves[1, 0], moves[1, 2], moves[1, 3], moves[4, 0]) == (0, 1, 1, 1)
    assert model.players.participant.tolist() == list("01234") and len(model.agents) == 5
    assert model.graph.nodes[3] == {"age": 4}


@pytest.mark.parametrize(
    ("game", "players", "newcomers"),
    [
        ("stochastic", "tft", ["alld", "alld"]),
        ("ultimatum:offers=20", "logit", ["roth-erev:per=offer"] * 2),
        ("ultimatum", {"always-selfish": 0.5, "logit": 0.5}, ["always-generous", "always-reject"]),
    ],
)
def test_newcomers_are_mixed_in(game, players, newcomers):
    model = ReciprocityModel(game, "well-mixed:size=4", players, rng=1)
    model.step()
    for rule in newcomers:
        model.add_agent(rule)
    model.run_for(2)
    assert sorted(model.log.query("round == 3").participant) == list("123456")
