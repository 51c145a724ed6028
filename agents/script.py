"""A traced step of a rule, written out as straight-line Python on floats."""

import math
import re
from collections.abc import Iterable

import numpy as np

from .ops import SLACK, Value
from .tracing import OPERATIONS, Term, as_term

# A longer vector is better left to NumPy.
MAX_ENTRIES = 8
# What the lines may name.
SCOPE = {"math": math, "np": np, "exp": math.exp, "inf": math.inf, "nan": math.nan}
_FORMULAS = OPERATIONS | {"tanh": "math.tanh({})", "power": "math.pow({}, {})"}
_FORMULAS |= {"log": "math.log({})", "sqrt": "math.sqrt({})"}

# A number that is known already, or a variable's name.
type Operand = float | str


def variable(name: str, length: int = 0) -> Term:
    """A value that the lines read from `name`, or if it is a vector from `name_0`, `name_1`, …"""
    return Term("variable", (), length, name)


def names_of(term: Term) -> list[str]:
    return [f"{term.content}_{entry}" for entry in range(term.length)] or [term.content]


class Script:
    """What cannot be written raises TypeError, as what cannot be traced does."""

    def __init__(self) -> None:
        self.tables: dict[str, tuple[float, ...]] = {}
        self._names: dict[str, str] = {}
        # For a variable that holds a truth, the comparison that it stands for.
        self._tests: dict[Operand, str] = {}
        # By the term's id. It is kept too, so that no other takes that id.
        self._done: dict[tuple[int, int], tuple[Operand, Term]] = {}

    def entries(self, value: Value, length: int = 0) -> list[Operand]:
        term = as_term(value)
        return [self._operand(term, entry) for entry in range(max(length, 1))]

    def lines(self, results: Iterable[Operand]) -> list[str]:
        """The assignments that these results need, in order."""
        needed, lines = set(results), []
        for text, name in reversed(self._names.items()):
            if name in needed:
                needed.update(re.findall(r"\bv\d+\b", text))
                lines.append(f"{name} = {text}")
        return lines[::-1]

    def _operand(self, term: Term, entry: int) -> Operand:
        if term.length > MAX_ENTRIES:
            raise TypeError("a vector is too long")
        entry = entry if term.length else 0
        key = id(term), entry
        if key not in self._done:
            self._done[key] = self._computed(term, entry), term
        return self._done[key][0]

    def _computed(self, term: Term, entry: int) -> Operand:
        first, *rest = term.parts or [term]
        match term.operation:
            case "variable":
                return names_of(term)[entry]
            case "constant" | "column":
                return float(term.content[entry, 0])
            case "lookup":
                table = tuple(term.content.tolist())
                self.tables[name := f"TABLE{len(self.tables)}"] = table
                return self._named(f"{name}[int({self._operand(first, entry)})]")
            case "total" | "largest":
                result, *others = self.entries(first, first.length)
                for other in others:
                    operation = "add" if term.operation == "total" else "maximum"
                    result = self._applied(operation, result, other)
                return result
            case "pick":
                index, result = self._operand(rest[0], 0), 0.0
                for place, value in enumerate(self.entries(first, first.length)):
                    gap = self._applied("absolute", self._applied("subtract", index, float(place)))
                    here = self._applied("less_equal", gap, SLACK)
                    result = self._applied("where", here, value, result)
                return result
            case "push":
                return self._operand(first, entry - 1) if entry else self._operand(rest[0], 0)
        return self._applied(term.operation, *(self._operand(part, entry) for part in term.parts))

    def _applied(self, operation: str, *parts: Operand) -> Operand:
        match operation, *parts:
            case "where", float(test), yes, no:
                return yes if test else no
            case "where", _, yes, no if yes == no:
                return yes
            case "where", test, yes, no if test in self._tests:
                return self._named(f"{yes} if {self._tests[test]} else {no}")
            case "greater", test, 0.5 if test in self._tests:
                return test
            case ("multiply", 0.0, _) | ("multiply", _, 0.0):
                return 0.0
            case ("multiply", 1.0, other) | ("multiply" | "divide", other, 1.0):
                return other
            case ("add", 0.0, other) | ("add" | "subtract", other, 0.0):
                return other
        text = _FORMULAS[operation].format(
            *(f"({part})" if "-" in str(part) else part for part in parts)
        )
        if all(isinstance(part, float) for part in parts):
            return float(eval(text, dict(SCOPE)))
        name = self._named(text)
        if truth := re.fullmatch(r"1\.0 if (.*) else 0\.0", text):
            self._tests[name] = truth[1]
        return name

    def _named(self, text: str) -> str:
        return self._names.setdefault(text, f"v{len(self._names)}")
