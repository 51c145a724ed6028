"""A yes-or-no rule's steps for one `Player`, as Python on floats made from the rule's own text.

Each takes the player's values, one partner's `Seat`, and the given fields. It changes nothing
before all is computed, so after any of `DECLINED` the general path can do the step, or explain.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cloudpickle

from .decisions import (
    CLOCK_FIELDS,
    OUTCOME_FIELDS,
    SITUATION_FIELDS,
    VECTOR_FIELDS,
    Decision,
    Fields,
)
from .rule import Rule
from .script import SCOPE, Operand, Script, names_of, variable
from .tracing import Term, as_term

DECLINED = (LookupError, TypeError, ValueError, ArithmeticError)
AMOUNT_FIELDS = ("offer", "generous", "selfish", "lowest_offer")


class Seat:
    """What a player holds about one partner. In a state, a vector is a tuple of floats."""

    __slots__ = ("by_context", "earlier", "own", "partner", "round", "situation", "state")

    def __init__(self) -> None:
        self.state: Any = None
        self.round = 1
        # The state with which an earlier match ended.
        self.earlier: Any = None
        # The last choice and its situation, until their outcome is learnt.
        self.own: int | None = None
        self.situation: dict[str, Any] | None = None
        self.by_context: dict[tuple[float, ...], Seat] | None = None
        self.partner: Any = None


class Steps(NamedTuple):
    chance: Callable[..., float]
    learn: Callable[..., None]


def _decline(*arguments: Any) -> Any:
    raise TypeError


NO_STEPS = Steps(_decline, _decline)


def standard_fields(decision: Decision) -> tuple[str, ...]:
    own = (*decision.outcome, *decision.situation)
    return (*OUTCOME_FIELDS, *own, *SITUATION_FIELDS, *CLOCK_FIELDS, "reputation")


def field_names(rule: Rule) -> list[str]:
    return list(dict.fromkeys([*standard_fields(rule.decision), *sorted(rule.reads().all)]))


def highest_values(rule: Rule) -> dict[str, int]:
    """For the fields that run from 0 to a known end."""
    return {"own": rule.options - 1, "others": 1} | dict.fromkeys(AMOUNT_FIELDS, 100)


def steps_of(rule: Rule) -> Steps:
    if rule.contexts or not rule.decision.yes_or_no:
        return NO_STEPS
    ignored = {*rule.parameters(), "given", "freed"}
    constants = sorted(attribute for attribute in vars(rule).items() if attribute[0] not in ignored)
    return _steps(_Kind(rule, (type(rule), rule.lapse == 0, cloudpickle.dumps(constants))))


class _Kind(NamedTuple):
    """Rules that differ only in their parameters share their steps."""

    rule: Rule
    key: Any

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: Any) -> bool:
        return self.key == other.key


@lru_cache(256)
def _steps(kind: _Kind) -> Steps:
    try:
        writer = _Writer(kind.rule)
    except (TypeError, AttributeError):
        return NO_STEPS
    scope: dict[str, Any] = SCOPE | writer.tables
    scope["check"] = partial(_check, dict.fromkeys(writer.names) | writer.highest)
    exec(writer.text, scope)
    return Steps(scope["chance"], scope["learn"])


def _check(highest: dict[str, Any], given: dict[str, Any]) -> None:
    for name, value in given.items():
        if (end := highest[name]) is not None and not 0 <= value <= end:
            raise ValueError


class _Writer:
    def __init__(self, rule: Rule) -> None:
        self.names = [name for name in field_names(rule) if name.isidentifier()]
        self.highest, self.script = highest_values(rule), Script()
        varied = [name for name in rule.parameters() if name != "lapse" or rule.lapse != 0]
        self.parameters = {name: variable(f"rule_{name}") for name in varied}
        self.fields = {
            name: variable(f"field_{name}", rule.options * (name in VECTOR_FIELDS))
            for name in self.names
        }
        reads, self.personal = rule.reads(), rule.personal
        rule, fields = rule.with_values(**self.parameters), Fields(self.fields)
        first = rule.start(fields)
        self.state = type(first)(
            *(
                variable(f"state_{name}", as_term(value).length)
                for name, value in first._asdict().items()
            )
        )
        checks_game = type(rule).check_game is not Rule.check_game
        opening = [
            "raise TypeError" if checks_game else "if _seat.earlier is not None: raise TypeError",
            *self._storing(first, reads.start, opening=True),
        ]
        before = ["if _seat.state is None:", *_indented(opening), *self._loads()]
        (chance,) = self.script.entries(rule.probabilities(self.state, fields))
        choosing = [*self._computing([chance], reads.choose), f"return {chance}"]
        after = rule.learn(self.state, fields, fields)
        needed = reads.learn_situation | reads.learn_outcome
        learning = self._storing(after, needed)
        learning.append("_seat.own = _seat.situation = None")
        learning += ["_seat.round += 1"] if "round" in reads.all else []
        self.tables = self.script.tables
        self.text = "\n".join(
            [
                "def chance(_values, _seat, _given):",
                *_indented([*self._taking(reads.start | reads.choose), *before, *choosing]),
                "def learn(_values, _seat, _given):",
                *_indented([*self._taking(reads.start | needed), *before, *learning]),
            ]
        )

    def _taking(self, fields: frozenset[str]) -> list[str]:
        """The fields that the step reads are checked in line, and any others by a call."""
        lines = ["_left = len(_given)"]
        for name in sorted(fields):
            lines += [f"given_{name} = _given.get({name!r})", f"if given_{name} is not None:"]
            lines.append("    _left -= 1")
            if name in self.highest:
                lines.append(
                    f"    if not 0 <= given_{name} <= {self.highest[name]}: raise ValueError"
                )
        return [*lines, "if _left: check(_given)"]

    def _loads(self) -> list[str]:
        places = {
            name: _grouped(names_of(value), value) for name, value in self.state._asdict().items()
        }
        lines = [f"{', '.join(places.values())}, = _seat.state"] if places else []
        return lines + [f"{places[name]} = _values['state', {name!r}]" for name in self.personal]

    def _computing(self, results: list[Operand], fields: Iterable[str]) -> list[str]:
        lines = self.script.lines(results)
        used = " ".join([*lines, *map(str, results)])
        loads = [
            f"rule_{name} = _values[{name!r}]" for name in self.parameters if f"rule_{name}" in used
        ]
        for name in sorted(fields):
            known = f"_seat.{name}" if name in ("round", "own") else f"_values['field', {name!r}]"
            term, value = self.fields[name], f"({known} if given_{name} is None else given_{name})"
            convert = f"map(float, {value})" if term.length else f"float{value}"
            loads.append(f"{_grouped(names_of(term), term)} = {convert}")
        return loads + lines

    def _storing(self, state: Any, fields: Iterable[str], opening: bool = False) -> list[str]:
        entries = [
            self.script.entries(new, old.length) for new, old in zip(state, self.state, strict=True)
        ]
        written = dict(zip(state._fields, map(_grouped, entries, self.state), strict=True))
        lines = self._computing([value for each in entries for value in each], fields)
        lines.append(f"_seat.state = ({''.join(f'{value}, ' for value in written.values())})")
        store = (
            "_values.setdefault(('state', {!r}), {})" if opening else "_values['state', {!r}] = {}"
        )
        return lines + [store.format(name, written[name]) for name in self.personal]


def _grouped(entries: Iterable[Operand], term: Term) -> str:
    text = ", ".join(map(str, entries))
    return f"({text})" if term.length else text


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
