"""Our rules beside the Axelrod library's, and its strategies among our players."""

from itertools import product

import axelrod as axl
import numpy as np
import pytest
from mesa_reciprocity.agents import InputError, Player
from mesa_reciprocity.environments import Design, Group, run

C, D = axl.Action.C, axl.Action.D

# The same rule on every history, so also where noise has changed its own moves.
ON_ANY_HISTORY = {
    "allc": axl.Cooperator,
    "alld": axl.Defector,
    "tft": axl.TitForTat,
    "dtft": axl.SuspiciousTitForTat,
    "wsls": axl.WinStayLoseShift,
    "tf2t": axl.TitFor2Tats,
    "2tft": axl.TwoTitsForTat,
    "soft-majority": axl.GoByMajority,
    "hard-majority": axl.HardGoByMajority,
    "aon2": axl.AON2,
    "capri": axl.Capri,
    "automaton:states=C1212 D2222": axl.Grudger,
    "automaton:states=C1313 C2222 D1313": axl.TitForTat,
}
# Axelrod's Grudger overlooks its own slips, and its contrition reads the intended moves.
WITHOUT_NOISE = {
    "grim-trigger": axl.Grudger,
    "grim": axl.Grudger,
    "contrite-tft": axl.ContriteTitForTat,
}
MEMORY_ONE = {
    "gtft": lambda: axl.GTFT(p=0.3),
    "extort2": axl.ZDExtort2,
    "wsls": lambda: axl.StochasticWSLS(ep=0),
}


def moves_side_by_side(rule, strategy, others, own=None):
    ours, theirs, opponent = Player(rule), strategy(), axl.Player()
    theirs.set_seed(0)
    for turn, other in enumerate(others):
        intended = theirs.strategy(opponent)
        yield ours.probability(), float(intended == C)
        played = own[turn] if own else intended
        ours.learn(own=played == C, others=other == C)
        theirs.update_history(played, other)
        opponent.update_history(other, played)


@pytest.mark.parametrize("rule", ON_ANY_HISTORY)
def test_same_moves_on_any_history(rule):
    rng = np.random.default_rng(0)
    for _ in range(40):
        own, others = ([C if yes else D for yes in rng.random(25) < 0.65] for _ in range(2))
        ours, theirs = zip(
            *moves_side_by_side(rule, ON_ANY_HISTORY[rule], others, own), strict=True
        )
        # Axelrod's AON2 opens with two Cs whatever happens; ours starts from a history of Cs.
        first = 2 if rule == "aon2" else 0
        assert ours[first:] == theirs[first:]


@pytest.mark.parametrize("rule", WITHOUT_NOISE)
def test_same_moves_without_noise(rule):
    for others in product((C, D), repeat=6):
        ours, theirs = zip(*moves_side_by_side(rule, WITHOUT_NOISE[rule], others), strict=True)
        assert ours == theirs


@pytest.mark.parametrize("rule", MEMORY_ONE)
def test_same_probabilities(rule):
    theirs = MEMORY_ONE[rule]()
    theirs.set_match_attributes(game=axl.Game())
    for own, other in product((C, D), repeat=2):
        ours = Player(rule)
        ours.learn(own=own == C, others=other == C)
        assert ours.probability() == pytest.approx(theirs._four_vector[own, other])


@pytest.mark.parametrize("strategy", ["Prober", "Gradual", "OmegaTFT", "EvolvedFSM16"])
def test_an_axelrod_strategy_plays_as_it_does_at_home(strategy):
    players = {"guest": Group(f"axelrod:strategy={strategy}", nodes=[1]), "ours": Group("2tft")}
    log = run(Design("dilemma", "pairs", players, rounds=40, matches=2), seed=0).log
    home = axl.Match((getattr(axl, strategy)(), axl.TwoTitsForTat()), turns=40).play()
    for _, match in log.groupby("match"):
        played = match.pivot(index="round", columns="participant", values="action")
        assert played.to_numpy().tolist() == [[move == C for move in pair] for pair in home]


def test_a_wrong_strategy_names_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'Grudger'"):
        Design("dilemma", "pairs", "axelrod:strategy=Gruger")
