"""From a file's table to the log's cells: decimal marks, ids, and rows that are no decisions."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import pandas as pd

from ...agents.decisions import DECISIONS
from .cells import NUMBER, Places, by_value, covariate, is_unknown, to_numbers
from .tables import PART_STRIDE, TextTable

ID_COLUMNS = ("session", "participant", "partner", "group")
COUNTS = ("match", "round")
MOVES = ("action", "intended", "others")
AMOUNTS = ("offer", "generous", "selfish")
NUMBERS = (*AMOUNTS, "pie", "payoff")
COLUMNS = (
    "session", "participant", "match", "round", "decision", "partner", "group",
    "intended", "action", "others", *NUMBERS,
)  # fmt: skip
REQUIRED = ("participant", "round", "action")
# A row's label is its table's position times this, plus its label in that table.
TABLE_STRIDE = 2**44
SUMMARY = re.compile(r"(grand )?(totals?|sums?|means?|averages?|sd)\W*", re.IGNORECASE)


class FilePlaces(Places):
    """Names the file, row and column of a cell of `stack(tables)`."""

    def __init__(self, tables: Sequence[TextTable]) -> None:
        self.tables = tables

    def row(self, label: Any) -> str:
        return f"{self.tables[label // TABLE_STRIDE].source}, row {label % PART_STRIDE}"

    def cell(self, label: Any, column: Hashable) -> str:
        table = self.tables[label // TABLE_STRIDE]
        header = table.headers.get(str(column), str(column))
        part = table.parts[label % TABLE_STRIDE // PART_STRIDE]
        return f"{self.row(label)}, column '{part.get(header, header)}'"

    def leave_out(self, labels: pd.Index, reason: str) -> None:
        for label in labels:
            rows = self.tables[label // TABLE_STRIDE].left_out.setdefault(reason, [])
            rows.append(label % PART_STRIDE)


def stack(parts: Sequence[Any]) -> Any:
    """The cells, or one column, of each table as one."""
    parts = [part.set_axis(part.index + at * TABLE_STRIDE) for at, part in enumerate(parts)]
    return pd.concat(parts).astype("str")


def point_decimals(table: TextTable, skip: Collection[str], decimal: str | None = None) -> None:
    """Write numbers with a decimal point. 1,234 is refused unless something shows what it is."""
    marked = {}
    for name, cells in table.cells.items():
        if name not in skip and cells.str.contains("[^0-9A-Za-z_-]").any():
            values = pd.Series(cells.dropna().unique(), dtype="str")
            values = _without_spaces(table, name, values[~is_unknown(values)])
            numeric = values.str.fullmatch(r"[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?")
            if numeric.all() or name in COLUMNS:
                marked[name] = values[numeric & values.str.contains("[.,]")]
    shows = {
        mark: {name for name, values in marked.items() if _is_decimal(values, mark).any()}
        for mark in ".,"
    }
    places = FilePlaces([table])
    for name, values in marked.items():
        cells = table.cells[name]
        doubtful = values.str.contains(",").any() or shows[","] or table.separator == ";"
        if values.empty or not (doubtful or decimal == ","):
            continue
        own = [mark for mark in ".," if name in shows[mark]]
        # Other columns vouch only for their own mark: 1.234 beside 0,5 may be either.
        shared = [
            mark for mark in ".," if shows[mark] and values.str.contains(mark, regex=False).all()
        ]
        marks = [decimal] if decimal else own or shared
        if len(marks) != 1:
            if name in COLUMNS or values.str.fullmatch(r"-?[0-9]+[.,][0-9]{3}").all():
                places.refuse(
                    cells.isin(values),
                    cells,
                    "{} leaves the decimal mark in doubt. Import with --decimal . or --decimal ,",
                )
            continue
        mark, other = marks[0], "," if marks[0] == "." else "."
        grouped = rf"[-+]?[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}})+(?:[{mark}][0-9]*)?"
        stray = values[values.str.contains(other, regex=False)]
        stray = stray[~stray.str.fullmatch(grouped)]
        if name in COLUMNS:
            problem = f"{{}} does not fit the decimal mark '{mark}'. Use one mark throughout."
            places.refuse(cells.isin(stray), cells, problem)
        if stray.empty:
            plain = cells.str.replace(other, "", regex=False).str.replace(mark, ".", regex=False)
            table.cells[name] = plain.where(cells.isin(values), cells)


def _without_spaces(table: TextTable, name: str, values: pd.Series) -> pd.Series:
    """In a column of numbers, write 1 250,5 and 1'250.5 without the marks between thousands."""
    gap = "[ \u00a0\u2009\u202f'\u2019]"
    spaced = values.str.fullmatch(f"[-+]?[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+(?:[.,][0-9]+)?")
    if not spaced.any():
        return values
    plain = values.str.fullmatch("[-+]?[0-9.,]+")
    # A column of nothing but 123 456 may hold codes.
    numeric = (spaced | plain).all() and (plain.any() or values.str.contains("[.,]").any())
    if not numeric and name not in COLUMNS:
        return values
    cells = table.cells[name]
    table.cells[name] = cells.mask(
        cells.isin(values[spaced]), cells.str.replace(gap, "", regex=True)
    )
    return values.mask(spaced, values.str.replace(gap, "", regex=True))


def _is_decimal(values: pd.Series, mark: str) -> pd.Series:
    """Whether the mark cannot be a thousands separator."""
    other = "," if mark == "." else "."
    decimal = rf"[-+]?(?:[0-9]*|[0-9]{{1,3}}(?:[{other}][0-9]{{3}})+)[{mark}][0-9]+(?:[eE].+)?"
    thousands = rf"[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}"
    return values.str.fullmatch(decimal) & ~values.str.fullmatch(thousands)


def leave_out_footer(table: TextTable) -> None:
    """Totals and remarks below the data. A row like them among the data is an error, later."""
    # A row of the file may have become several, one for each of its moves.
    rows = table.cells.index % PART_STRIDE
    tail = table.cells[~rows.duplicated(keep="last")].tail(50)
    count = 0
    for _, row in tail[::-1].iterrows():
        numbered = re.fullmatch(NUMBER, str(row["round"]))
        alone = (tail.participant == row.participant).sum() <= 1
        summary = any(map(SUMMARY.fullmatch, [*row.dropna().head(1), str(row.participant)]))
        # A player's move without a round is a fault in the data, not a remark.
        moved = not alone and pd.notna(row.action) and not summary
        if moved or (numbered and not (alone and summary)):
            break
        count += 1
    if count < len(tail):
        footer = rows.isin(tail.tail(count).index % PART_STRIDE)
        table.leave_out(footer, "below the data, and no round of play")


def settle_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Ids as their owners mean them, and covariates as numbers where they are numbers."""
    settled = {name: covariate(cells[name]) for name in cells if name not in COLUMNS}
    settled |= {name: by_value(cells[name], plain_ids) for name in ID_COLUMNS if name in cells}
    cells = pd.DataFrame({name: settled.get(name, cells[name]) for name in cells})
    if "group" in cells:
        cells["group"] = cells.group.mask(is_unknown(cells.group))
    if "partner" in cells:
        # NA is a partner only where somebody is called that.
        nobody = is_unknown(cells.partner) & ~cells.partner.isin(cells.participant.unique())
        cells["partner"] = cells.partner.mask(nobody)
    if "decision" in cells:
        cells["decision"] = by_value(cells.decision, _decision_names)
    for name in COUNTS:
        if name in cells:
            values = by_value(cells[name], to_numbers)
            cells[name] = values if values.notna().all() else cells[name]
    return cells


def plain_ids(ids: pd.Series) -> pd.Series:
    """Programs that hold ids as floats write 7 as 7.0."""
    return ids.str.replace(r"^(-?[0-9]+)[.,]0$", r"\1", regex=True)


def check_ids(ids: pd.Series, places: Places) -> None:
    distinct = pd.Series(ids.dropna().unique(), dtype="str")
    rounded = distinct[distinct.str.fullmatch(r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")]
    if len(rounded):
        places.refuse(
            ids.isin(rounded),
            ids,
            "a spreadsheet has rounded this id to {}, which can merge people. Format ids as text.",
        )


def loose_ids(ids: pd.Series) -> pd.Series:
    """Without case, leading zeros and a full stop, which typists and spreadsheets change."""
    plain = ids.str.normalize("NFKC").str.lower().str.rstrip(".")
    return plain.str.replace(r"^0+([0-9])", r"\1", regex=True)


def _decision_names(names: pd.Series) -> pd.Series:
    return names.mask(names.str.lower().isin(DECISIONS), names.str.lower())
