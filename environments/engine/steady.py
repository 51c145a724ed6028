"""Many rounds in one go, where only the rules' states change from one round to the next.

The loops are written from a trace of each rule, and give the general path's very moves.
"""

from typing import Any

import numpy as np

from ...agents.assignment import Floats
from ...agents.decisions import COOPERATE, Fields
from ...agents.rule import Rule
from ...agents.script import Script, variable
from ...runtime.machine_code import compiled_module
from ..design.structures import Timetable
from ..games.dilemmas import CooperationGame, MatrixGame
from ..games.play import Play, Round
from .cohorts import ArrayCohort, Rows
from .engine import Engine
from .sampling import ROUNDING, UNIT, draw, not_probabilities
from .tally import GroupSums, Stretch

# Of the situation, these cannot change while the game and the links do not.
STEADY = {"mean_payoff", "lowest_payoff", "highest_payoff", "coplayers", "match"}
OUTCOMES = ("own", "others", "payoff")

_LOOPS = """
import math
from math import exp, inf, nan

import numba
import numpy as np

{tables}

@numba.njit(cache=True, error_model="numpy")
def choose(moves, draws, noise, {arguments}):
    invalid = 0
    for row in range(len(moves)):
        {choosing}
        chance = {chance}
        invalid += 0 if (chance >= -{rounding}) & (chance <= 1 + {rounding}) else 1
        uniform, edge = draws[row] * {unit}, chance * noise
        moves[row] = (uniform < chance) != ((uniform < edge) | (uniform >= edge + (1 - noise)))
    return invalid

@numba.njit(cache=True, error_model="numpy")
def learn(moves, all_moves, other_row, paid, weight, met, starts, cells, sums, {arguments}):
    for run in range(len(cells)):
        yes, earned = 0, 0.0
        for row in range(starts[run], starts[run + 1]):
            own, other = moves[row], all_moves[other_row[row]]
            field_own, field_others, field_payoff = float(own), float(other), paid[own, other]
            yes += own
            earned += field_payoff * weight[row]
            met[row] += COUNTS[own, other]
            {learning}
        sums[0, cells[run]] += yes
        sums[1, cells[run]] += earned
"""
# One integer counts how often a row met each pair of moves, in a quarter of its bits for each.
_BITS = 16
MAX_STRETCH = 2 ** (_BITS - 1) - 1


def is_plain_matrix(engine: Engine) -> bool:
    """Whether a round is a 2 × 2 game on fixed links, with nothing added by a subclass."""
    game, kind = engine.game, type(engine.game)
    inherited = (
        "payoff",
        "deal",
        "opening",
        "agreement",
        "outcome_fields",
        "situation_fields",
    )
    return (
        isinstance(game, MatrixGame)
        and game.decisions == (COOPERATE,)
        and all(
            getattr(kind, method, None) is getattr(MatrixGame, method, None) for method in inherited
        )
        and kind.statistics is CooperationGame.statistics
        and engine.design.fixed_links
        and not isinstance(engine.design.structure, Timetable)
        and engine.amend is None
    )


def payoff_table(engine: Engine) -> Floats:
    """By my move and the other's."""
    own, other = np.indices((2, 2), dtype=float)
    return engine.game.payoff(COOPERATE, own, other, Fields({}))


def cells_of(engine: Engine) -> tuple[Any, tuple[int, int]]:
    """Each player's place in a table of replicates × groups, and its shape."""
    shape = engine.replicates, len(engine.roster.group_names)
    return np.repeat(np.arange(shape[0]) * shape[1], engine.size) + engine.roster.group, shape


def play_steadily(engine: Engine, played: Round, rounds: int) -> Stretch | None:
    """Play up to that many more rounds like this one, or return None if they need more care."""
    if len(engine.dynamics) == 1:
        return engine.dynamics[0]._play_on(engine, rounds)
    if engine.dynamics or not is_plain_matrix(engine):
        return None
    (play,), (layout,) = played.plays.values(), engine.layouts().values()
    ties, (cell, shape), rounds = play.ties, cells_of(engine), min(rounds, MAX_STRETCH)
    if ties.row is not None:
        return None
    try:
        parts = [_Part(cohort, rows, play, cell) for cohort, rows in layout.cohorts]
    except (TypeError, AttributeError):
        return None
    moves, met = np.empty(len(ties.player), np.uint8), np.zeros(len(ties.player), np.int64)
    sums, paid = np.zeros((rounds, 2, shape[0] * shape[1])), payoff_table(engine)
    other_row, weight, noise = ties.other_row.astype(np.uint32), play.row_weight, engine.game.noise
    for step in range(rounds):
        draws = draw(engine.move_stream, len(moves))
        for part in parts:
            if part.loops.choose(moves[part.span], draws[part.span], float(noise), *part.arguments):
                raise not_probabilities(part.rule)
        for part in parts:
            rows = other_row[part.span], paid, weight[part.span], met[part.span]
            part.loops.learn(
                moves[part.span], moves, *rows, *part.runs, sums[step], *part.arguments
            )
    engine.pass_rounds(rounds)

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


class _Part:
    """A cohort's loops, and what they are given. A rule that they cannot play raises TypeError."""

    def __init__(self, cohort: Any, rows: Rows, play: Play, cell: Any) -> None:
        self.rule = cohort.rule
        rule: Any = cohort.rule
        steady = STEADY | play.game.setting_fields().keys()
        if not (
            isinstance(cohort, ArrayCohort)
            and cohort.member is None
            and not (rule.contexts or rule.personal)
            and cohort.reads.choose | cohort.reads.learn_situation <= steady
            and cohort.reads.learn_outcome <= set(OUTCOMES)
        ):
            raise TypeError
        self.span, cells = rows.span, cell[rows.player]
        starts = np.flatnonzero(np.diff(cells, prepend=-1))
        self.runs = np.append(starts, len(cells)).astype(np.uint64), cells[starts]
        bound, situation = cohort.bind(rows.player, play.situation), play.situation
        given = {f"rule_{name}": getattr(bound, name) for name in rule.parameters()}
        for name in sorted(cohort.reads.choose | cohort.reads.learn_situation):
            value = situation[name]
            given[f"field_{name}"] = value[rows.span] if np.ndim(value) else float(value)
        state = rule.start(situation) if cohort.stateless else cohort.own_state()
        for name, values in state._asdict().items():
            entries = (
                {f"_{n}": value for n, value in enumerate(values)}
                if values.ndim == 2
                else {"": values}
            )
            given |= {f"state_{name}{suffix}": entry for suffix, entry in entries.items()}
        self.arguments = tuple(given.values())
        self.loops = compiled_module(_source(bound, state, given))


def _source(rule: Rule, state: Any, given: dict[str, Any]) -> str:
    """The text depends on what the rule does and on which values vary, not on the values."""
    script = Script()
    varied = [
        parameter for parameter in rule.parameters() if parameter != "lapse" or np.any(rule.lapse)
    ]
    traced = rule.with_values(**{name: variable(f"rule_{name}") for name in varied})
    traced = traced if "lapse" in varied else traced.with_values(lapse=0.0)
    names = [
        *OUTCOMES,
        *(name.removeprefix("field_") for name in given if name.startswith("field_")),
    ]
    fields = Fields({name: variable(f"field_{name}") for name in names})
    before = type(state)(
        *(
            variable(f"state_{k}", len(value) * (value.ndim == 2))
            for k, value in state._asdict().items()
        )
    )
    (chance,) = script.entries(traced.probabilities(before, fields))
    after = zip(traced.learn(before, fields, fields), before, strict=True)
    entries = [entry for new, old in after for entry in script.entries(new, old.length)]
    loads = [f"{name} = all_{name}{'[row]' * np.ndim(value)}" for name, value in given.items()]
    held = [name for name in given if name.startswith("state_")]
    stores = [f"all_{name}[row] = {entry}" for name, entry in zip(held, entries, strict=True)]
    tables = script.tables | {"COUNTS": [[1, 1 << _BITS], [1 << 2 * _BITS, 1 << 3 * _BITS]]}
    return _LOOPS.format(
        tables="\n".join(f"{name} = np.array({table})" for name, table in tables.items()),
        arguments=", ".join(f"all_{name}" for name in given),
        choosing=("\n" + 8 * " ").join([*loads, *script.lines([chance])]),
        chance=chance,
        learning=("\n" + 12 * " ").join([*loads, *script.lines(entries), *stores]),
        rounding=ROUNDING,
        unit=UNIT,
    )
