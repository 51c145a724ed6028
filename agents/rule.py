"""The rule interface: one definition for simulation, likelihood and exact payoffs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import cloudpickle
import numpy as np

from ..runtime.errors import InputError, check_known
from .configurable import Configurable
from .decisions import (
    GAME_FIELDS,
    OUTCOME_FIELDS,
    SITUATION_FIELDS,
    VECTOR_FIELDS,
    Decision,
    Fields,
    find_decision,
)
from .ops import Value, at_most, entries, equal, total, where
from .parameters import FIT, Option, Parameter, Prior, Real

type State = Any


class NoState(NamedTuple):
    pass


@dataclass(frozen=True)
class Reads:
    """The fields that each of a rule's functions reads."""

    start: frozenset[str]
    choose: frozenset[str]
    learn_situation: frozenset[str]
    learn_outcome: frozenset[str]
    # No field, state or result is a vector.
    scalar: bool

    @property
    def situation(self) -> frozenset[str]:
        return self.start | self.choose | self.learn_situation

    @property
    def all(self) -> frozenset[str]:
        return self.situation | self.learn_outcome


class Chooser(Configurable):
    """Whatever makes one decision for a player: a `Rule`, or a `PythonPlayer`.

    A class sets `decision` to one decision, to a tuple of those it can serve, or to None for
    any. An instance that has been given one of them, by `serving`, holds just that one.
    """

    decision: Any = None

    def __init__(self, *, decision: str | Decision | None = None, **values: Any) -> None:
        if decision is not None:
            own = type(self).decision
            among = own if isinstance(own, tuple) else (own,) if own else ()
            # A rule for any decision may name one that only the game knows.
            self.decision = find_decision(decision, among) if among else decision
        super().__init__(**values)

    def serves(self, decision: Decision) -> bool:
        own = self.decision if isinstance(self.decision, tuple) else (self.decision,)
        return self.decision is None or decision.name in map(str, own)

    def serving(self, decision: Decision) -> Self:
        """This rule, for that decision."""
        if not self.serves(decision):
            own = self.decision if isinstance(self.decision, tuple) else (self.decision,)
            raise InputError(
                f"{self.name} decides '{' or '.join(map(str, own))}', not '{decision}'. "
                "`reciprocity rules` lists the rules for each decision."
            )
        return self.with_values(decision=decision)

    @property
    def options(self) -> int:
        """How many options the decision has."""
        return self.decision.options

    def to_table(self) -> dict[str, Any]:
        named = isinstance(self.decision, str | Decision) and self.decision != type(self).decision
        return super().to_table() | ({"decision": str(self.decision)} if named else {})


class Rule(Chooser):
    """A decision rule: declared parameters, and three pure functions about one player.

    The functions use arithmetic and `ops` alone, and branch only on options. The state is a
    `NamedTuple`. `choose` returns the probability of yes, or a vector with one per option.

    For brain imaging, it may define `utility(state, situation)`, the expected utility of yes less
    that of no, and `prediction_error(state, situation, outcome)`, what happened less what it
    expected. Both become columns of a fit's trials.
    """

    source = ""
    # What we chose ourselves, where the source is silent.
    reconstruction = ""
    # Situation fields whose every value has a state of its own.
    contexts: tuple[str, ...] = ()
    # Amounts that are not allowed drop out of its choice. Otherwise the nearest is taken.
    weighs_options = False
    # The scopes of the state's fields. A personal one is shared by all of a player's partners,
    # and a kept one survives into a new match. The rest are per partner and per match.
    personal: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()

    lapse = Real(
        0.0, low=0, high=1, prior=Prior(0.05, width=1.5), doc="chance of choosing at random"
    )
    across_matches = Option(False, bool, doc="keep the state when a new match begins")

    def __init__(self, *, decision: str | Decision | None = None, **values: Any) -> None:
        parameters = self.parameters()
        self.freed = tuple(
            key
            for key, value in values.items()
            if isinstance(value, str) and value == FIT and key in parameters
        )
        held = {key: value for key, value in values.items() if key not in self.freed}
        super().__init__(decision=decision, **held)

    def start(self, game: Fields) -> State:
        """The state before the first round."""
        return NoState()

    def choose(self, state: State, situation: Fields) -> Value:
        """The probability of yes, or of each option."""
        raise NotImplementedError(f"{type(self).__name__} must define choose(state, situation)")

    def learn(self, state: State, situation: Fields, outcome: Fields) -> State:
        """The state after a round."""
        return state

    def restart(self, state: State, game: Fields) -> State:
        """The state with which a new match begins."""
        if self.across_matches:
            return state
        return self.start(game)._replace(**{name: getattr(state, name) for name in self.kept})

    def check_game(self, game: Fields) -> None:
        """Raise InputError if the rule makes no sense in this game. Fields may be arrays."""

    def keeps(self, field: str) -> bool:
        """Whether a field of the state may outlast a match."""
        return self.across_matches or field in self.kept or type(self).restart is not Rule.restart

    @property
    def spans_matches(self) -> bool:
        return self.keeps("") or bool(self.kept)

    @property
    def recalls_partners(self) -> bool:
        """Whether a field that is not personal outlasts a match."""
        return self.keeps("") or not set(self.kept) <= set(self.personal)

    def probabilities(self, state: State, situation: Fields) -> Value:
        """`choose` with the lapse: a scalar for a yes-or-no decision, else a vector."""
        chances = self.choose(state, situation)
        if self.decision.yes_or_no and getattr(chances, "ndim", 0) == 2:
            chances = chances[1]
        elif self.decision.limit and not self.decision.yes_or_no:
            allowed = allowed_amounts(self.decision, situation)
            return allowed * with_lapse(
                self.limited(chances, situation), self.lapse, total(allowed)
            )
        if isinstance(self.lapse, float) and self.lapse == 0:
            return chances
        return with_lapse(chances, self.lapse, self.options)

    def limited(self, chances: Value, situation: Fields) -> Value:
        """The probabilities when only the allowed amounts can be chosen."""
        if not self.weighs_options:
            return nearest_allowed(chances, self.decision, situation)
        weights = (chances + 1e-300) * allowed_amounts(self.decision, situation)
        return weights / total(weights)

    def free_parameters(self) -> list[str]:
        """The parameters that a fit estimates."""
        return [
            name
            for name, parameter in self.parameters().items()
            if name in self.freed
            or (parameter.fitted and name not in {*self.given, *self.redundant})
        ]

    @property
    def redundant(self) -> tuple[str, ...]:
        """The parameters that no log of this decision can tell from others. A fit holds them."""
        return ()

    def as_fitted(self, name: str) -> Parameter:
        """A parameter with the range and the prior that it has in this rule's decision."""
        return self.parameters()[name]

    def _written(self) -> dict[str, Any]:
        return self.given | dict.fromkeys(self.freed, FIT)

    def reads(self) -> Reads:
        """Find the fields that the rule needs, by running it once on made-up values."""
        situation_names = (*SITUATION_FIELDS, *self.decision.situation)
        outcome_names = (*OUTCOME_FIELDS, *self.decision.outcome)
        seen: list[set[str]] = [set(), set(self.contexts), set(), set()]
        seen[1].update(filter(None, [self.decision.limit, self.decision.ends_only]))

        def read(name: str, into: set[str]) -> Value:
            into.add(name)
            return np.ones((self.options, 2) if name in VECTOR_FIELDS else 2)

        def watched(names: tuple[str, ...], into: set[str]) -> Fields:
            return _AnyFields(names, partial(read, into=into))

        rule = self.with_values(
            **{
                name: np.full(2, float(parameter.default))
                for name, parameter in self.parameters().items()
            }
        )
        try:
            with np.errstate(all="ignore"):
                state = rule.start(watched(GAME_FIELDS, seen[0]))
                if not hasattr(state, "_fields"):
                    raise InputError(f"{self.name}.start must return a NamedTuple of numbers.")
                self._check_scopes(state._fields)
                state = spread_state(state, 2)
                rule.restart(state, watched(GAME_FIELDS, seen[0]))
                chances = rule.choose(state, watched(situation_names, seen[1]))
                outcome = {name: partial(read, name, seen[3]) for name in outcome_names}
                rule.learn(
                    state, watched(situation_names, seen[2]), Fields(outcome, "outcome field")
                )
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.name} cannot run on many players at once ({error}). Use ops.where and "
                "ops.at_most in place of `if`, or subclass PythonPlayer, which cannot be fitted."
            ) from error
        scalar = all(np.ndim(value) < 2 for value in (*state, chances)) and seen[3].isdisjoint(
            VECTOR_FIELDS
        )
        start, choose, before, after = map(frozenset, seen)
        return Reads(start, choose, before, after, scalar)

    def _check_scopes(self, fields: tuple[str, ...]) -> None:
        place = f"in `personal` or `kept` of {self.name}"
        check_known("state field", {*self.personal, *self.kept}, fields, place)
        if self.personal and (self.contexts or type(self).restart is not Rule.restart):
            raise InputError(
                f"{self.name} has personal fields, so it can have no `contexts` and no `restart` "
                "of its own. Name the fields that outlast a match in `kept`."
            )


class _AnyFields(Fields):
    """Made-up values under any name, since only a game knows which of its own it has."""

    def __init__(self, names: tuple[str, ...], read: Callable[[str], Value]) -> None:
        super().__init__(dict.fromkeys(names))
        self._read = read

    def __getitem__(self, name: str) -> Value:
        return self._read(name)


def constants_of(rule: Rule) -> tuple[type, bytes]:
    """Equal for rules that differ only in their parameters."""
    ignored = {*rule.parameters(), "given", "freed", "decision"}
    constants = {key: value for key, value in vars(rule).items() if key not in ignored}
    return type(rule), cloudpickle.dumps(sorted(constants.items()))


def allowed_amounts(decision: Decision, situation: Fields) -> Value:
    """For a decision with a limit: 1 for each amount that can be chosen, and 0 for the rest."""
    amounts, limit = entries(decision.options), situation[str(decision.limit)]
    allowed = at_most(amounts, limit)
    if not decision.ends_only:
        return allowed
    return where(situation[decision.ends_only], equal(amounts * (amounts - limit), 0.0), allowed)


def nearest_allowed(chances: Value, decision: Decision, situation: Fields) -> Value:
    """Each amount's probability, once what cannot be chosen has gone to the nearest that can."""
    amounts, limit = entries(decision.options), situation[str(decision.limit)]
    barred = chances * (1 - allowed_amounts(decision, situation))
    if not decision.ends_only:
        return chances - barred + equal(amounts, limit) * total(barred)
    # The amount in the middle is shared between the ends.
    upward = at_most(limit, 2 * amounts) - 0.5 * equal(limit, 2 * amounts)
    risen, fallen = total(barred * upward), total(barred * (1 - upward))
    return chances - barred + equal(amounts, limit) * risen + equal(amounts, 0.0) * fallen


def with_lapse(chances: Value, lapse: Value, options: Value) -> Value:
    return (1 - lapse) * chances + lapse / options


def spread_state(state: State, players: int, *, copy: bool = True) -> State:
    """A state with its own writable float array per field, with the players on the last axis."""

    def spread(value: Value) -> Value:
        shape = (len(value), players) if np.ndim(value) == 2 else (players,)
        computed = isinstance(value, np.ndarray) and value.base is None and value.dtype == float
        if computed and value.shape == shape and not copy:
            return value
        return np.array(np.broadcast_to(value, shape), dtype=float, order="C")

    return type(state)(*map(spread, state))
