"""z-Tree's output: each line starts with the session, the treatment's number and a table."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from ...environments.logs.cells import to_numbers
from ...environments.logs.columns import plain_ids
from ...environments.logs.tables import (
    TOP_ROWS,
    TextTable,
    is_text,
    name_key,
    named_table,
    read_sheets,
    read_text,
    readable_as,
    split_rows,
)
from ...runtime.errors import InputError, unknown
from .columns import decision_sources, find_column, given_sources, source_names, target_name
from .options import Options

_START = re.compile(
    r'^"?[0-9]{6}_[0-9a-z]+"?([\t;,])"?-?[0-9]+"?\1"?(?:globals|subjects)\b', re.M | re.I
)
_BOOKKEEPING = {
    "globals", "summary", "session", "sessionglobals", "clients", "participations", "treatments",
    "logfile",
}  # fmt: skip

# By its number, each line's cells up to the last filled one, and how many it has in all.
type Lines = dict[int, tuple[list[str], int]]


def ztree_separator(path: Path, encoding: str | None) -> str | None:
    """The separator, if this is z-Tree's text."""
    if not is_text(path):
        return None
    try:
        with path.open(encoding=encoding or "utf-8", errors="replace") as file:
            top = "".join(islice(file, TOP_ROWS))
    except (LookupError, UnicodeError):
        # Reading the whole file reports it.
        return None
    found = _START.search(top.removeprefix("\ufeff"))
    return found[1] if found else None


def is_ztree_sheet(table: TextTable) -> bool:
    """Whether this is z-Tree's text, saved again as a workbook and read as one table."""
    return bool(table.sheet and _START.match("\t".join(table.cells.columns[:3])))


def ztree_tables(path: Path, options: Options, notes: list[str]) -> list[TextTable]:
    """The table that holds the decisions: one for each header that the file has for it."""
    separator = ztree_separator(path, options.encoding) or "\t"
    lines = _lines(path, separator, options.encoding)
    variables: dict[str, dict[str, str]] = defaultdict(dict)
    for cells, _ in lines.values():
        if _is_header(cells):
            variables[cells[2].lower()] |= {name_key(cell): cell for cell in cells[3:]}
    if "subjects" not in variables and not options.table:
        raise InputError(f"{path} has no z-Tree subjects table. Leave --format out.")
    given = given_sources(options)
    action = given.get("action") or next(iter(decision_sources(options).values()), "action")
    # Of a variable for each seat, that of the first stands for all.
    action = re.sub(r"\{partner[^}]*\}", "1", action)
    wanted = {name_key(name): name.strip() for name in source_names(action)[1:]}
    wanted = {} if "action" in map(target_name, options.constants) else wanted
    name = _choose_table(path, variables, wanted, options)
    tables = _read_table(path, lines, name, separator)
    if not tables:
        raise InputError(f"{path} has no rows in its {name} table. Name another with --table.")
    if others := [number for number, (cells, _) in lines.items() if not _is_of(cells, name)]:
        tables[0].left_out[f"not in the {name} table"] = others
    if name != "subjects":
        notes.append(f"z-Tree's table is {name}, with each one's variables from subjects.")
        subjects = _read_table(path, lines, "subjects", separator)
        for table in tables:
            _add_subjects(table, subjects, given.get("participant", "Subject"))
    for table in tables:
        table.leave_out(to_numbers(table.cells.iloc[:, 2]) < 1, "a practice period")
        if not all(find_column(table, name) for name in wanted):
            reason = f"in a treatment without {' and '.join(wanted.values())}"
            table.leave_out(table.cells.session.notna(), reason)
    return tables


def _lines(path: Path, separator: str, encoding: str | None) -> Lines:
    rows: Iterable[list[str]]
    if is_text(path):
        rows = split_rows(read_text(path, encoding), separator)
    else:
        rows = next(iter(read_sheets(path).values())).fillna("").to_numpy().tolist()
    lines = {}
    with readable_as(path, "z-Tree's output"):
        for number, row in enumerate(rows, 1):
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                lines[number] = cells, len(row)
    return lines


def _is_of(cells: list[str], table: str) -> bool:
    return len(cells) > 3 and cells[2].lower() == table


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 3 and cells[3].lower() == "period"


def _choose_table(
    path: Path, variables: dict[str, dict[str, str]], wanted: dict[str, str], options: Options
) -> str:
    """The table that was named, or else the one with the action's variables, subjects first."""
    if options.table and options.table.lower() not in variables:
        raise unknown("table", options.table, variables, f"in {path}")
    among = [options.table.lower()] if options.table else list(variables)
    having = [name for name in among if wanted.keys() <= variables[name].keys()]
    if len(having) == 1 or "subjects" in having:
        return having[0] if len(having) == 1 else "subjects"
    if having:
        raise InputError(f"{path} has the action in {' and '.join(having)}. Choose with --table.")
    # Most of z-Tree's other tables are its own bookkeeping.
    names = dict.fromkeys(
        name
        for table_name in sorted(among, key=lambda name: name != "subjects")
        if options.table or table_name not in _BOOKKEEPING
        for name in variables[table_name].values()
    )
    if "action" in given_sources(options):
        absent = [key for key in wanted if key not in map(name_key, names)] or list(wanted)
        raise unknown("column", wanted[absent[0]], names, f"in {path}")
    raise InputError(
        f"Which variable of {path} is the action? Say so with --column action=NAME. It has: "
        f"{', '.join(list(names)[:60])}{', ...' * (len(names) > 60)}."
    )


def _read_table(path: Path, lines: Lines, name: str, separator: str) -> list[TextTable]:
    blocks: dict[tuple[str, ...], dict[int, list[str]]] = defaultdict(dict)
    header: tuple[str, ...] = ()
    for number, (cells, width) in lines.items():
        if not _is_of(cells, name):
            continue
        if _is_header(cells):
            header = ("session", "ztree_treatment", *cells[3:])
        elif len(cells) > len(header) + 1 or width < len(header) + 1:
            raise InputError(
                f"{path}, row {number}: its cells do not match the header above it. Use the "
                "file as z-Tree wrote it."
            )
        else:
            blocks[header][number] = (cells[:2] + cells[3:] + [""] * len(header))[: len(header)]
    tables = []
    for names, rows in blocks.items():
        table = named_table(path, list(names), pd.DataFrame.from_dict(rows, "index", dtype="str"))
        table.separator = separator
        # z-Tree writes a dash for a variable that was never set.
        table.cells = table.cells.mask(table.cells == "-")
        tables.append(table)
    return tables


def _add_subjects(table: TextTable, subjects: list[TextTable], who: str) -> None:
    """Give each row its maker's group, profit and other variables of that period."""
    if not subjects or not (maker := find_column(table, who)):
        return
    people = pd.concat([table.cells for table in subjects], ignore_index=True)
    people = people[people.ztree_treatment.isin(table.cells.ztree_treatment)]
    people = people.dropna(axis=1, how="all")
    if not (subject := find_column(replace(table, cells=people), "Subject")):
        return
    known, wanted = (
        pd.MultiIndex.from_frame(
            pd.concat([cells.iloc[:, :3], cells[ids]], axis=1).apply(plain_ids)
        )
        for cells, ids in ((people, subject), (table.cells, maker))
    )
    new = [column for column in people if column != subject and not find_column(table, column)]
    found = people[new].set_axis(known)[~known.duplicated()].reindex(wanted)
    table.cells = pd.concat([table.cells, found.set_axis(table.cells.index)], axis=1)
