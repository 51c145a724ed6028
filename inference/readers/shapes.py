"""Tables without a row per decision: a column per round, seat or decision, or a row per pair."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...environments.logs.cells import by_value, shown, to_numbers
from ...environments.logs.columns import SUMMARY, plain_ids
from ...environments.logs.partners import WHEN
from ...environments.logs.tables import PART_STRIDE, TextTable, name_key, plain_name
from ...runtime.errors import InputError
from .account import counted
from .columns import (
    decision_sources,
    field_name,
    find_column,
    given_sources,
    need_column,
    source_names,
)
from .options import Options
from .reading import Reading
from .roles import FIRST, participant_moves_first

_SLOT = re.compile(r"\{(round|match|partner)(?::([0-9]+)\.\.([0-9]+))?\}")
# The number in a column's name that says whom a move is toward.
SEAT = "@seat"

# The numbers in a column's name, by what they count.
type Numbers = tuple[tuple[str, int], ...]
# A part's columns of the file, and its values that hold for every row, by their new names.
type Part = tuple[Mapping[str, str], Mapping[str, str]]


def stack_parts(table: TextTable, parts: Sequence[Part], without: Collection[str] = ()) -> None:
    """Give each row once for each part, with the columns that no part has in all of them."""
    fields = list(dict.fromkeys(name for own, values in parts for name in (*own, *values)))
    spent = {*without, *fields, *(column for own, _ in parts for column in own.values())}
    rows, stride = table.cells.index, PART_STRIDE * len(table.parts)
    index = pd.Index(np.add.outer(np.arange(len(parts)) * stride, rows).ravel())
    blank = pd.Series(None, rows, dtype="str")

    def stacked(frame: pd.DataFrame) -> pd.DataFrame:
        shared = frame.drop(columns=list(spent), errors="ignore")
        new = {
            name: pd.concat([frame.get(own.get(name, ""), blank) for own, _ in parts]).array
            for name in fields
        }
        shared = shared.iloc[np.tile(np.arange(len(rows)), len(parts))].set_axis(index)
        return pd.concat([shared, pd.DataFrame(new, index)], axis=1)

    if not table.labels.empty:
        labels = {name: table.labels_of(name) for name in table.cells}
        table.labels = stacked(pd.DataFrame(labels)).dropna(axis=1, how="all")
    table.cells = stacked(table.cells)
    for name in dict.fromkeys(name for _, values in parts for name in values):
        each = pd.array([values.get(name) for _, values in parts], dtype="str")
        table.cells[name] = each.repeat(len(rows))
    table.parts = [
        earlier | {name: earlier.get(column, column) for name, column in own.items()}
        for own, _ in parts
        for earlier in table.parts
    ]
    table.headers = {}


def patterns(options: Options) -> list[str]:
    """The names such as `choice_{round}` among the sources."""
    names = (name for source in options.columns.values() for name in source_names(source)[1:])
    return [name for name in dict.fromkeys(map(str.strip, names)) if _SLOT.search(name)]


def likely_names(options: Options) -> set[str]:
    """Columns that the patterns may stand for, by which to know the header."""
    return {_SLOT.sub(str(number), name) for name in patterns(options) for number in range(100)}


def _numbered(table: TextTable, pattern: str) -> dict[Numbers, str]:
    slots = _SLOT.findall(pattern)
    if not slots:
        return {(): need_column(table, pattern)}
    if len({slot for slot, *_ in slots}) < len(slots):
        raise InputError(f"'{pattern}' has a name in braces twice. Write each once.")
    *before, last = map(re.escape, _SLOT.split(name_key(pattern).removeprefix("player."))[::4])
    regex = re.compile("([0-9]+)".join([*before, last]))
    found: dict[Numbers, str] = {}
    for name in table.cells:
        if fits := regex.fullmatch(name_key(plain_name(name))):
            numbers = list(zip(slots, map(int, fits.groups()), strict=True))
            if all(not low or int(low) <= at <= int(high) for (_, low, high), at in numbers):
                key = tuple(sorted((slot, at) for (slot, *_), at in numbers))
                if found.setdefault(key, name) != name:
                    raise InputError(
                        f"'{found[key]}' and '{name}' of {table.source} have the same number. "
                        "Rename one."
                    )
    if not found:
        raise InputError(
            f"No column of {table.source} is like '{pattern}', with a number in the braces' place. "
            f"It has: {', '.join(table.cells.columns[:40])}."
        )
    return found


def _families(table: TextTable) -> dict[str, dict[Numbers, str]]:
    """Columns whose names differ in one number, by their pattern."""
    families: dict[str, dict[Numbers, str]] = defaultdict(dict)
    for name in table.cells:
        for number in re.finditer("[0-9]+", name):
            pattern = f"{name[: number.start()]}{{round}}{name[number.end() :]}"
            families[pattern][(("round", int(number[0])),)] = name
    return families


def split_columns(table: TextTable, reading: Reading) -> None:
    """A row for each column of moves. A pattern's column has the pattern as its name."""
    options, given = reading.options, given_sources(reading.options)
    columns = {pattern: _numbered(table, pattern) for pattern in patterns(options)}
    action = next((pattern for pattern in columns if pattern in given.get("action", "")), "")
    moves = {name: _numbered(table, source) for name, source in decision_sources(options).items()}
    moves = moves or {"": columns.get(action, {})}
    keys = {key for found in moves.values() for key in found}
    slots = {slot for key in keys for slot, _ in key}
    for pattern in columns:
        if lacking := {slot for slot, *_ in _SLOT.findall(pattern)} - slots:
            raise InputError(f"With '{pattern}', the action has {{{min(lacking)}}} too. Add it.")
    for slot in slots:
        if slot in map(name_key, options.constants) or given.get(slot, "@order") != "@order":
            raise InputError(f"The action gives the {slot} already. Leave the other {slot} out.")
        if slot not in given and (column := find_column(table, slot)):
            table.cells = table.cells.rename(columns={column: f"original_{slot}"})
    names = [found[key] for found in moves.values() for key in sorted(found)]
    listed = names if len(names) <= 12 else [*names[:6], "...", *names[-6:]]
    reading.steps.append(f"The moves are in {counted(len(names), 'column')}: {', '.join(listed)}.")
    if "round" in slots:
        totals = table.cells.iloc[:, 0].str.fullmatch(SUMMARY.pattern, case=False)
        table.leave_out(totals[::-1].cummin()[::-1], "below the data, and no round of play")
        table.leave_out(table.cells[names].isna().all(axis=1), "with no decision in any round")
        columns |= _other_series(table, columns, keys, reading)
    parts = []
    for decision, found in moves.items():
        for key in sorted(found):
            own = {
                pattern: name
                for pattern, numbered in columns.items()
                if pattern not in decision_sources(options).values()
                and (name := numbered.get(_only(key, next(iter(numbered)))))
            }
            values = {SEAT if slot == "partner" else slot: str(at) for slot, at in key}
            values = {name: value for name, value in values.items() if name not in given}
            if decision:
                own, values = own | {"action": found[key]}, values | {"decision": decision}
            parts.append((own, values))
    stack_parts(table, parts, [name for found in columns.values() for name in found.values()])


def _only(numbers: Numbers, like: Numbers) -> Numbers:
    return tuple((slot, at) for slot, at in numbers if slot in dict(like))


def _other_series(
    table: TextTable,
    columns: Mapping[str, dict[Numbers, str]],
    keys: set[Numbers],
    reading: Reading,
) -> dict[str, dict[Numbers, str]]:
    """The other columns that come once for each round, such as times, as one covariate each."""
    options = reading.options
    named = [name for source in options.columns.values() for name in source_names(source)]
    named += [*options.keep, *options.missed_where, *options.first_mover, *options.keep_columns]
    named += [item.rpartition("=")[0] for item in options.missing]
    named += [name for found in columns.values() for name in found.values()]
    taken = set(map(name_key, named))
    series = {
        pattern.replace("{round}", "round"): found
        for pattern, found in _families(table).items()
        if found.keys() == keys
        and len(keys) > 2
        and taken.isdisjoint(map(name_key, found.values()))
    }
    if series:
        reading.steps.append(f"Other columns for each round are in {', '.join(series)}.")
    return series


def with_seats_named(cells: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """`partner` for moves toward a seat: whoever has that seat in the group, or else that id."""
    seat = next((name for name in cells if field_name(name) in ("seat", "id_in_group")), None)
    keys = list(cells.columns.intersection([*WHEN, "group"]))
    own = by_value(cells[seat or "participant"].astype("str"), plain_ids).rename(SEAT)
    toward, seats = cells.pop(SEAT), cells[[*keys, "participant"]].assign(**{SEAT: own})
    seats, places = seats.drop_duplicates(), reading.places
    cure = "Give each row's own seat with --column seat=NAME, and its `group`."
    named = own.rename(seat or "participant")
    places.refuse(~own.isin(toward.dropna()), named, f"no column of moves is for seat {{}}. {cure}")
    twice = seats.duplicated([*keys, SEAT]).reindex(cells.index, fill_value=False)
    places.refuse(twice, named, f"two of one group have the seat {{}}. {cure}")
    wanted = cells[keys].assign(**{SEAT: toward})
    partner = wanted.merge(seats, "left", [*keys, SEAT]).participant.set_axis(cells.index)
    void = toward.notna() & (partner.isna() | (toward == own))
    places.refuse(
        void & (to_numbers(cells.action) > 0),
        cells.action,
        "{} goes to the player's own seat, or to an empty one. Number the columns by the seats "
        "of the whole group.",
    )
    # What a row says of the whole round stays with its other moves.
    for name in cells.columns.intersection(["payoff", "others"]):
        if not _SLOT.search(reading.sources.get(name, "")):
            cells[name] = cells[name].mask(toward.notna())
    return cells.assign(partner=partner)[~void]


def rounds_hint(table: TextTable, action: str | None) -> str:
    """How to read numbered columns as rounds: those like `action`, or else the most numerous."""
    families = {pattern: list(found.values()) for pattern, found in _families(table).items()}
    column = action and find_column(table, action)
    found = {family: names for family, names in families.items() if not column or column in names}
    pattern = max(reversed(found), key=lambda family: len(found[family]), default="")
    names = found.get(pattern, [])
    if column:
        moves = table.cells[column].dropna()
        names = [name for name in names if table.cells[name].isin(moves).any()]
    if len(names) < 2:
        return ""
    listed = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
    return f"Are {listed} one column per round? Then give --column 'action={pattern}'."


def both_sides(table: TextTable, options: Options) -> list[TextTable]:
    """A table of pairs from each side. In the second, `partner_NAME` and `NAME` change places."""
    first = participant_moves_first(table, options)
    if "partner" not in table.cells or (first is None and "others" not in table.cells):
        raise InputError(
            "With a row per pair, name the second person with --column partner=NAME, and "
            "their move with --column others=NAME."
        )
    places = {"participant": "partner"} | ({"action": "others"} if first is None else {})
    places |= {name: f"partner_{name}" for name in table.cells if f"partner_{name}" in table.cells}
    places |= {new: old for old, new in places.items()}
    # The first person's own values say nothing about the second's.
    personal = [column for column in ("payoff", "intended") if column not in places]
    cells = table.cells.drop(columns=personal, errors="ignore").rename(columns=places)
    sides = [table.cells, cells[cells.participant.notna()]]
    if first is None:
        sides = [side.drop(columns="others") for side in sides]
    elif FIRST in table.cells:
        raise InputError("In a row per pair, name the first mover with --column participant=NAME.")
    else:
        sides = [side.assign(**{FIRST: str(first != at)}) for at, side in enumerate(sides)]
    headers = {places.get(name, name): header for name, header in table.headers.items()}
    return [
        replace(table, cells=sides[0]),
        replace(table, cells=sides[1], headers=headers, left_out={}),
    ]


def ask_about_pairs(log: pd.DataFrame, reading: Reading) -> None:
    """Partners whose moves are known but who have no rows are either programs or lost people."""
    if "partner" not in log or "others" not in log or "offer" in log or reading.options.row_per:
        return
    met = log[log.partner.notna() & log.others.notna()]
    turns = pd.MultiIndex.from_frame(log[[*WHEN, "participant"]])
    if met.empty or met.partner.str.contains("|", regex=False).any():
        return
    if pd.MultiIndex.from_frame(met[[*WHEN, "partner"]]).isin(turns).any():
        return
    # A program meets many people, or says what it is.
    shared = met.duplicated([*WHEN, "partner"]).any()
    programs = shared or met.partner.str.contains("bot|computer|program", case=False).all()
    if not (programs or reading.is_log) or met.partner.isin(log.participant).any():
        reading.ask(
            f"Partners such as {shown(met.partner.iloc[0])} have moves, but no rows of their own. "
            "Is each row a pair of participants? Then import with --row-per pair. If the partners "
            "are programs or are not to be studied, add --row-per person."
        )
