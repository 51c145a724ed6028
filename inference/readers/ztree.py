"""z-Tree's output: each line starts with the session, the treatment's number and a table."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import pandas as pd

from ...agents.errors import InputError
from ...environments.logs.cells import to_numbers
from ...environments.logs.tables import (
    TOP_ROWS,
    Table,
    is_text,
    named_table,
    read_sheets,
    read_text,
    readable_as,
    split_rows,
)

_START = re.compile(
    r'^"?[0-9]{6}_[0-9a-z]+"?([\t;,])"?-?[0-9]+"?\1"?(?:globals|subjects)\b', re.M | re.I
)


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


def is_ztree_sheet(table: Table) -> bool:
    """Whether this is z-Tree's text, saved again as a workbook and read as one table."""
    return bool(table.sheet and _START.match("\t".join(table.cells.columns[:3])))


def ztree_tables(path: Path, encoding: str | None) -> list[Table]:
    """The `subjects` table: one for each header that the file has for it."""
    separator = ztree_separator(path, encoding) or "\t"
    lines: Iterable[list[str]]
    if is_text(path):
        lines = split_rows(read_text(path, encoding), separator)
    else:
        lines = next(iter(read_sheets(path).values())).fillna("").to_numpy().tolist()
    blocks: dict[tuple[str, ...], dict[int, list[str]]] = defaultdict(dict)
    left_out: dict[str, list[int]] = defaultdict(list)
    header: tuple[str, ...] = ()
    with readable_as(path, "z-Tree's output"):
        for number, line in enumerate(lines, 1):
            cells = [cell.strip() for cell in line]
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) < 4 or cells[2].lower() != "subjects":
                left_out["not in the subjects table"] += [number] * bool(cells)
            elif cells[3].lower() == "period":
                header = ("session", "ztree_treatment", *cells[3:])
            elif len(cells) > len(header) + 1 or len(line) < len(header) + 1:
                raise InputError(
                    f"{path}, row {number}: its cells do not match the header above it. Use the "
                    "file as z-Tree wrote it."
                )
            else:
                blocks[header][number] = (cells[:2] + cells[3:] + [""] * len(header))[: len(header)]
    if not blocks:
        raise InputError(f"{path} has no z-Tree subjects table. Leave --format out.")
    tables = []
    for names, rows in blocks.items():
        table = named_table(path, list(names), pd.DataFrame.from_dict(rows, "index", dtype="str"))
        table.separator = separator
        # z-Tree writes a dash for a variable that was never set.
        table.cells = table.cells.mask(table.cells == "-")
        table.leave_out(to_numbers(table.cells[names[2]]) < 1, "a practice period")
        tables.append(table)
    tables[0].left_out |= {reason: rows for reason, rows in left_out.items() if rows}
    return tables
