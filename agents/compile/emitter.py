"""A trace written out as Python on floats, for one row.

The lines say all that the rule does, so they are the key under which compiled code is kept.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .operations import OPERATIONS, SLACK
from .tracer import MAX_UNROLLED, Term, as_term

# An entry of a vector: a number, or the name of a variable that holds one.
type Entry = int | str

# What the lines may name, beside their variables, `constants`, and `table` with its `row`.
IMPORTS = "import math\nfrom math import erfc, exp, inf, nan, tanh\n\nimport numpy as np\n"


class Emitter:
    """`loads` read a row's data, and must run before `lines`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._loads: dict[str, str] = {}
        self._data: dict[bool, list[Any]] = {False: [], True: []}
        self._places: dict[int, int] = {}
        # For each open loop, the names given so far: by their text, and by a term's id and entry.
        self._scopes: list[dict[Any, str]] = [{}]
        # Kept so that no other term takes the id of one.
        self._terms: list[Term] = []

    @property
    def loads(self) -> list[str]:
        return [f"{name} = {text}" for text, name in self._loads.items()]

    @property
    def constants(self) -> Any:
        return np.concatenate([np.empty(0), *(values.ravel() for values in self._data[False])])

    def table(self, rows: Any) -> Any:
        """These rows of the columns, side by side."""
        columns = [np.empty((0, len(rows))), *(column[:, rows] for column in self._data[True])]
        return np.ascontiguousarray(np.concatenate(columns).T)

    def write(self, *lines: str) -> None:
        self.lines += ["    " * (len(self._scopes) - 1) + line for line in lines]

    def value(self, value: Any, entry: Entry = 0) -> str:
        """Write what it takes to compute an entry of the value, and return its name."""
        term = as_term(value)
        key = id(term), entry if term.length else 0
        if (name := self._find(key)) is None:
            self._terms.append(term)
            name = self._scopes[-1][key] = self._computed(term, key[1])
        return name

    def assign(self, pairs: Iterable[tuple[Term, Any]], spare: str) -> None:
        """Give variables new values all at once. Meanwhile, long vectors wait in `spare`."""
        stores, used = [], 0
        for target, new in pairs:
            if as_term(new).length not in (0, target.length):
                raise TypeError("a field of the state changes its length")
            if target.length <= MAX_UNROLLED:
                for number in range(max(target.length, 1)):
                    stores.append(f"{target.content.format(number)} = {self.value(new, number)}")
                continue
            with self.loop(new, target.length) as entry:
                self.write(f"{spare.format(f'{used} + {entry}')} = {self.value(new, entry)}")
            stores.append(f"for k in range({target.length}):")
            stores.append(f"    {target.content.format('k')} = {spare.format(f'{used} + k')}")
            used += target.length
        self.write(*stores)

    @contextmanager
    def loop(self, vector: Any, length: int) -> Iterator[str]:
        """A loop over entries. What is the same for all of the vector's is computed before it."""
        self._scalars_of(as_term(vector), set())
        entry = f"k{len(self.lines)}"
        self.write(f"for {entry} in range({length}):")
        self._scopes.append({})
        yield entry
        self._scopes.pop()

    def _computed(self, term: Term, entry: Entry) -> str:
        first, *rest = term.parts or [term]
        match term.operation:
            case "variable":
                return self._named(term.content.format(entry))
            case "number" if isinstance(entry, int):
                return f"({float(term.content[entry, 0])})"
            case "number" | "constant":
                return self._load(f"constants[{self._place(term)} + {entry}]", entry)
            case "column":
                return self._load(f"table[row, {self._place(term)} + {entry}]", entry)
            case "lookup":
                # Compiled loops check no bounds.
                index, size = self._named(f"int({self.value(first, entry)})"), len(term.content)
                found = f"constants[{self._place(term)} + {index} + {size} * ({index} < 0)]"
                return self._named(f"{found} if {-size} <= {index} < {size} else nan")
            case "total" | "largest":
                return self._reduced(first, "add" if term.operation == "total" else "maximum")
            case "pick":
                return self._picked(first, rest[0])
            case "push" if isinstance(entry, int):
                return self.value(first, entry - 1) if entry else self.value(rest[0])
            case "push":
                older = self.value(first, self._named(f"max({entry} - 1, 0)"))
                return self._named(f"{older} if {entry} > 0 else {self.value(rest[0])}")
        parts = [self.value(part, entry) for part in term.parts]
        return self._named(OPERATIONS[term.operation].format(*parts))

    def _reduced(self, vector: Term, operation: str) -> str:
        formula = OPERATIONS[operation]
        if vector.length <= MAX_UNROLLED:
            result = self.value(vector)
            for number in range(1, vector.length):
                result = self._named(formula.format(result, self.value(vector, number)))
            return result
        result = f"v{len(self.lines)}"
        self.write(f"{result} = {'0.0' if operation == 'add' else '-inf'}")
        with self.loop(vector, vector.length) as entry:
            self.write(f"{result} = {formula.format(result, self.value(vector, entry))}")
        return result

    def _picked(self, vector: Term, index: Term) -> str:
        """Of a long vector, only the wanted entry is computed."""
        if index.number is not None and index.number in range(vector.length):
            return self.value(vector, int(index.number))
        wanted, result = self.value(index), "0.0"
        entries: Iterable[Entry] = range(max(vector.length, 1))
        if vector.length > MAX_UNROLLED:
            entries = [self._named(f"min(max(int({wanted} + 0.5), 0), {vector.length - 1})")]
        for entry in entries:
            here = f"abs({wanted} - {entry}) <= {SLACK}"
            result = self._named(f"{self.value(vector, entry)} if {here} else {result}")
        return result

    def _scalars_of(self, term: Term, seen: set[int]) -> None:
        if not term.length:
            self.value(term)
        elif id(term) not in seen:
            seen.add(id(term))
            for part in term.parts:
                self._scalars_of(part, seen)

    def _place(self, term: Term) -> int:
        if id(term) not in self._places:
            held = self._data[term.operation == "column"]
            self._places[id(term)] = sum(map(len, held))
            held.append(term.content)
        return self._places[id(term)]

    def _load(self, text: str, entry: Entry) -> str:
        if isinstance(entry, str):
            return self._named(text)
        return self._loads.setdefault(text, f"d{len(self._loads)}")

    def _find(self, key: Any) -> str | None:
        return next((scope[key] for scope in self._scopes if key in scope), None)

    def _named(self, text: str) -> str:
        if (name := self._find(text)) is None:
            name = self._scopes[-1][text] = f"v{len(self.lines)}"
            self.write(f"{name} = {text}")
        return name


def block(depth: int, lines: Iterable[str]) -> str:
    """Lines for a place in a template that is indented so deep."""
    return ("\n" + "    " * depth).join(lines) or "pass"
