"""The array engine agrees with a plain reimplementation on every game and structure."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import pytest
from mesa_reciprocity.environments import Design, DropDefectors, Group, Replay, run

plain = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("plain.py"))))

STRUCTURES = {
    "pairs": "pairs:size=12",
    "groups": "groups:size=12,members=4",
    "ring": "ring:size=12",
    "lattice": "lattice:size=9,periodic=false",
    "small-world": "small-world:size=12,rewiring=0.4",
    "scale-free": "scale-free:size=12",
    "bipartite": "bipartite:size=12,degree=3",
    "well-mixed": "well-mixed:size=11,degree=3",
    "generator": "gnp_random_graph:size=12,p=0.2",
    "graph": nx.florentine_families_graph(),
}


def matrix(reward, sucker, temptation, punishment):
    table = [[punishment, temptation], [sucker, reward]]
    facts = sum(map(abs, table[0] + table[1])) / 4, min(table[0] + table[1])
    return lambda row, own, other, last: table[int(own)][int(other)], facts


def stochastic(row, own, other, last):
    return (1.5 if last in (None, (1, 1)) else 1.01) * other - own


COOPERATION_GAMES = {
    "dilemma:noise=0.1": matrix(3, 0, 5, 1),
    "dilemma:noise=0.1,moves=one": matrix(3, 0, 5, 1),
    "donation:b=4,c=1": matrix(3, -1, 4, 0),
    "snowdrift:b=4,c=2,noise=0.1": matrix(3, 2, 4, 0),
    "stag-hunt:noise=0.1": matrix(4, 0, 3, 3),
    "stochastic:noise=0.1": (stochastic, ((1.5 + 1 + 0.5 + 1.01 + 1 + 0.01) / 8, -1)),
    "stochastic:noise=0.1,moves=one": (stochastic, ((1.5 + 1 + 0.5 + 1.01 + 1 + 0.01) / 8, -1)),
    "public-goods:noise=0.1": ("public goods", (0.75, -1)),
}


def agrees(game, structure, players, make_player, link_payoff, **more):
    design = Design(
        game, structure, players, rounds=7, matches=2, continuation=0.4, rematch=True, **more
    )
    log = run(design, replicates=2, seed=5, probabilities=True).log
    # A state for each partner, or among strangers, for each place among the partners.
    log["state"] = "" if design.game.memory == "shared" else log.partner
    if design.structure.mixed and design.game.memory != "shared":
        turns = [log[name] for name in ("session", "match", "round", "participant", "decision")]
        log["state"] = log.partner.astype(int).groupby(turns).rank()
    followed = list(plain.follow(log, make_player, link_payoff))
    assert len(followed) == len(log) > 100
    rows, chances, payoffs = zip(*followed, strict=True)
    assert [row.p_simulated for row in rows] == pytest.approx(chances, abs=1e-12)
    assert [row.payoff for row in rows] == pytest.approx(payoffs, abs=1e-12)
    for decision in design.game.decisions:
        assert len(Replay(log, decision, game).contradictions) == 0


def cooperating(facts):
    players = {
        "cure": Group("cure", share=0.4),
        "roth-erev": Group("roth-erev", share=0.3),
        "logit": Group("logit-response:sensitivity=0.1"),
    }
    makers = {
        "cure": plain.Cure,
        "roth-erev": lambda: plain.RothErev(*facts),
        "logit": plain.LogitResponse,
    }
    return players, lambda row: makers[row.players]()


@pytest.mark.parametrize(("game", "structure"), plain.crossed(COOPERATION_GAMES, STRUCTURES, 5))
def test_cooperation_games(game, structure):
    link_payoff, facts = COOPERATION_GAMES[game]
    agrees(game, STRUCTURES[structure], *cooperating(facts), link_payoff)


@pytest.mark.parametrize("game", ["dilemma:noise=0.1", "stochastic:noise=0.1"])
def test_links_that_change_keep_their_memory(game):
    link_payoff, facts = COOPERATION_GAMES[game]
    agrees(game, "ring:size=8", *cooperating(facts), link_payoff, dynamics=[DropDefectors(0.5)])


def test_shared_memory_with_new_partners():
    link_payoff, facts = matrix(3, 0, 5, 1)
    agrees("dilemma:memory=shared,noise=0.1", "well-mixed:size=9", *cooperating(facts), link_payoff)


def ultimatum(row, own, other, last):
    if row.decision == "accept":
        return own * (row.generous if other else row.selfish)
    return other * (100 - (row.generous if own else row.selfish))


def dual(row, own, other, last):
    return (100 - own) * (own >= other) if row.decision == "offer" else other * (other >= own)


BARGAINING = {
    "ultimatum": (
        ["cox-proposer:window=5", "cox-responder"],
        lambda row: plain.CoxProposer() if row.decision == "propose" else plain.CoxResponder(),
        ultimatum,
    ),
    "dual-ultimatum": (
        ["logit-response:sensitivity=0.1,decision=offer", "roth-erev:decision=threshold"],
        lambda row: (
            plain.LogitResponse(101) if row.decision == "offer" else plain.RothErev(25, 0, 101)
        ),
        dual,
    ),
}


@pytest.mark.parametrize(("game", "structure"), plain.crossed(BARGAINING, STRUCTURES, 4))
def test_both_roles(game, structure):
    agrees(game, STRUCTURES[structure], *BARGAINING[game])


@pytest.mark.parametrize(
    ("game", "structure"), plain.crossed(BARGAINING, ["pairs", "bipartite", "well-mixed"], 2)
)
def test_fixed_roles(game, structure):
    rules, *rest = BARGAINING[game]
    players = {"first": Group(rules[0], share=0.5), "second": Group(rules[1])}
    agrees(game, STRUCTURES[structure], players, *rest)
