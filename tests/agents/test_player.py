"""A `Player` in a model of one's own: changing it, forgetting, and its steps on plain floats."""

import copy
import gc
import pickle
import weakref
from typing import NamedTuple

import mesa
import numpy as np
import pytest
from mesa_reciprocity.agents import COOPERATE, InputError, Player, Rule, list_rules
from mesa_reciprocity.agents.player.steps import Steps
from mesa_reciprocity.environments import make_game

GAMES = [make_game("dilemma:continuation=0.75"), make_game("ultimatum")]


def cases():
    for name, kind in list_rules().items():
        if issubclass(kind, Rule) and name not in ("automaton", "memory-n"):
            served = [
                (game, each) for game in GAMES for each in game.decisions if kind().serves(each)
            ]
            yield from (pytest.param(name, *case, id=name) for case in served[:1])


class OnArrays(Player):
    def _take(self, source):
        super()._take(source)
        self._steps.run = self._steps.on_arrays


def against_defection(player, rounds, partner="them"):
    moves = []
    for _ in range(rounds):
        moves.append(player.choose(partner))
        player.learn(partner, others=0)
    return moves


@pytest.mark.parametrize(("rule", "game", "decision"), list(cases()))
def test_plain_floats_give_what_arrays_give(rule, game, decision):
    players = [kind(rule, game=game, decision=decision, rng=1) for kind in (Player, OnArrays)]
    rng = np.random.default_rng(2)
    needed = players[0].rule.reads().all - {"own", *players[0]._facts}
    for turn in range(12):
        fields = {name: rng.integers(1, 50) for name in sorted(needed)}
        fields |= {k: rng.integers(2) for k in sorted(needed & {"others", "best_action"})}
        fields |= {"foregone": rng.random(2)} if "foregone" in needed else {}
        chances = [player.probability(turn % 2, **fields) for player in players]
        assert chances[0] == pytest.approx(chances[1], abs=1e-12)
        assert len({player.choose(turn % 2, **fields) for player in players}) == 1
        for player in players:
            player.learn(turn % 2, **fields)
            if turn == 7:
                player.new_match()


@pytest.mark.parametrize("rule", ["cure", "capri", "moody", "q-learning", "bush-mosteller"])
def test_a_usual_round_needs_no_arrays(rule, monkeypatch):
    player = Player(rule, game=GAMES[0])
    monkeypatch.delattr(Steps, "on_arrays")
    assert player.choose("new") in (0, 1)
    player.learn("new", others=1, payoff=3)


def test_numbers_past_a_floats_range_take_the_general_path():
    assert Player("norm-learning:envy=20,sensitivity=10").probability(offer=0) == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda player: player.parameters.__setitem__("tolerance", 3),
        lambda player: player.parameters.update(tolerance=3),
        lambda player: setattr(player, "parameters", {"tolerance": 3}),
        lambda player: setattr(player, "tolerance", 3),
        lambda player: setattr(player.rule, "tolerance", 3),
        lambda player: setattr(player, "rule", "cure:tolerance=3"),
        lambda player: player.state("them").update(gap=-2),
    ],
)
def test_a_change_takes_effect(change):
    player, other = Player("cure"), Player("cure")
    change(player)
    assert against_defection(player, 6) == [1, 1, 1, 1, 0, 0]
    assert against_defection(other, 3) == [1, 1, 0]


def test_a_lapse_can_be_switched_on():
    player = Player("tft")
    player.lapse = 0.2
    assert player.probability() == pytest.approx(0.9)


@pytest.mark.parametrize(
    "change",
    [
        lambda player: player.parameters.update(tolerance=-1),
        lambda player: player.parameters.update(patience=1),
        lambda player: player.parameters.pop("tolerance"),
        lambda player: setattr(player, "across_matches", True),
        lambda player: player.state().update(grudge=1),
        lambda player: player.learn(others=1),
        lambda player: setattr(player, "world", 0.5),
        lambda player: player.learn(own=1, others=2),
    ],
)
def test_what_cannot_take_effect_is_refused(change):
    with pytest.raises(InputError):
        change(Player("cure"))


def test_amounts_have_the_range_of_the_players_game():
    player = Player("conditional-contributor:spread=0", game=make_game("public-goods:endowment=50"))
    player.learn(own=30, others=40, payoff=20)
    assert player.choose() == 33
    with pytest.raises(InputError, match="0 to 50"):
        player.learn(others=51)


def test_a_misspelt_field_is_refused():
    with pytest.raises(InputError, match="'offer'"):
        Player("always-accept").choose(ofer=3)


def test_a_forgotten_partner_is_a_stranger():
    player = Player("grim-trigger:across_matches=true")
    for partner in "ab":
        against_defection(player, 2, partner)
    player.new_match()
    player.forget("a")
    assert (player.choose("a"), player.choose("b")) == (1, 0)


def test_no_dead_agent_is_kept_and_a_living_one_is_pickled_along():
    model, player = mesa.Model(), Player("grim-trigger")
    living, dying = mesa.Agent(model), mesa.Agent(model)
    for agent in (living, dying):
        against_defection(player, 1, agent)
    player.choose(dying)
    dead = weakref.ref(dying)
    dying.remove()
    del agent, dying
    gc.collect()
    assert dead() is None and len(list(player._partners)) == 1
    pair = player, living
    for twin, partner in (pickle.loads(pickle.dumps(pair)), copy.deepcopy(pair)):
        assert (twin.choose(partner), twin.choose(living)) == (0, 1)


class Counts(NamedTuple):
    here: float
    match: float
    ever: float


class Counting(Rule):
    decision, personal, kept = COOPERATE, ("match", "ever"), ("ever",)

    def start(self, game):
        return Counts(0.0, 0.0, game.T)

    def choose(self, state, situation):
        return (10 * situation.match + situation.round) / 100

    def learn(self, state, situation, outcome):
        return Counts(*(count + 1 for count in state))


@pytest.mark.parametrize("kind", [Player, OnArrays])
def test_scopes_the_clock_and_the_games_settings(kind):
    player = kind(Counting, game=make_game("donation:b=7"))
    against_defection(player, 2, "a")
    against_defection(player, 1, "b")
    assert player.state("a") == {"here": 2, "match": 3, "ever": 10}
    assert (player.probability("a"), player.probability("b", round=9)) == (0.13, 0.19)
    player.new_match()
    assert player.probability("a") == 0.21
    assert player.state("a") == {"here": 0, "match": 0, "ever": 10}


def test_the_others_mean_contribution_is_in_tokens():
    rule = "conditional-contributor:spread=0,fall=0.5"
    player = Player(rule, game=make_game("public-goods:endowment=20"))
    assert player.choose() == 10
    player.learn(others=8, payoff=20)
    assert player.choose() == 9
    with pytest.raises(InputError, match="others is 21. Give 0 to 20"):
        player.learn(others=21)
