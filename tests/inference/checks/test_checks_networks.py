"""Agents who choose their partners start on the log's first network, and then go their own way."""

import numpy as np
import pytest
from mesa_reciprocity.environments import Design, Replay, run
from mesa_reciprocity.inference.checks.design import MissingDesign
from mesa_reciprocity.inference.checks.moves import people_moves
from mesa_reciprocity.inference.checks.networks import ChosenNetworks

GAME = "donation:moves=one,review=1"
SEED = np.random.SeedSequence(1)


@pytest.fixture(scope="module")
def log():
    design = Design(GAME, "ring:size=8,degree=2", ["coin", "coin:decision=link"], rounds=3)
    return run(design, replicates=2, seed=1).log


def test_only_the_first_network_is_the_peoples(log):
    replay = Replay(log, "cooperate", GAME)
    networks = ChosenNetworks(replay, [lambda _: "allc", lambda _: "linker"])
    plays = list(networks.plays(5, SEED))
    assert [set(play.coplayers) for *_, play in plays] == [{2}, {7}, {7}] * 2
    assert [set(replay.log["round"][rows]) for _, rows, _ in plays] == [{1}, {2}, {3}] * 2


def test_link_moves_are_laid_out_like_the_peoples(log):
    replay = Replay(log, "link", GAME)
    networks = ChosenNetworks(replay, [lambda _: "linker", lambda _: "allc"])
    people = people_moves(replay, "")
    moves = networks.moves(5, SEED, people, networks.replayed)
    assert set(moves) == set(people) and moves.choice.eq(1).all()
    # 8 links with one end asked and 20 other pairs with both; then 28 links.
    assert moves.groupby(["replicate", "round"]).size().tolist() == [96, 56, 56] * 5


def test_link_rows_alone_do_not_show_the_network(log):
    with pytest.raises(MissingDesign, match="whole network"):
        ChosenNetworks(Replay(log[log.decision == "link"], "link", GAME), [])
