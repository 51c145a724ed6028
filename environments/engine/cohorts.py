"""The players who share a rule for a decision, and are played by one call a round."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from ...agents.assignment import Assignment, Indices, Varying
from ...agents.compile.tracer import UNTRACEABLE
from ...agents.decisions import Decision, Fields, take
from ...agents.ops import Value, one_hot
from ...agents.python_player import PythonPlayer
from ...agents.rule import Chooser, Rule, State, nearest_allowed, spread_state
from ...runtime.errors import InputError
from . import sampling
from .loops import RuleLoops
from .memory import Memory
from .personal import PersonalFields

MAX_CONTEXTS = 2**14


@dataclass(eq=False)
class Rows:
    """A cohort's rows in a round. A key is player × replicate size + the partner's number."""

    span: slice
    player: Indices
    keys: Indices


type Amend = Callable[[Rows, Value], Value]


class Cohort:
    def __init__(self, rule: Chooser, players: int, size: int) -> None:
        self.rule = rule
        self.players, self.size = players, size
        # Per parameter: a float that all share, an array over all players, or `Varying`.
        self.values: dict[str, Any] = {}
        # Each player's position in the assignment, for `Varying`.
        self.member: Indices | None = None
        self._bound: tuple[Rows, Any] | None = None
        # Its compiled loops. `False` if compiling has been tried, and the rule did not allow it.
        self.loops: RuleLoops | Literal[False] | None = None

    def admit(self, players: Indices, assignment: Assignment) -> None:
        for name in assignment.rule.parameters():
            value = assignment.values.get(name, getattr(assignment.rule, name))
            if isinstance(value, Varying):
                self.member = np.zeros(self.players, dtype=np.intp)
                self.member[players] = np.arange(len(players))
                self.values[name] = value
            else:
                self.set_value(name, players, value)

    def set_value(self, name: str, players: Indices, value: Value) -> None:
        held = self.values.setdefault(name, np.nan if np.ndim(value) else float(value))
        if isinstance(held, Varying):
            raise InputError(f"{name} varies by row in this player's fit. Assign a whole rule.")
        if not np.ndim(held) and not np.ndim(value) and held == value:
            return
        if not np.ndim(held):
            held = self.values[name] = np.full(self.players, held)
        held[players] = value
        self._bound = None

    def copy_values(self, sources: Indices, targets: Indices) -> None:
        for values in (*self.values.values(), self.member):
            if isinstance(values, np.ndarray):
                values[targets] = values[sources]
        self._bound = None

    def grow(self) -> None:
        """Make room in a lone replicate for one more player."""
        self.players, self.size, self._bound = self.players + 1, self.size + 1, None
        self.member = None if self.member is None else np.append(self.member, 0)
        for name, values in self.values.items():
            self.values[name] = np.append(values, np.nan) if np.ndim(values) else values

    def bind(self, players: Indices, situation: Fields) -> Any:
        """The rule with these players' values."""

        def selected(value: Any) -> Value:
            if isinstance(value, Varying):
                assert self.member is not None
                return value.value(self.member[players], situation) + np.zeros(len(players))
            return value[players] if np.ndim(value) else value

        return self.rule.with_values(
            **{name: selected(value) for name, value in self.values.items()}
        )

    def values_of(self, player: int) -> dict[str, float]:
        """One player's parameters, but for those that vary by row."""
        return {
            name: float(value[player] if np.ndim(value) else value)
            for name, value in self.values.items()
            if not isinstance(value, Varying)
        }

    def compile(self, insist: bool) -> None:
        """Play by compiled loops from now on, if the rule allows it."""
        self.loops = False

    def move(
        self, rows: Rows, situation: Fields, moves: sampling.Moves, amend: Amend | None
    ) -> Value:
        """Fill in the moves, and return their probabilities."""
        chances, limit = self.choose(rows, situation), self.rule.decision.limit
        if amend is not None:
            chances = amend(rows, chances)
        if limit and np.ndim(chances) == 2:
            chances = nearest_allowed(chances, self.rule.decision, situation)
        sampling.sample(self.rule, chances, moves)
        return chances

    def choose(self, rows: Rows, situation: Fields) -> Value:
        raise NotImplementedError

    def learn(self, rows: Rows, situation: Fields, outcome: Fields) -> None:
        raise NotImplementedError

    def new_match(self) -> None:
        raise NotImplementedError

    def forget(self, dropped: Callable[[Indices], Any]) -> None:
        """Drop the states whose keys `dropped` marks."""
        raise NotImplementedError

    def states(self, player: int) -> dict[tuple[int, tuple[float, ...]], Any]:
        """A player's states, by the partner's number and the context."""
        raise NotImplementedError


class ArrayCohort(Cohort):
    rule: Rule

    def __init__(self, rule: Rule, players: int, size: int) -> None:
        super().__init__(rule, players, size)
        self.reads = rule.reads()
        self._imitates = not self.reads.all.isdisjoint({"best_action", "best_payoff"})
        self.memory = Memory()
        self._personal = PersonalFields(rule, players) if rule.personal else None
        self._checks_game = type(rule).check_game is not Rule.check_game
        self._insists = False
        self._contexts: dict[tuple[float, ...], int] = {}
        self._stride = MAX_CONTEXTS if rule.contexts else 1
        # The keys whose state comes from an earlier match, and has not been restarted.
        self._stale = np.empty(0, dtype=np.intp)

    @cached_property
    def stateless(self) -> bool:
        return type(self.rule).start is Rule.start

    def compile(self, insist: bool) -> None:
        self.loops, self._insists = RuleLoops(self.reads), insist
        # The loops write in place, so the state must share no array.
        self.memory.put_away()

    def move(
        self, rows: Rows, situation: Fields, moves: sampling.Moves, amend: Amend | None
    ) -> Value:
        if not self.loops or amend is not None:
            return super().move(rows, situation, moves, amend)
        rule, state = self._meet(rows, situation)
        chances = np.empty_like(moves.own)
        results = {"own": moves.own, "intended": moves.intended, "chances": chances}
        choose = self._traced(self.loops.chooser, rule, state, situation, moves.noise, **results)
        if choose is None:
            return super().move(rows, situation, moves, amend)
        if choose(moves.draws):
            raise sampling.not_probabilities(rule)
        return chances

    def choose(self, rows: Rows, situation: Fields) -> Value:
        rule, state = self._meet(rows, situation)
        return rule.probabilities(state, situation)

    def repeated_loops(
        self, rows: Rows, situation: Fields, outcome: Fields, noise: float
    ) -> tuple[Any, Any]:
        """Loops that choose into `outcome.own`, and learn, for as long as the situation lasts."""
        rule, state = self._meet(rows, situation)
        state = self.memory.state = spread_state(state, len(rows.player))
        loops = self.loops or RuleLoops(self.reads)
        choose = loops.chooser(rule, state, situation, noise, own=outcome.own)
        return choose, loops.learner(rule, state, situation, outcome) if state else lambda: None

    def _traced(self, make: Callable[..., Any], *arguments: Any, **moves: Any) -> Any:
        """The loop, or None if the rule must stay with NumPy, which gives the same moves."""
        try:
            return make(*arguments, **moves)
        except UNTRACEABLE as error:
            if self._insists:
                raise InputError(
                    f"{self.rule.name} cannot be compiled ({error}). Keep to arithmetic and `ops`, "
                    "or leave `compiled` out."
                ) from error
            self.loops = False

    def _meet(self, rows: Rows, situation: Fields) -> tuple[Rule, State]:
        """The rule with these rows' values, and their state."""
        if self._bound is None or self._bound[0] is not rows or self.member is not None:
            self._bound = rows, self.bind(rows.player, situation)
        rule = self._bound[1]
        if self._checks_game:
            # The game can change during a run, and from link to link.
            rule.check_game(situation)
        if self.stateless:
            return rule, rule.start(situation)
        self._keys = self._with_contexts(rows.keys, situation)
        self._point(rows.player, self._keys, situation)
        return rule, self.memory.state

    def learn(self, rows: Rows, situation: Fields, outcome: Fields) -> None:
        if self.stateless:
            return
        # An agent's own `choose` may have read or changed states and parameters since.
        if self.memory.keys is not self._keys:
            self._point(rows.player, self._keys, situation)
        rule = self._bound[1] if self._bound else self.bind(rows.player, situation)
        before = self.memory.state
        if self._imitates and np.isnan(outcome.best_payoff).any():
            raise InputError(
                f"{rule.name} copies co-players who make the same decision, but some of its "
                f"co-players hold no rule for '{rule.decision}', or do not make it in return. Give "
                "all players both roles, and a well-mixed structure roles_apart=false."
            )
        loops = before and self.loops
        if loops and (learn := self._traced(loops.learner, rule, before, situation, outcome)):
            learn()
        else:
            after = rule.learn(before, situation, outcome)
            self.memory.state = spread_state(after, len(rows.player), copy=False)
        self.pool(rows)

    def pool(self, rows: Rows) -> None:
        """Take in the personal fields as these rows have left them."""
        if self._personal:
            self._personal.collect(self.memory.state, rows.player)

    def _point(self, players: Indices, keys: Indices, situation: Fields) -> None:
        def start(new: Any) -> State:
            game = take(situation, new)
            return spread_state(self.bind(players[new], game).start(game), len(players[new]))

        self.memory.point(keys, players, start)
        if len(self._stale) and (stale := np.flatnonzero(np.isin(keys, self._stale))).size:
            state, game = self.memory.state, take(situation, stale)
            old = type(state)(*(field[..., stale] for field in state))
            restarted = self.bind(players[stale], game).restart(old, game)
            for field, values in zip(state, spread_state(restarted, len(stale)), strict=True):
                field[..., stale] = values
            self._stale = np.setdiff1d(self._stale, keys)
        if self._personal:
            self.memory.state = self._personal.handed_out(self.memory.state, players, start)

    def _with_contexts(self, keys: Indices, situation: Fields) -> Indices:
        if not self.rule.contexts:
            return keys
        fields = np.column_stack([situation[name] + 0 * keys for name in self.rule.contexts])
        contexts, inverse = np.unique(fields.round(9), axis=0, return_inverse=True)
        codes = [
            self._contexts.setdefault(tuple(context), len(self._contexts)) for context in contexts
        ]
        if len(self._contexts) > MAX_CONTEXTS:
            raise InputError(
                f"{self.rule.label} keeps a state for each {self.rule.contexts[0]}, and over "
                f"{MAX_CONTEXTS:,} have come up. Use a script or a discrete distribution."
            )
        return keys * MAX_CONTEXTS + np.array(codes)[inverse]

    def grow(self) -> None:
        def widened(keys: Indices) -> Indices:
            return keys + keys // (self.size * self._stride) * self._stride

        self.memory.rekey(widened)
        self._stale = widened(self._stale)
        if self._personal:
            self._personal.grow()
        super().grow()

    def new_match(self) -> None:
        if self._personal:
            self._personal.new_match()
        if not self.rule.recalls_partners:
            self.memory = Memory()
        elif type(self.rule).restart is not Rule.restart or not self.rule.across_matches:
            self._stale = self.memory.known()

    def forget(self, dropped: Callable[[Indices], Any]) -> None:
        self.memory.forget(lambda keys: dropped(keys // self._stride))
        self._stale = self._stale[~dropped(self._stale // self._stride)]
        if self._personal:
            everyone = np.arange(self.players)
            self._personal.forget(dropped(everyone * self.size + everyone % self.size))

    def states(self, player: int) -> dict[tuple[int, tuple[float, ...]], Any]:
        """Each is a dict of one-element views, valid until the next round."""
        per_player = self.size * self._stride
        contexts = list(self._contexts) or [()]
        found = self.memory.views(player * per_player, (player + 1) * per_player)
        own = self._personal.views(player) if self._personal else {}
        return {
            (key % per_player // self._stride, contexts[key % self._stride]): state | own
            for key, state in found.items()
        }

    def ensure(self, player: int, keys: Indices, game: Fields) -> None:
        """Start the states of these keys, so that they can be read before their first round."""
        if self.stateless or self.rule.contexts or self.member is not None:
            return
        if not set(keys % self.size) <= {partner for partner, _ in self.states(player)}:
            self._point(np.full(len(keys), player), keys, game)


class PythonCohort(Cohort):
    """One object per key, called one at a time."""

    rule: PythonPlayer

    def __init__(self, rule: PythonPlayer, players: int, size: int, rng: np.random.Generator):
        super().__init__(rule, players, size)
        self.rng = rng
        self.objects: dict[int, PythonPlayer] = {}

    def choose(self, rows: Rows, situation: Fields) -> Value:
        chances = np.empty(len(rows.keys))
        for row, key in enumerate(rows.keys.tolist()):
            seen = one_row(situation, row)
            if key not in self.objects:
                self.objects[key] = copy.deepcopy(self.rule)
                vars(self.objects[key]).update(self.values_of(key // self.size))
                self.objects[key].start(seen, self.rng)
            chances[row] = checked_choice(
                self.objects[key].choose(seen), self.rule.decision, self.rule.name
            )
        return chances if self.rule.decision.yes_or_no else one_hot(chances, self.rule.options)

    def learn(self, rows: Rows, situation: Fields, outcome: Fields) -> None:
        for row, key in enumerate(rows.keys.tolist()):
            self.objects[key].learn(one_row(situation, row), one_row(outcome, row))

    def set_value(self, name: str, players: Indices, value: Value) -> None:
        super().set_value(name, players, value)
        changed = set(players.tolist())
        for key, player in self.objects.items():
            if key // self.size in changed:
                setattr(player, name, self.values_of(key // self.size)[name])

    def grow(self) -> None:
        self.objects = {key + key // self.size: player for key, player in self.objects.items()}
        super().grow()

    def new_match(self) -> None:
        self.objects.clear()

    def forget(self, dropped: Callable[[Indices], Any]) -> None:
        keys = np.fromiter(self.objects, dtype=np.intp)
        for key in keys[dropped(keys)].tolist():
            del self.objects[key]

    def states(self, player: int) -> dict[tuple[int, tuple[float, ...]], Any]:
        return {
            (key % self.size, ()): vars(instance)
            for key, instance in self.objects.items()
            if key // self.size == player
        }


def one_row(fields: Fields, row: int) -> Fields:
    def value(name: str) -> Any:
        values = fields[name]
        picked = values[..., row] if np.ndim(values) else values
        return picked.item() if isinstance(picked, np.ndarray) and not picked.ndim else picked

    return Fields({name: partial(value, name) for name in fields})


def checked_choice(choice: Any, decision: Decision, chooser: str) -> float:
    number = isinstance(choice, int | float | np.number | np.bool_)
    if not (
        number and 0 <= choice <= decision.options - 1 and (decision.yes_or_no or choice % 1 == 0)
    ):
        wanted = (
            "a probability" if decision.yes_or_no else f"a whole number below {decision.options}"
        )
        raise InputError(f"{chooser} chose {choice!r}. Its `choose` must return {wanted}.")
    return float(choice)
