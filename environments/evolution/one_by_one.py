"""Fermi imitation by one player at a time, among players who always make the same move.

A change then touches only its neighbours' payoffs, so no whole round has to be played.
"""

from typing import Any

import numpy as np

from ...agents.assignment import Indices, Varying
from ...agents.compile.tracer import UNTRACEABLE, as_term, variable
from ...agents.decisions import COOPERATE, Fields
from ...agents.rule import Rule
from ..engine.engine import Engine
from ..engine.stretches import is_plain_matrix, payoff_table
from ..engine.tally import Stretch, cells_of
from .peers import Peers

# Numbers that one stretch may record.
ROOM = 4_000_000


def fixed_moves(engine: Engine) -> tuple[Indices, Indices] | None:
    """Each player's kind and move, if all have a move that nothing can change."""
    roster = engine.roster
    plain = is_plain_matrix(engine) and engine.design.fixed_links
    if not plain or engine.game.noise or not roster.present.all():
        return None
    cohorts, held = roster.cohorts[COOPERATE], roster.cohort[COOPERATE]
    pairs = roster.group * len(cohorts) + held
    _, first, kind = np.unique(pairs, return_index=True, return_inverse=True)
    moves = []
    for number, player in enumerate(first):
        cohort = cohorts[held[player]]
        for values in cohort.values.values():
            if isinstance(values, Varying) or (np.ndim(values) and np.ptp(values[kind == number])):
                return None
        moves.append(_chance(cohort.rule.with_values(**cohort.values_of(player))))
    return (kind, np.array(moves, dtype=np.intp)[kind]) if set(moves) <= {0, 1} else None


def _chance(rule: Any) -> Any:
    """The rule's chance of yes if that is a known number, and otherwise None."""
    if not isinstance(rule, Rule):
        return None
    fields = Fields({name: variable(name) for name in rule.reads().situation})
    try:
        first = rule.start(fields)
        state = type(first)(*(variable("state", as_term(field).length) for field in first))
        return as_term(rule.probabilities(state, fields)).number
    except UNTRACEABLE:
        return None


def play_one_by_one(
    engine: Engine, peers: Peers, settings: Any, rounds: int, replicates: Any
) -> Stretch | None:
    """Play up to that many rounds with their revisions, which only these `replicates` make.

    The caller counts the rounds on the engine's clock. None if some move is not fixed.
    """
    # Numba is slow to import.
    from .revisions import revise

    if (fixed := fixed_moves(engine)) is None:
        return None
    (kind, move), game, ties = fixed, engine.game, engine.layouts()[COOPERATE].ties
    count, paid = len(kind), payoff_table(engine)
    cell, shape = cells_of(engine, engine.roster.group)
    source, order = ties.link_player, np.argsort(ties.link_player, kind="stable")
    weight = np.ones(len(source)) if ties.weight is None else ties.weight
    start = np.searchsorted(source[order], np.arange(count + 1))
    # Per player: the weight of all their links, and of those to cooperators.
    strength = np.bincount(source, weight, count) * 1.0
    helped = np.bincount(source, weight * move[ties.partner], count) * 1.0
    active = strength > 0
    # What turns summed payoffs into those that are compared, and those that are reported.
    scales = {
        "total": active * 1.0,
        "mean": active / np.where(active, strength + game.own_games, 1),
    }
    scale = scales["total" if game.summed else "mean"]
    compared = scales[settings.payoff] if settings.payoff else scale
    able = np.flatnonzero(active & (peers.count > 1) & np.repeat(replicates, engine.size))
    bounds = np.searchsorted(able, np.arange(engine.replicates + 1) * engine.size)

    rows, sums = ties.rows_per_player * 1.0, np.zeros((shape[0] * shape[1], 5))
    records = np.empty((min(rounds, max(ROOM // sums.size, 1)), *sums.shape))
    lengths, origin = np.zeros(len(records), dtype=np.intp), np.arange(count)
    earned, yes = np.zeros((2, count))
    reach = np.empty(0) if peers.reach is None else peers.reach
    was = kind.copy()
    done, recorded = revise(
        rounds,
        engine.size if settings.revising == "sweep" else 1,
        engine.rng,
        (tuple(map(tuple, paid.astype(float))), float(game.own_games), float(settings.selection)),
        (able, bounds, peers.listed, peers.first, peers.count, peers.place, reach),
        (start, ties.partner[order], weight[order], strength),
        (kind, move, cell, origin, helped, compared, scale, rows),
        (sums, records, lengths, earned, yes),
    )
    if len(changed := np.flatnonzero(kind != was)):
        engine.roster.copy(origin[changed], changed)
    payoff, said_yes, moves, played, members = np.moveaxis(
        records[:recorded].reshape(recorded, *shape, -1), -1, 0
    )
    # Running sums leave a trace of rounding, where a group has died out too.
    statistics = {
        "cooperation": (said_yes, moves),
        "payoff": (payoff.round(9) * (played > 0), played),
        "share": (members, np.full((shape[0], 1), float(engine.size))),
    }
    return Stretch(lengths[:recorded], statistics, earned, yes * rows, rows * done)
