"""Values that record what a rule does with them.

Whatever a rule computes from plain numbers and arrays alone stays in NumPy, is done once, and
enters the record as data. What cannot be recorded raises one of `UNTRACEABLE`.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .operations import OPERATIONS

UNTRACEABLE = (TypeError, AttributeError)
# Vectors up to this length are written out entry by entry, and longer ones in loops.
MAX_UNROLLED = 8


class Term(NDArrayOperatorsMixin):
    """One row's scalar, or its vector of `length` entries.

    A leaf is a `variable`, or data whose `content` is an array of entries × rows: a `number`,
    which is written into the code, a `constant`, or a `column` with a value for each row.
    """

    def __init__(
        self, operation: str, parts: Sequence[Any] = (), length: int = 0, content: Any = None
    ) -> None:
        self.operation, self.length, self.content = operation, length, content
        self.parts = [as_term(part) for part in parts]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length, 1) if self.length else (1,)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def number(self) -> float | None:
        """Its value, if that is one known number."""
        return self.content.item() if self.operation == "number" and not self.length else None

    def astype(self, kind: Any) -> Self:
        if np.dtype(kind).kind != "f":
            raise TypeError(f"a value cannot become {kind}")
        return self

    def sum(self, axis: int) -> "Term":
        return Term("total", [self])

    def max(self, axis: int) -> "Term":
        return Term("largest", [self])

    def __getitem__(self, entry: int) -> "Term":
        if not (self.length and isinstance(entry, int)):
            raise TypeError("only a vector's entries can be taken, one at a time")
        return Term("pick", [self, range(self.length)[entry]])

    def __bool__(self) -> bool:
        raise TypeError("it branches on a value")

    def __array_ufunc__(self, ufunc: Any, method: str, *parts: Any, out: Any = None) -> Any:
        name = ufunc.__name__
        if name == "power" and as_term(parts[1]).number == 2:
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


def variable(source: str, length: int = 0) -> Term:
    """A value that the code reads from `source`, in which `{}` stands for a vector's entry."""
    return Term("variable", (), length, source)


def as_term(value: Any) -> Term:
    if isinstance(value, Term):
        return value
    array = np.atleast_2d(np.asarray(value, dtype=float))
    known = np.ndim(value) != 1 and len(array) <= MAX_UNROLLED
    kind = "column" if array.shape[1] > 1 else "number" if known else "constant"
    return Term(kind, (), len(array) * (len(array) > 1), array)


def _elementwise(name: str, parts: Sequence[Any]) -> Any:
    terms = [as_term(part) for part in parts]
    length = max(term.length for term in terms)
    match name, *(term.number for term in terms):
        case ("multiply", 0.0, _) | ("multiply", _, 0.0):
            return np.zeros((length, 1) if length else ())
        case ("multiply", 1.0, _) | ("add", 0.0, _):
            return terms[1]
        case ("multiply" | "divide", _, 1.0) | ("add" | "subtract", _, 0.0):
            return terms[0]
        case "where", _, float(yes), no if yes == no and not length:
            return np.float64(yes)
    return Term(name, terms, length)
