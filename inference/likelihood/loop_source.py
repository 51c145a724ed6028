"""The source of a loop over participants' rows, written from one traced step of a rule.

The text depends on what the rule does, and on nothing in the log, so it serves as a cache's key.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ...agents.assignment import Floats
from ...agents.tracing import OPERATIONS, Term, as_term

# Points of the parameter space that are scored side by side, in one vector register.
WIDTH = 4
# Shorter vectors are written out entry by entry, which lets the compiler keep that register full.
MAX_UNROLLED = 8
# The first places of the work array hold each point's sums. Parameters and states follow.
RESERVED = 4
TEMPLATE = Path(__file__).with_name("templates") / "loop.txt"
RANGE = "low{0}, span{0} = ranges[{0}, 0], ranges[{0}, 1]"
INVERSE_LINK = "{1} = low{0} + span{0} / (1.0 + exp(-{1}))"

# An entry of a vector: a number, or the name of a variable that holds one. None for a scalar.
type Entry = int | str | None


class LoopSource:
    """`after` pairs each field of the state, as it is read, with what it holds after the row.

    Its first `seated` fields are kept apart for each of a person's partners.
    """

    def __init__(
        self, likely: Term, after: Sequence[tuple[Term, Term]], parameters: int, seated: int
    ) -> None:
        self._constants: list[Floats] = []
        self._columns: list[Floats] = []
        self._places: dict[int, int] = {}
        # Loads that all points share, the lines of one point, and the values named so far.
        self._loads: dict[str, str] = {}
        self._lines: list[str] = []
        self._scopes: list[dict[tuple[int, Entry], str]] = [{}]
        self._count = 0
        self._first_state = RESERVED + parameters
        sizes = [max(before.length, 1) for before, _ in after]
        chance = self._value(likely, None)
        self._store(after, sum(sizes))
        self.work_size = WIDTH * (self._first_state + 2 * sum(sizes))
        self.seat_size = WIDTH * sum(sizes[:seated])
        self.text = TEMPLATE.read_text(encoding="utf-8").format(
            width=WIDTH,
            work_rows=self.work_size // WIDTH,
            parameters=parameters,
            ranges=_block(1, (RANGE.format(n) for n in range(parameters))),
            links=_block(
                6, (INVERSE_LINK.format(n, _work(RESERVED + n, 0)) for n in range(parameters))
            ),
            first_parameter=RESERVED,
            first_state=WIDTH * self._first_state,
            seat_size=self.seat_size,
            loads=_block(4, (f"{name} = {term}" for term, name in self._loads.items())),
            step=_block(5, self._lines),
            chance=chance,
        )

    @property
    def constants(self) -> Floats:
        return np.concatenate([np.empty(0), *(constant.ravel() for constant in self._constants)])

    def table(self, rows: int) -> Floats:
        columns = [np.broadcast_to(column, (len(column), rows)) for column in self._columns]
        return np.ascontiguousarray(np.concatenate([np.empty((0, rows)), *columns]).T)

    def _store(self, after: Sequence[tuple[Term, Term]], size: int) -> None:
        """All new values are found before any is stored. Long vectors wait behind the state."""
        stores = []
        for before, new in after:
            place, term = self._first_state + before.content, as_term(new)
            if before.length <= MAX_UNROLLED:
                for number in range(max(before.length, 1)):
                    stores.append(f"{_work(place, number)} = {self._value(term, number)}")
                continue
            entry = self._open_loop(term, before.length)
            self._write(f"{_work(place + size, entry)} = {self._value(term, entry)}")
            self._scopes.pop()
            stores.append(f"for k in range({before.length}):")
            stores.append(f"    {_work(place, 'k')} = {_work(place + size, 'k')}")
        self._lines += stores

    def _value(self, term: Term, entry: Entry) -> str:
        key = id(term), entry if term.length else None
        for scope in self._scopes:
            if key in scope:
                return scope[key]
        name = self._scopes[-1][key] = self._computed(term, key[1])
        return name

    def _computed(self, term: Term, entry: Entry) -> str:
        first, *rest = term.parts or [term]
        match term.operation:
            case "parameter":
                return self._named(_work(RESERVED + term.content, None))
            case "state":
                return self._named(_work(self._first_state + term.content, entry))
            case "constant":
                return self._load(f"constants[{self._place(term)} + {entry or 0}]", entry)
            case "column":
                return self._load(f"table[row, {self._place(term)} + {entry or 0}]", entry)
            case "lookup":
                index = self._within(self._value(first, entry), len(term.content))
                return self._named(f"constants[{self._place(term)} + {index}]")
            case "total" | "largest":
                return self._reduced(first, "add" if term.operation == "total" else "maximum")
            case "pick":
                return self._picked(first, self._value(rest[0], None))
            case "push" if isinstance(entry, int):
                return self._value(first, entry - 1) if entry else self._value(rest[0], None)
            case "push":
                older = self._value(first, self._named(f"max({entry} - 1, 0)"))
                return self._named(f"{older} if {entry} > 0 else {self._value(rest[0], None)}")
        parts = [self._value(part, entry) for part in term.parts]
        return self._named(OPERATIONS[term.operation].format(*parts))

    def _reduced(self, vector: Term, operation: str) -> str:
        formula = OPERATIONS[operation]
        if vector.length <= MAX_UNROLLED:
            result = self._value(vector, 0)
            for number in range(1, vector.length):
                result = self._named(formula.format(result, self._value(vector, number)))
            return result
        result = self._named("0.0" if operation == "add" else "-np.inf")
        entry = self._open_loop(vector, vector.length)
        self._write(f"{result} = {formula.format(result, self._value(vector, entry))}")
        self._scopes.pop()
        return result

    def _picked(self, vector: Term, index: str) -> str:
        """Of a long vector, only the wanted entry is computed."""
        chosen = "{} if abs({} - {}) <= 1e-9 else {}"
        if vector.length > MAX_UNROLLED:
            entry = self._within(f"{index} + 0.5", vector.length)
            return self._named(chosen.format(self._value(vector, entry), index, entry, 0.0))
        result = "0.0"
        for number in range(max(vector.length, 1)):
            result = self._named(chosen.format(self._value(vector, number), index, number, result))
        return result

    def _within(self, index: str, length: int) -> str:
        # Compiled loops check no bounds.
        return self._named(f"min(max(int({index}), 0), {length - 1})")

    def _open_loop(self, term: Term, length: int) -> str:
        self._scalars_of(term, set())
        self._count += 1
        self._write(f"for k{self._count} in range({length}):")
        self._scopes.append({})
        return f"k{self._count}"

    def _scalars_of(self, term: Term, seen: set[int]) -> None:
        """Compute, once and before a loop, whatever is the same for all entries."""
        if not term.length:
            self._value(term, None)
        elif id(term) not in seen:
            seen.add(id(term))
            for part in term.parts:
                self._scalars_of(part, seen)

    def _place(self, term: Term) -> int:
        if id(term) not in self._places:
            held = self._columns if term.operation == "column" else self._constants
            self._places[id(term)] = sum(map(len, held))
            held.append(term.content)
        return self._places[id(term)]

    def _load(self, text: str, entry: Entry) -> str:
        if isinstance(entry, str):
            return self._named(text)
        return self._loads.setdefault(text, f"d{len(self._loads)}")

    def _named(self, text: str) -> str:
        self._count += 1
        self._write(f"v{self._count} = {text}")
        return f"v{self._count}"

    def _write(self, line: str) -> None:
        self._lines.append("    " * (len(self._scopes) - 1) + line)


def _block(depth: int, lines: Iterable[str]) -> str:
    return ("\n" + "    " * depth).join(lines) or "pass"


def _work(place: int, entry: Entry) -> str:
    if isinstance(entry, str):
        return f"work[{WIDTH * place} + {WIDTH} * {entry} + point]"
    return f"work[{WIDTH * (place + (entry or 0))} + point]"
