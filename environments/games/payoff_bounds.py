"""The range of a game's payoffs, found by trying every combination of a link's moves."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ...agents.decisions import Decision
from ...agents.ops import Value
from ...runtime.errors import InputError
from .play import Play, Ties

if TYPE_CHECKING:
    from .base import Game

MAX_COMBINATIONS = 4_000_000


def allowed_payoffs(game: "Game", decision: Decision) -> Value:
    """A row for each combination of moves, with NaN where a limit forbids it."""
    other = f"their_{game.counterpart(decision)}"
    made = {sight.name: sight.decision for sight in game.sights(decision)}
    made |= {f"my_{decision}": decision, other: game.counterpart(decision)}
    sizes = [each.options for each in made.values()]
    if math.prod(sizes) > MAX_COMBINATIONS:
        raise InputError(f"{game.name} has too many moves to try them all. Define `facts`.")
    moves = dict(zip(made, np.indices(sizes, float).reshape(len(sizes), -1, 1), strict=True))
    allowed = np.ones((math.prod(sizes), 1), dtype=bool)
    for name, each in made.items():
        if each.limit:
            as_seen = moves if name.startswith("my_") else _from_other_end(moves)
            allowed = allowed & (moves[name] <= _trial(game, each, as_seen).largest)
    terms = _trial(game, decision, moves).terms_and_moves
    payoffs = game.payoff(decision, moves[f"my_{decision}"], moves[other], terms)
    return np.where(allowed, payoffs, np.nan)


def _trial(game: "Game", decision: Decision, moves: Mapping[str, Value]) -> Play:
    """A stage with one link for each of these combinations of moves."""
    link = np.arange(len(next(iter(moves.values()))))
    settings = {column: getattr(game, name) for name, column in game.columns().items()}
    ties = Ties(link, len(link), None, link, link, link, weight=np.ones(len(link)))
    play = Play(game, decision, ties, settings | game.opening())
    for sight in game.sights(decision):
        play.know(sight.name, moves[sight.name])
    play.add_terms(play.derived_terms())
    return play


def _from_other_end(moves: Mapping[str, Value]) -> dict[str, Value]:
    swapped = {"my": "their", "their": "my"}
    parts = {name: name.partition("_") for name in moves}
    return {f"{swapped[whose]}_{what}": moves[name] for name, (whose, _, what) in parts.items()}


def payoff_facts(payoffs: Value) -> dict[str, Value]:
    """The facts of an array of payoffs whose last axis is the links, or has length 1."""
    flat = payoffs.reshape(-1, payoffs.shape[-1])
    flat = flat[:, 0] if flat.shape[1] == 1 else flat
    counted = np.count_nonzero(~np.isnan(flat), axis=0)
    return {
        "mean_payoff": np.nansum(np.abs(flat), axis=0) / np.where(counted, counted, np.nan),
        "lowest_payoff": np.fmin.reduce(flat),
        "highest_payoff": np.fmax.reduce(flat),
    }
