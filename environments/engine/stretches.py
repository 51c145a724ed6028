"""Many rounds in one go, where only the rules' states change, and which strangers meet."""

from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.compile.tracer import UNTRACEABLE
from ...agents.decisions import COOPERATE, DESIGN_FIELDS, Fields, take
from ..design.base import Timetable
from ..games.dilemmas import CooperationGame, MatrixGame
from ..games.play import Round
from .cohorts import ArrayCohort, Cohort
from .engine import Engine
from .layout import stable_order
from .sampling import Draws, draw, not_probabilities
from .tally import GroupSums, Stretch, cells_of

# Of the situation, these cannot change while the game and the links do not.
UNCHANGING = {"mean_payoff", "lowest_payoff", "highest_payoff", "coplayers", "match"}
# One integer counts how often a row met each pair of moves, in a quarter of its bits for each.
_BITS = 16
_COUNTS = 1 << _BITS * np.arange(4).reshape(2, 2)
MAX_STRETCH = 2 ** (_BITS - 1) - 1


def is_plain_matrix(engine: Engine) -> bool:
    """Whether a round is a 2 × 2 game, with nothing added by a subclass."""
    game, kind = engine.game, type(engine.game)
    inherited = "payoff", "deal", "opening", "agreement", "outcome_fields", "situation_fields"
    return (
        isinstance(game, MatrixGame)
        and game.decisions == (COOPERATE,)
        and all(
            getattr(kind, method, None) is getattr(MatrixGame, method, None) for method in inherited
        )
        and kind.statistics is CooperationGame.statistics
        and not isinstance(engine.design.structure, Timetable)
        and engine.amend is None
    )


def payoff_table(engine: Engine) -> Floats:
    """By my move and the other's."""
    own, other = np.indices((2, 2), dtype=float)
    return engine.game.payoff(COOPERATE, own, other, Fields({}))


def play_stretch(engine: Engine, played: Round, rounds: int) -> Stretch | None:
    """Play up to that many more rounds like this one, or return None if they need more care."""
    if len(engine.dynamics) == 1:
        return engine.dynamics[0]._play_on(engine, rounds)
    if engine.dynamics or not is_plain_matrix(engine):
        return None
    (play,), (layout,) = played.plays.values(), engine.layouts().values()
    ties, rounds = layout.ties, min(rounds, MAX_STRETCH)
    cell, shape = cells_of(engine, engine.roster.group)
    unchanging = UNCHANGING | play.game.setting_fields().keys()
    if mixed := engine.design.structure.mixed:
        if not (engine.game.anonymous and (ties.rows_per_player == 1).all()):
            return None
        unchanging, row_of = {*unchanging, *DESIGN_FIELDS}, np.argsort(ties.player)
    alone = ties.rows_per_player.max() == 1
    if ties.row is not None or not all(
        _suits(each, unchanging, alone) for each, _ in layout.cohorts
    ):
        return None
    from .settling import settle

    moves, others = np.zeros((2, len(ties.player)), np.uint8)
    met, payoffs = np.zeros(len(moves), np.int64), np.zeros(len(moves))
    outcome = Fields({"own": moves, "others": others, "payoff": payoffs})
    choosers, learners, noise = [], [], engine.game.noise
    cohorts: Any = layout.cohorts
    try:
        for cohort, rows in cohorts:
            seen, got = take(play.situation, rows.span), take(outcome, rows.span)
            choose, learn = cohort.repeated_loops(rows, seen, got, noise)
            choosers.append(choose)
            learners.append(learn)
    except UNTRACEABLE:
        return None
    paid, weight, cells = payoff_table(engine), play.row_weight, cell[ties.player]
    # Payoffs are written out only if some rule has read the field.
    wanted = payoffs if "payoff" in vars(outcome) else payoffs[:0]
    other_row = ties.other_row.astype(np.uint32)
    links = moves, others, wanted, other_row, weight, met
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    runs = np.append(starts, len(cells)).astype(np.uint64), cells[starts]
    sums = np.zeros((rounds, 2, shape[0] * shape[1]))
    for step in range(rounds):
        draws = draw(engine.move_stream, len(moves))
        if mixed:
            _meet_anew(engine, row_of, other_row, draws)
        for choose, (cohort, rows) in zip(choosers, cohorts, strict=True):
            if choose(draws[rows.span]):
                raise not_probabilities(cohort.rule)
        settle(links, paid, _COUNTS, *runs, sums[step])
        for learn in learners:
            learn()
    engine.pass_rounds(rounds)
    for cohort, rows in cohorts:
        cohort.pool(rows)

    times = [(met >> _BITS * outcome) & MAX_STRETCH for outcome in range(4)]
    earned = weight * sum(count * payoff for count, payoff in zip(times, paid.ravel(), strict=True))
    yes, payoffs = sums.reshape(rounds, 2, *shape).swapaxes(0, 1)
    players = GroupSums(cell, shape)
    return Stretch(
        np.ones(rounds, dtype=np.intp),
        {
            "cooperation": (yes, players.sums(ties.rows_per_player.astype(float))),
            "payoff": (payoffs, players.sums(ties.has_rows.astype(float))),
        },
        np.bincount(ties.player, earned, ties.players) * 1.0,
        np.bincount(ties.player, times[2] + times[3], ties.players),
        ties.rows_per_player.astype(float) * rounds,
    )


def _meet_anew(engine: Engine, row_of: Indices, other_row: Any, draws: Draws) -> None:
    """Pair strangers again. Each keeps their row, and gets the draw of a new layout's row."""
    engine.wiring.shuffle()
    players = engine.wiring.edges.T.ravel()
    rows = row_of.take(players)
    other_row[rows] = np.roll(rows, len(rows) // 2)
    if len(engine.roster.cohorts[COOPERATE]) > 1:
        rows = rows[stable_order(engine.roster.cohort[COOPERATE][players])]
    draws[rows] = draws.copy()


def _suits(cohort: Cohort, unchanging: set[str], alone: bool) -> bool:
    """`alone` says that each player has one row, so that personal fields need no pooling."""
    return (
        isinstance(cohort, ArrayCohort)
        and cohort.member is None
        and not cohort.rule.contexts
        and (alone or not cohort.rule.personal)
        and cohort.reads.choose | cohort.reads.learn_situation <= unchanging
        and cohort.reads.learn_outcome <= {"own", "others", "payoff"}
    )
