"""A rule's functions for one `Player`, who holds plain numbers and lists.

Each step takes the parameters and the fields by name, and the state in its order. It returns
a list: a state, or the one result of `choose`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...runtime.errors import InputError
from ..compile.emitter import IMPORTS, Emitter, block
from ..compile.tracer import MAX_UNROLLED, UNTRACEABLE, as_term, variable
from ..decisions import GAME_FIELDS, VECTOR_FIELDS, Fields
from ..rule import Rule

_STEPS: dict[str, Callable[[Rule, Any, Fields], Sequence[Any]]] = {
    "start": lambda rule, state, fields: rule.start(fields),
    "restart": lambda rule, state, fields: rule.restart(state, fields),
    "choose": lambda rule, state, fields: [rule.probabilities(state, fields)],
    "learn": lambda rule, state, fields: rule.learn(state, fields, fields),
}
_FUNCTION = """{imports}
def step(constants, values, state, fields):
    {lines}
    return [{results}]
"""


class Steps:
    """Steps run as Python on floats, which is many times faster than NumPy for one player.

    NumPy takes over for long vectors, for what cannot be traced, and where floats raise errors.
    """

    def __init__(self, rule: Rule) -> None:
        self.rule, self.reads = rule, rule.reads()
        with np.errstate(all="ignore"):
            self.blank = rule.start(Fields(dict.fromkeys(self.reads.start, np.ones(1))))
        self._on_floats: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_on_floats": {}}

    def run(self, step: str, values: Any, state: Sequence[Any], fields: Any) -> list[Any]:
        if step not in self._on_floats:
            self._on_floats[step] = self._written(step)
        if function := self._on_floats[step]:
            try:
                return function(values, state, fields)
            except (LookupError, TypeError, ValueError, ArithmeticError):
                pass
        return self.on_arrays(step, values, state, fields)

    def on_arrays(self, step: str, values: Any, state: Sequence[Any], fields: Any) -> list[Any]:
        held = type(self.blank)(*(np.array(field)[..., None] for field in state or self.blank))
        results = _STEPS[step](self.rule.with_values(**values), held, self.arrays(fields))
        return [np.atleast_1d(result)[..., 0].astype(float).tolist() for result in results]

    def arrays(self, fields: Mapping[str, Any]) -> Fields:
        """The fields as a rule takes them from the engine."""

        def read(name: str) -> Any:
            if name not in fields:
                cure = f"{name}=..., or a game that has it"
                cure = "game=make_game(...) to Player" if name in GAME_FIELDS else cure
                raise InputError(f"{self.rule.label} needs '{name}'. Pass {cure}.")
            array = np.asarray(fields[name])[..., None]
            return array.astype(float) if array.dtype.kind in "biu" else array

        return Fields({name: partial(read, name) for name in {*fields, *self.reads.all}})

    def _written(self, step: str) -> Any:
        lengths = [self.rule.options, *(len(field) for field in self.blank if np.ndim(field) == 2)]
        if not 1 < min(lengths) <= max(lengths) <= MAX_UNROLLED:
            return None
        values = {name: variable(f"values[{name!r}]") for name in self.rule.parameters()}
        state = [
            variable(f"state[{number}]" + "[{}]" * (np.ndim(field) == 2), as_term(field).length)
            for number, field in enumerate(self.blank)
        ]
        fields = {name: variable(f"float(fields[{name!r}])") for name in self.reads.all}
        for name in fields.keys() & VECTOR_FIELDS:
            fields[name] = variable(f"float(fields[{name!r}][{{}}])", self.rule.options)
        emitter, texts = Emitter(), []
        try:
            rule = self.rule.with_values(**values)
            results = _STEPS[step](rule, type(self.blank)(*state), Fields(fields))
        except UNTRACEABLE:
            return None
        for term in map(as_term, results):
            entries = ", ".join(emitter.value(term, entry) for entry in range(term.length or 1))
            texts.append(f"[{entries}]" if term.length else entries)
        lines = block(1, [*emitter.loads, *emitter.lines])
        text = _FUNCTION.format(imports=IMPORTS, lines=lines, results=", ".join(texts))
        return partial(_defined(text), emitter.constants.tolist())


@lru_cache(1024)
def _defined(text: str) -> Any:
    scope: dict[str, Any] = {}
    exec(text, scope)
    return scope["step"]
