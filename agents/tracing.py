"""Values that record what a rule does with them, so that a loop can be written from the record.

Only parameters and states are traced. Whatever a rule computes from the log alone stays in NumPy,
is done once, and enters the record as data.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .ops import Value

# Each elementwise operation as Python on floats, by NumPy's name for it. Truth is 0.0 or 1.0.
OPERATIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "power": "{} ** {}",
    "remainder": "{} % {}",
    "floor_divide": "{} // {}",
    "negative": "-{}",
    "positive": "{}",
    "absolute": "abs({})",
    "square": "{0} * {0}",
    "maximum": "{0} if {0} > {1} else {1}",
    "minimum": "{0} if {0} < {1} else {1}",
    "exp": "exp({})",
    "expit": "1.0 / (1.0 + exp(-{}))",
    "tanh": "1.0 - 2.0 / (1.0 + exp(2.0 * {}))",
    "where": "{1} if {0} != 0.0 else {2}",
    "bitwise_and": "{} * {}",
    "bitwise_or": "max({}, {})",
    "invert": "1.0 - {}",
    **{name: f"math.{name}({{}})" for name in ("erf", "erfc")},
    **{
        name: f"np.{name}({{}})"
        for name in ("log", "log1p", "expm1", "sqrt", "floor", "ceil", "sign")
    },
    **{name: f"np.{name}({{}})" for name in ("log2", "log10", "sin", "cos", "arctan")},
    **{
        name: f"1.0 if {{}} {sign} {{}} else 0.0"
        for name, sign in zip(
            ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
            ("<", "<=", ">", ">=", "==", "!="),
            strict=True,
        )
    },
}


class Term(NDArrayOperatorsMixin):
    """One row's scalar, or its vector of `length` entries.

    A leaf is a `parameter` or `state`, whose `content` is its place, or a `constant` or `column`,
    whose `content` is an array of entries × rows.
    """

    traced = True

    def __init__(
        self, operation: str, parts: Sequence[Value] = (), length: int = 0, content: Any = None
    ) -> None:
        self.operation, self.length, self.content = operation, length, content
        self.parts = [as_term(part) for part in parts]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length, 1) if self.length else (1,)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def astype(self, kind: Any) -> Self:
        if np.dtype(kind).kind != "f":
            raise TypeError(f"a value cannot become {kind}")
        return self

    def sum(self, axis: int) -> "Term":
        return Term("total", [self])

    def max(self, axis: int) -> "Term":
        return Term("largest", [self])

    def pick(self, index: Value) -> "Term":
        return Term("pick", [self, index])

    def push(self, newest: Value) -> "Term":
        return Term("push", [self, newest], self.length)

    def look_up(self, table: Sequence[float]) -> "Term":
        return Term("lookup", [self], self.length, np.array(table, dtype=float))

    def __getitem__(self, entry: int) -> "Term":
        if not (self.length and isinstance(entry, int)):
            raise TypeError("only a vector's entries can be taken, one at a time")
        return self.pick(float(entry % self.length))

    def __bool__(self) -> bool:
        raise TypeError("it branches on a value")

    def __array_ufunc__(self, ufunc: Any, method: str, *parts: Value, out: Any = None) -> Any:
        name = ufunc.__name__
        if name == "power" and isinstance(parts[1], int | float) and parts[1] == 2:
            name, parts = "square", parts[:1]
        if method != "__call__" or name not in OPERATIONS:
            raise TypeError(f"`{name}` is not among the operations that are compiled")
        return _elementwise(name, parts)

    def __array_function__(self, function: Any, types: Any, parts: Any, named: Any) -> Any:
        if function is np.clip:
            return np.minimum(np.maximum(*parts[:2]), parts[2])
        if function is not np.where:
            raise TypeError(f"`{function.__name__}` is not among the operations that are compiled")
        return _elementwise("where", parts)


def as_term(value: Value) -> Term:
    if isinstance(value, Term):
        return value
    array = np.asarray(value, dtype=float)
    by_row = array.ndim == 1 or (array.ndim == 2 and array.shape[1] > 1)
    length = len(array) if array.ndim == 2 and len(array) > 1 else 0
    return Term("column" if by_row else "constant", (), length, np.atleast_2d(array))


def _elementwise(name: str, parts: Sequence[Value]) -> Term:
    terms = [as_term(part) for part in parts]
    return Term(name, terms, max(term.length for term in terms))
