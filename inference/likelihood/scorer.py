"""One rule run along a log. Given traced values, the same steps write a fit's compiled loop."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Fields
from ...agents.ops import Value, at_most, entries, largest, pick, total, where
from ...agents.rule import Rule, State
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from .arrays import Cells, values_at
from .histories import Histories
from .preparing import PERSON
from .surprise import prediction_errors


def scored_moves(replay: Replay) -> Floats:
    """The move that each row is scored on: the intended one, else the action. NaN if missed."""
    return np.where(np.isnan(replay.intended), replay.action, replay.intended)


class Scorer:
    """`varied` names the parameters that will come as `Cells`; the rule holds the others.

    Probabilities here are before the lapse. With draws, they are draws × rows.
    """

    def __init__(self, replay: Replay, rule: Rule, varied: Collection[str] = ()) -> None:
        replay.require(rule)
        self._replay = replay
        self.rule, self.varied, self.size = rule, tuple(varied), len(replay.log)
        self.reads = reads = rule.reads()
        self._situation, seen = self._known(replay.situation, reads.situation)
        self._outcome, got = self._known(replay.outcome, reads.learn_outcome)
        every = np.ones(self.size, dtype=bool)
        self.chooses = np.all([every, *(seen[name] for name in reads.choose | reads.start)], axis=0)
        learning = [seen[name] for name in (*reads.learn_situation, *rule.contexts)]
        # Whoever misses a move still sees what the others did.
        made = got.pop("own") if "own" in got and len(got) > 1 else every
        self.learns = np.all([every, *learning, *got.values()], axis=0)
        self._missed = ~made & self.learns
        if self._missed.any():
            own = pd.Series(replay.action).groupby([replay.log[name] for name in PERSON]).ffill()
            self._outcome["own"] = np.where(own.isna(), self._outcome["own"], own)
        self.histories = Histories(replay, rule)
        self._move = np.nan_to_num(scored_moves(replay))
        self.flip = np.where(np.isnan(replay.intended), np.nan_to_num(replay.noise), 0.0)

    def state(self, cells: Mapping[str, Cells], rows: Indices) -> State:
        """The state in which each of these rows was chosen."""
        if self.fixed_state is None:
            return self._run(cells, rows)
        return type(self.fixed_state)(*(field.take(rows, axis=-1) for field in self.fixed_state))

    def chances(self, state: State, cells: Mapping[str, Cells], rows: Indices) -> Value:
        """The probability of yes, or of each amount."""
        return self.chosen(state, rows, values_at(cells, rows))

    def chosen(self, state: State, rows: Indices, values: Mapping[str, Value]) -> Value:
        rule = self.rule.with_values(**values)
        chances = rule.choose(state, self._fields(self._situation, rows))
        if rule.decision.limit and not rule.decision.yes_or_no:
            return rule.limited(chances, self._fields(self._situation, rows))
        return _chance_of_yes(chances) if rule.decision.yes_or_no else chances

    def options(self, rows: Indices) -> Value:
        """How many options each row had, for the lapse to choose among."""
        limit = self.rule.decision.limit
        return self._situation[limit][rows] / self.step(rows) + 1 if limit else self.rule.options

    def step(self, rows: Indices) -> Value:
        """How far apart each row's options are."""
        limit, ends_only = self.rule.decision.limit, self.rule.decision.ends_only
        if not (limit and ends_only):
            return 1.0
        return np.where(self._situation[ends_only][rows], self._situation[limit][rows], 1.0)

    def observed(self, chances: Value, rows: Indices) -> Value:
        """The probability of each row's scored move."""
        move, flip = self._move[rows], self.flip[rows]
        if not self.rule.decision.yes_or_no:
            return _flat(pick(chances, move))
        sign = (2 * move - 1) * (1 - 2 * flip)
        return _flat(np.where(move, flip, 1 - flip) + sign * chances)

    def expected(self, chances: Value, rows: Indices) -> Value:
        """The probability that the scored move is yes, or its expected amount."""
        if not self.rule.decision.yes_or_no:
            return _flat(total(chances * entries(self.rule.options)) + np.zeros(len(rows)))
        return _flat(self.flip[rows] + (1 - 2 * self.flip[rows]) * chances)

    def likelihood(self, cells: Mapping[str, Cells], rows: Indices) -> Value:
        return self.observed(self.chances(self.state(cells, rows), cells, rows), rows)

    def likeliest(self, chances: Value, rows: Indices) -> Value:
        """The probability of the likeliest move."""
        if not self.rule.decision.yes_or_no:
            return _flat(largest(chances) + np.zeros(len(rows)))
        return 0.5 + abs(self.expected(chances, rows) - 0.5)

    def traces(self, state: State, cells: Mapping[str, Cells], rows: Indices) -> dict[str, Floats]:
        """The state's scalar fields, and the rule's `utility` if it has one."""
        fields = state._asdict()
        rule = self.rule.with_values(**values_at(cells, rows))
        if rule.decision.yes_or_no and (utility := getattr(rule, "utility", None)):
            gain = utility(state, self._fields(self._situation, rows))
            fields["utility"] = gain + np.where(self.chooses[rows], 0.0, np.nan)
        if hasattr(rule, "prediction_error"):
            fields["prediction_error"] = prediction_errors(rule, state, self._replay, rows)
        return {name: _flat(value) for name, value in fields.items() if not _is_vector(value)}

    def signature(self) -> list[Any] | None:
        """Columns on which rows agree if, given equal parameters, their likelihoods are equal."""
        if self.fixed_state is None or any(map(_is_vector, self.fixed_state)):
            return None
        seen = [self._situation[name] for name in sorted(self.reads.choose)]
        return [*self.fixed_state, *seen, self._move, self.flip]

    def check(self, cells: Mapping[str, Cells]) -> None:
        rows = np.flatnonzero(self.chooses)
        chances = np.asarray(self.chances(self.state(cells, rows), cells, rows))
        valid = bool(((chances >= -1e-9) & (chances <= 1 + 1e-9)).all())
        if not self.rule.decision.yes_or_no:
            valid = valid and _is_vector(chances) and np.allclose(total(chances), 1)
        if not valid:
            raise InputError(
                f"On this log, `choose` of {self.rule.label} returns numbers that are not "
                "probabilities. Keep them from 0 to 1, and over amounts, summing to 1."
            )

    @cached_property
    def reached(self) -> list[str]:
        """The fields of the state that a varied parameter reaches."""
        # A value with an axis of draws passes that axis on to whatever is computed from it.
        marked = {name: np.full((2, 1, 1), getattr(self.rule, name), float) for name in self.varied}
        row = np.zeros(1, dtype=np.intp)
        with np.errstate(all="ignore"):
            first = self.start(row, marked)
            state = type(first)(*(field + np.zeros(1) for field in first))
            for _ in first:
                after = self.learned(self.arriving(state, row, marked, {}), row, marked, np.ones(1))
                state = type(first)(*map(np.add, state, map(np.zeros_like, after)))
        reached = [name for name, field in state._asdict().items() if np.ndim(field) == 3]
        # A rule's own `restart` may read any field as the last match left it.
        return list(state._fields) if reached and self.histories.restarts_itself else reached

    @cached_property
    def held_state(self) -> State:
        """Every row's state under the rule's own values. Fields not `reached` never differ."""
        first = self.start(np.zeros(1, dtype=np.intp), {})
        return self._run({}, np.arange(self.size)) if len(first) else first

    @property
    def fixed_state(self) -> State | None:
        """Every row's state, if no varied parameter reaches it."""
        return None if self.reached else self.held_state

    def start(self, rows: Indices, values: Mapping[str, Value]) -> State:
        return self.rule.with_values(**values).start(self._fields(self._situation, rows))

    def arriving(
        self, state: State, rows: Indices, values: Mapping[str, Value], fresh: Mapping[str, Any]
    ) -> State:
        """The state that these rows meet, given the one left for them and what starts afresh."""
        if self.histories.restarts_itself:
            rule = self.rule.with_values(**values)
            restarted = rule.restart(state, self._fields(self._situation, rows))
            state = _either(self.histories.restarts[rows], restarted, state)
        if not fresh:
            return state
        first = self.start(rows, values)
        old, new = state._asdict(), first._asdict()
        return state._replace(**{name: where(fresh[name], new[name], old[name]) for name in fresh})

    def learned(
        self, state: State, rows: Indices, values: Mapping[str, Value], learns: Any = None
    ) -> State:
        """The state after these rows. If given, `learns` marks the only ones that change it."""
        situation, outcome = self._fields(self._situation, rows), self._fields(self._outcome, rows)
        rule = self.rule.with_values(**values)
        if rule.decision.yes_or_no and self._missed.any():
            # A missed move counts as the rule's likeliest, and a missed amount as the last one.
            likeliest = at_most(0.5, _chance_of_yes(rule.choose(state, situation)))
            own = where(self._missed[rows], likeliest, outcome.own)
            outcome = Fields({name: outcome[name] for name in outcome} | {"own": own})
        learned = rule.learn(state, situation, outcome)
        return learned if learns is None else _either(learns, learned, state)

    def _run(self, cells: Mapping[str, Cells], rows: Indices) -> State:
        lanes, row, own, of_row = self.histories.visits
        lanes = lanes.only(of_row[rows])
        opening, blank = row[lanes.grid[0]], np.zeros(lanes.grid.shape[1])
        first = self.start(opening, values_at(cells, opening))
        first = type(first)(*(field + blank for field in first))
        personal = self.histories.personal
        learns, fresh = self.learns[row] & own, self.histories.later_starts(first._fields)
        skips = not learns.all()
        weights = None if lanes.leader is None else self.histories.weights(self.learns)[row] * own

        def arrive(state: State, at: Indices, values: Mapping[str, Value]) -> State:
            return self.arriving(state, row[at], values, {name: fresh[name][at] for name in fresh})

        def advance(state: State, at: Indices) -> State:
            values = values_at(cells, row[at])
            state = arrive(state, at, values)
            state = self.learned(state, row[at], values, learns[at] if skips else None)
            if weights is None:
                return state
            return state._replace(**{name: getattr(state, name) * weights[at] for name in personal})

        state = lanes.run(advance, first, of_row[rows], personal)
        return arrive(state, of_row[rows], values_at(cells, rows))

    def _fields(self, columns: Mapping[str, Floats], rows: Indices) -> Fields:
        return Fields({name: partial(columns[name].take, rows, -1) for name in columns})

    def _known(self, fields: Fields, names: Iterable[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Each field with its gaps filled from another row, and where it was known."""
        filled, known = {}, {}
        for name in names:
            values = np.asarray(fields[name], dtype=float) + np.zeros(self.size)
            known[name] = ~np.isnan(values).reshape(-1, self.size).any(axis=0)
            filled[name] = np.where(known[name], values, values[..., [known[name].argmax()]])
        return filled, known


def _either(condition: Value, yes: State, no: State) -> State:
    return type(no)(*(where(condition, *pair) for pair in zip(yes, no, strict=True)))


def _chance_of_yes(chances: Value) -> Value:
    if not _is_vector(chances):
        return chances
    return chances[:, 1:] if chances.ndim == 3 else chances[1]


def _is_vector(value: Value) -> bool:
    dimensions = getattr(value, "ndim", 0)
    return dimensions == 2 or (dimensions == 3 and value.shape[1] > 1)


def _flat(value: Value) -> Value:
    return value[:, 0] if value.ndim == 3 else value
