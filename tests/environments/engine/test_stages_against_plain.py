"""The engine and the likelihood agree with a plain reimplementation of the games with stages."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from mesa_reciprocity.agents import COOPERATE, Decision, Rule, ops
from mesa_reciprocity.agents.rules.contributions import ConditionalContributor, FreeRider, Punisher
from mesa_reciprocity.agents.rules.linking import Linker
from mesa_reciprocity.environments import Design, Game, Group, Replay, run
from mesa_reciprocity.environments.games import Stage
from mesa_reciprocity.inference.likelihood.fixed import scored_rows

plain = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("plain_stages.py"))))
crossed = runpy.run_path(str(Path(__file__).with_name("plain.py")))["crossed"]

FIXED = ["groups:size=8,members=4", "scale-free:size=9", nx.florentine_families_graph()]
CONTRIBUTOR = ConditionalContributor(defiance=0.2, fatigue=0.1, repeat=0.25, lapse=0.1)
PUNISHER = Punisher(base=-1, antisocial=0.2, standing=-0.05)
LINKER = Linker(keep_cooperator=0.9, keep_defector=0.4, make_cooperator=0.7, make_defector=0.2)


def agrees(design, follow, rules, unlogged=()):
    log = run(design, replicates=2, seed=5, probabilities=True).log
    rows, chances, payoffs = zip(*follow(log), strict=True)
    assert len(rows) == len(log) > 90
    assert [row.p_simulated for row in rows] == pytest.approx(chances, abs=1e-12)
    assert [row.payoff for row in rows] == pytest.approx(payoffs, abs=1e-12)
    log = log.drop(columns=list(unlogged))
    replays = {each: Replay(log, each, design.game) for each in design.game.decisions}
    assert not any(len(replay.contradictions) for replay in replays.values())
    for rule in rules:
        (replay,) = (replays[each] for each in replays if rule.serves(each))
        scored = scored_rows(replay, rule.serving(replay.decision), None).query("players != 'free'")
        np.testing.assert_allclose(scored.p_observed, scored.p_simulated, rtol=0, atol=1e-12)
    return log


def public_goods(settings, structure, rules, **more):
    free = [FreeRider(), *rules[2:]]
    players = {"free": Group(free, count=2), "rest": Group(rules)}
    return Design(f"public-goods:r=1.6,{settings}", structure, players, rounds=6, **more)


@pytest.mark.parametrize(
    ("structure", "fine"), crossed([*FIXED, "well-mixed:size=9,degree=3"], [3, 0], 3), ids=str
)
def test_contributions_and_punishment(structure, fine):
    rules = [CONTRIBUTOR, PUNISHER][: 1 + bool(fine)]
    design = public_goods(f"endowment=20,punishment={fine}", structure, rules, matches=2)
    agrees(design, lambda log: plain.follow_public_goods(log, lambda _: 20, 1.6, fine), rules)


def test_endowments_that_differ_between_players():
    rules = [CONTRIBUTOR, PUNISHER]
    design = public_goods("endowment=5|12|30,punishment=2", "ring:size=9", rules)

    def endowment(row):
        return (5, 12, 30)[(int(row.participant) - 1) % 3]

    log = agrees(design, lambda log: plain.follow_public_goods(log, endowment, 1.6, 2), rules)
    assert (log.action == log.endowment)[log.decision == "contribute"].sum() > 10


@pytest.mark.parametrize(("structure", "review"), crossed(FIXED[::-1], [0.4], 3), ids=str)
def test_contributions_punishment_and_links(structure, review):
    rules = [CONTRIBUTOR, PUNISHER, LINKER]
    design = public_goods(f"endowment=20,punishment=3,review={review}", structure, rules)
    agrees(
        design,
        lambda log: plain.follow_public_goods(log, lambda _: 20, 1.6, 3),
        rules,
        unlogged=["reputation"],
    )


class Discriminator(Rule):
    decision = COOPERATE

    def choose(self, state, situation):
        return 0.2 + 0.6 * situation.reputation


@pytest.mark.parametrize(
    ("structure", "way"),
    crossed([*FIXED, "pairs:size=6"], [("one", 1), ("per-link", 1), ("one", 3)], 4),
    ids=str,
)
def test_choosing_partners_by_reputation(structure, way):
    moves, recall = way
    game = f"donation:moves={moves},noise=0.1,review=0.3,reputation_rounds={recall}"
    rules = [Discriminator(), LINKER]
    design = Design(game, structure, rules, rounds=12)
    agrees(design, lambda log: plain.follow_dilemma(log, recall), rules, unlogged=["reputation"])


SEND, SHARE, FINE = Decision("send", options=5), Decision("share"), Decision("fine")


class Trust(Game):
    stages = (
        Stage(SEND, by="investor"),
        Stage(SHARE, by="trustee", sees=(SEND,)),
        Stage(FINE, by="investor", sees=(SEND, SHARE)),
    )

    def payoff(self, decision, own, other, terms):
        if decision == SEND:
            return 4 - own + 1.5 * own * terms.their_share
        if decision == SHARE:
            return 3 * terms.their_send * (1 - own / 2) - 3 * terms.their_fine
        return -own


class Grateful(Rule):
    decision = SHARE

    def choose(self, state, situation):
        return 0.1 + 0.2 * situation.their_send


class Vengeful(Rule):
    decision = FINE

    def choose(self, state, situation):
        return ops.where(situation.their_share, 0.1, 0.2 * situation.my_send)


@pytest.mark.parametrize(
    ("structure", "fixed_roles"),
    crossed(["bipartite:size=8,degree=2", "well-mixed:size=8"], [True, False], 2),
)
def test_three_stages_with_two_roles(structure, fixed_roles):
    investor, trustee = ["random:decision=send", Vengeful()], [Grateful()]
    roles = {"investors": Group(investor, share=0.5), "trustees": Group(trustee)}
    design = Design(Trust(), structure, roles if fixed_roles else [*investor, *trustee], rounds=6)
    agrees(design, plain.follow_trust, [Grateful(), Vengeful()])
