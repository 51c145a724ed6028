"""Payoffs by simulation, where the chain cannot be solved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...runtime.errors import InputError
from ..design.design import Design, Group
from ..design.structures import Groups
from ..engine.engine import Engine
from .encounter import options_of
from .lengths import round_weights
from .lineups import HORIZON, Conditions

MAX_TALLIES = 200_000_000


def simulate(
    conditions: Conditions, rules: Sequence[Any], lineups: Indices, games: int
) -> tuple[Floats, str]:
    """Games × lineups × (how often each profile is played, then each seat's payoff), and how.

    `lineups` holds each seat's number among the `rules`. All are played side by side.
    """
    game, stop = conditions.game, conditions.stop
    if stop:
        # Weighting a round by the chance of reaching it is more precise than stopping at random.
        weights = round_weights(conditions.rounds or 1, stop, 1e-7)
        method = f"{games:,} games, each round weighted by the chance of reaching it"
    elif conditions.rounds:
        weights = np.ones(conditions.rounds)
        method = f"{games:,} games of {conditions.rounds:,} rounds"
    else:
        rounds = conditions.horizon or HORIZON
        weights = (np.arange(rounds) >= rounds // 5).astype(float)
        method = (
            f"the last four fifths of {games:,} games of {rounds:,} rounds (longer ones may differ)"
        )
    seats, options = lineups.shape[1], options_of(game)
    groups = {
        str(number): Group(rules[number], nodes=(np.flatnonzero(lineups == number) + 1).tolist())
        for number in np.unique(lineups)
    }
    if stop or not conditions.rounds:
        # The players must not take the simulation's last round for the game's.
        game = game.changed(continuation=conditions.continuation)
    design = Design(game, Groups(lineups.size, seats), groups, rounds=[len(weights)])
    tables = games * len(lineups)
    if tables * options**seats > MAX_TALLIES:
        raise InputError(f"{game.label} has too many outcomes to count. Use `simulate` for it.")
    played_as = np.zeros((tables, options**seats))
    earned, actions = np.zeros((2, tables * seats))
    place_values, every = options ** np.arange(seats)[::-1], np.arange(tables)
    engine = Engine(design, replicates=games, seed=conditions.seed)
    for played, weight in zip(engine, weights / weights.sum(), strict=True):
        if weight:
            for play in played.plays.values():
                actions[play.ties.player] = play.own
            played_as[every, (actions.reshape(-1, seats) @ place_values).astype(np.intp)] += weight
            earned += weight * played.payoffs
    means = np.column_stack([played_as, earned.reshape(-1, seats)])
    return means.reshape(games, len(lineups), -1), method
