"""Numba loops made from a rule's own `choose` and `learn`, for rules whose fields are scalars."""

import math
from collections import namedtuple
from collections.abc import Callable, Mapping
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import overload, register_jitable

from ...agents import ops
from ...agents.assignment import Floats, Indices
from ...agents.decisions import Fields
from ...agents.ops import Value
from ...agents.rule import Reads, Rule, State, spread_state, with_lapse
from ...runtime.errors import InputError
from .sampling import UNIT, Draws, is_probability, yes_or_no

# The operations that dispatch on their arguments' library, as they are for plain floats.
_SCALAR_OPS: dict[Any, Any] = {
    ops.where: lambda condition, yes, no: float(yes) if condition > 0.5 else float(no),
    ops.at_most: lambda value, limit: 1.0 if value - limit <= ops.SLACK else 0.0,
    ops.maximum: lambda first, second: np.maximum(first, second),
    ops.minimum: lambda first, second: np.minimum(first, second),
    ops.exp: lambda value: math.exp(value),
    ops.log: lambda value: math.log(value),
    ops.tanh: lambda value: math.tanh(value),
    ops.logistic: lambda value: 1 / (1 + math.exp(-value)),
    ops.lookup: lambda table, index: table[int(index)],
}
_known: set[Any] = set()


def _register(operation: Any, scalar: Any) -> None:
    overload(operation, strict=False, jit_options={"error_model": "numpy"})(lambda *values: scalar)


for _operation, _scalar in _SCALAR_OPS.items():
    _register(_operation, _scalar)

jit = cache(numba.njit(error_model="numpy"))


def _at(values: Any, row: int) -> Any:
    """A row's value, from an array or from a number that all share."""


@overload(_at, strict=False)
def _at_for(values: Any, row: Any) -> Any:
    if isinstance(values, numba.types.Array):
        return lambda values, row: values[row]
    return lambda values, row: values


def _reached(function: Any, found: frozenset[Any] = frozenset()) -> frozenset[Any]:
    """This function, and the plain helpers that it calls."""
    if function in found or function in _SCALAR_OPS:
        return found
    found |= {function}
    names = function.__code__.co_names
    used = [function.__globals__.get(name) for name in names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    used += [
        vars(field).get(name) for field in used if isinstance(field, ModuleType) for name in names
    ]
    for helper in used:
        if isinstance(helper, FunctionType) and not helper.__module__.startswith("numpy"):
            found = _reached(helper, found)
    return found


def _allow_calls(function: Any) -> None:
    for helper in _reached(function) - _known:
        _known.add(helper)
        register_jitable(error_model="numpy")(helper)


for _helper in (yes_or_no, is_probability, with_lapse):
    _allow_calls(_helper)


@jit
def sample_yes_or_no(
    chances: Value, noise: Value, draws: Draws, intended: Floats, own: Floats
) -> bool:
    valid = True
    for row in range(len(draws)):
        valid &= is_probability(_at(chances, row))
        intended[row], own[row] = yes_or_no(_at(chances, row), _at(noise, row), draws[row] * UNIT)
    return valid


@jit
def take(values: Floats, index: Indices) -> Floats:
    taken = np.empty(len(index))
    for row in range(len(index)):
        taken[row] = values[np.uintp(index[row])]
    return taken


class Kernels:
    """`choose` and `learn` for a cohort. Each compiles on its first call."""

    def __init__(self, rule: Rule, reads: Reads, state: State) -> None:
        kind: Any = type(rule)
        state_kind: Any = type(state)
        functions = _reached(kind.choose) | _reached(kind.learn)
        mentioned = {name for function in functions for name in function.__code__.co_names}
        self.parameters = tuple(name for name in rule.parameters() if name in mentioned)
        constants = tuple(
            (name, value)
            for name in sorted(mentioned - set(self.parameters))
            if isinstance(value := getattr(rule, name, None), int | float | str | tuple)
        )
        self.seen = (
            tuple(sorted(reads.choose)),
            tuple(sorted(reads.learn_situation)),
            tuple(sorted(reads.learn_outcome)),
        )
        self._choose, self._learn = _loops(kind, state_kind, self.parameters, constants, self.seen)

    def choose(self, rule: Rule, state: State, situation: Fields, rows: int) -> Floats:
        chances = np.empty(rows)
        fields = (situation[name] for name in self.seen[0])
        self._choose(chances, rule.lapse, *self._values(rule), *state, *fields)
        return chances

    def learn(
        self, rule: Rule, state: State, situation: Fields, outcome: Fields, rows: int
    ) -> None:
        """Update the state in place."""
        fields = [situation[name] for name in self.seen[1]] + [
            outcome[name] for name in self.seen[2]
        ]
        self._learn(rows, *self._values(rule), *state, *fields)

    def _values(self, rule: Rule) -> list[Value]:
        return [getattr(rule, name) for name in self.parameters]


def kernels_for(
    rule: Rule, values: Mapping[str, Any], reads: Reads, insist: bool
) -> Kernels | None:
    """Compiled loops, or None for text that Numba cannot compile: NumPy gives the same result."""
    rule = rule.with_values(
        **{k: value if isinstance(value, float) else np.ones(1) for k, value in values.items()}
    )
    fields = Fields(dict.fromkeys(reads.all, np.ones(1)))
    state = spread_state(rule.start(fields), 1)
    kernels = Kernels(rule, reads, state)
    try:
        kernels.choose(rule, state, fields, 0)
        if state:
            kernels.learn(rule, state, fields, fields, 0)
    except NumbaError as error:
        if insist:
            raise InputError(
                f"Numba cannot compile {rule.name}. Keep to arithmetic, `ops` and plain helper "
                "functions, or leave `compiled` out."
            ) from error
        return None
    return kernels


_LOOPS = """
def choose_all(chances, lapse, {choose_arguments}):
    for row in range(len(chances)):
        chance = choose({rule}, {state}, {before})
        chances[row] = with_lapse(chance, at(lapse, row), 2)

def learn_all(rows, {learn_arguments}):
    for row in range(rows):
        after = learn({rule}, {state}, {after}, {outcome})
        {store}
"""


@cache
def _loops(
    kind: type[Rule],
    state: Any,
    parameters: tuple[str, ...],
    constants: tuple[tuple[str, Any], ...],
    seen: tuple[tuple[str, ...], ...],
) -> tuple[Callable[..., None], Callable[..., None]]:
    """Each field is a flat argument, which is several times faster than a slice of a table."""
    _allow_calls(kind.choose)
    _allow_calls(kind.learn)
    scope: dict[str, Any] = {"choose": kind.choose, "learn": kind.learn, "at": _at}
    scope |= {"with_lapse": with_lapse, "State": state}
    scope |= {
        f"constant_{name}": np.array(value) if isinstance(value, tuple) else value
        for name, value in constants
    }
    groups = dict(
        zip(
            ("Rule", "State", "Before", "After", "Outcome"),
            (parameters, state._fields, *seen),
            strict=True,
        )
    )
    built, arguments = {}, {}
    for group, names in groups.items():
        arguments[group] = [f"{group}_{name}" for name in names]
        fixed = [name for name, _ in constants] if group == "Rule" else []
        values = [f"at({name}, row)" for name in arguments[group]] + [
            f"constant_{name}" for name in fixed
        ]
        scope.setdefault(group, namedtuple(group, [*names, *fixed]))
        built[group] = f"{group}({', '.join(values)})" if values else "None"
    shared = arguments["Rule"] + arguments["State"]
    source = _LOOPS.format(
        choose_arguments=", ".join(shared + arguments["Before"]),
        learn_arguments=", ".join(shared + arguments["After"] + arguments["Outcome"]),
        store="; ".join(f"State_{name}[row] = after.{name}" for name in state._fields),
        **{group.lower(): text for group, text in built.items()},
    )
    exec(source, scope)
    return jit(scope["choose_all"]), jit(scope["learn_all"])
