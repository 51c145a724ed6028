"""Reading text, workbooks and data frames as tables of text, with their rows' numbers."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ...runtime.errors import InputError
from ...runtime.storage import restore_text
from ..limits import MAX_FILE_BYTES, MAX_LOG_ROWS
from .cells import text
from .formats import READERS, Frames, refuse_foreign

# How far down the header is looked for.
TOP_ROWS = 50
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PARQUET = (".parquet", ".pq")
# Where a file's row gives several, the label of each is its part times this, plus the row's number.
PART_STRIDE = 2**26

type Rows = list[list[str]]


@dataclass
class TextTable:
    """Trimmed text, NaN where empty, indexed by the row numbers that a spreadsheet would show."""

    path: Path
    cells: pd.DataFrame
    sheet: str | None = None
    separator: str | None = None
    # What the file calls each column that has been renamed.
    headers: dict[str, str] = field(default_factory=dict)
    # Row numbers, by the reason for leaving them out.
    left_out: dict[str, list[int]] = field(default_factory=dict)
    # The value labels of Stata, SPSS or R, cell by cell, under the file's names.
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    # For each part, the file's column behind each of those that were stacked.
    parts: list[dict[str, str]] = field(default_factory=lambda: [{}])

    @property
    def source(self) -> str:
        return f"{self.path}, sheet '{self.sheet}'" if self.sheet else str(self.path)

    def leave_out(self, rows: Any, reason: str) -> None:
        rows = np.asarray(rows)
        if rows.any():
            self.left_out.setdefault(reason, []).extend(self.cells.index[rows] % PART_STRIDE)
            self.cells = self.cells[~rows]

    def labels_of(self, name: str) -> pd.Series:
        """The label of each cell of a column, where it has one."""
        labels = self.labels.get(self.headers.get(name, name), pd.Series(dtype="str"))
        return labels.reindex(self.cells.index)


@lru_cache(2**16)
def name_key(name: object) -> str:
    """A column's name without its case, and with spaces and underscores alike."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", str(name)).strip().casefold())


def check_file(path: Path) -> None:
    """Refuse a file that is absent, empty or too large, before reading it."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Save or copy it again.")
    _check_size(path, path.stat().st_size)


def _check_size(path: Path, size: int, rows: int = 0) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} holds {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Split it."
        )
    if rows > MAX_LOG_ROWS:
        raise InputError(f"{path} has {rows:,} rows, and the limit is {MAX_LOG_ROWS:,}. Split it.")


def read_text(path: Path, encoding: str | None = None) -> str:
    check_file(path)
    cure = "Save it as UTF-8, or import it with --encoding, such as cp1252 or utf-16."
    try:
        content = path.read_text(encoding=encoding or "utf-8")
    except UnicodeError:
        raise InputError(f"{path} is not {encoding or 'UTF-8'} text. {cure}") from None
    except LookupError:
        raise InputError(f"There is no text encoding '{encoding}'. {cure}") from None
    if "\0" in content:
        raise InputError(f"{path} is not {encoding or 'UTF-8'} text. {cure}")
    return content.removeprefix("\ufeff")


def is_text(path: Path) -> bool:
    """z-Tree and others call their text files .xls, so a workbook is known by its first bytes."""
    check_file(path)
    refuse_foreign(path)
    with path.open("rb") as file:
        workbook = file.read(4) in (_ZIP, _OLD_EXCEL)
    return not workbook and path.suffix.lower() not in (*_PARQUET, *READERS)


def has_encoding(path: Path) -> bool:
    """Whether the file's text may be in an encoding that it does not state."""
    return is_text(path) or path.suffix.lower() in READERS.keys() - {".dta"}


def read_tables(
    path: Path, expected: Collection[str], encoding: str | None = None
) -> list[TextTable]:
    """The file's table, or one per sheet. The header is the row with most `expected` names."""
    wanted = {name_key(name) for name in expected}
    if is_text(path):
        return [parse_text(path, read_text(path, encoding), wanted)]
    if path.suffix.lower() in (*_PARQUET, *READERS):
        frames = _read_frames(path, encoding)
        return [frame_table(frame, path, name, first_row=1) for name, frame in frames.items()]
    tables = []
    for sheet, grid in read_sheets(path).items():
        top = grid.head(TOP_ROWS).fillna("").to_numpy().tolist()
        at = _find_header(top, wanted)[1]
        table = named_table(path, top[at], grid.iloc[at + 1 :], sheet)
        _note_title(table, top[:at])
        tables.append(table)
    return tables


@contextmanager
def readable_as(path: Path, kind: str) -> Iterator[None]:
    """The libraries raise errors of many unrelated types for a damaged file."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read as {kind} ({error}). Save it again.") from None


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """The cells of a workbook's sheets, but for empty sheets."""
    with readable_as(path, "an Excel workbook"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_size(path, sum(part.file_size for part in archive.infolist()))
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    grids = {
        name: grid.apply(text).set_axis(grid.index + 1)
        for name, grid in sheets.items()
        if len(grid)
    }
    if not grids:
        raise InputError(f"{path} has only empty sheets. Save it again.")
    return grids


def _read_frames(path: Path, encoding: str | None) -> Frames:
    kind, read = READERS.get(path.suffix.lower(), ("Parquet", _read_parquet))
    with readable_as(path, kind):
        return read(path, encoding)


def _read_parquet(path: Path, encoding: str | None) -> Frames:
    facts = pyarrow.parquet.read_metadata(path)
    size = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
    _check_size(path, size, facts.num_rows)
    return {None: pd.read_parquet(path)}


def frame_table(
    frame: pd.DataFrame, path: Path, sheet: str | None = None, first_row: int = 0
) -> TextTable:
    """A data frame as the text that a CSV file of it would hold. A named index is a column."""
    labels = frame.attrs.get("value_labels", {})
    frame = frame.reset_index([name for name in frame.index.names if name not in (None, *frame)])
    frame = frame.set_axis(range(first_row, first_row + len(frame)))
    frame.attrs = {}
    table = named_table(path, list(frame), frame, sheet)
    named = {name: text(frame[name].map(labels[name])) for name in labels if name in table.cells}
    table.labels = pd.DataFrame(named)
    return table


def parse_text(path: Path, content: str, wanted: Collection[str]) -> TextTable:
    """Delimited text. The separator is the one under which a row looks most like a header."""
    _check_size(path, 0, content.count("\n"))
    head = "\n".join(content.split("\n", 4 * TOP_ROWS)[: 4 * TOP_ROWS])
    with readable_as(path, "a table"):
        tops = {mark: list(islice(split_rows(head, mark), TOP_ROWS)) for mark in "\t;, "}
        found = {candidate: _find_header(top, wanted) for candidate, top in tops.items()}
        if max(found[mark][0][1] for mark in "\t;,") > 1:
            del found[" "]
        separator = max(found, key=lambda mark: found[mark][0])
        at = found[separator][1]
        above = split_rows(head, separator)
        header = list(islice(above, at + 1))[-1]
        body = "".join(content.split("\n", above.line_num)[above.line_num :])
        grid, notes = _parse_body(path, body, separator, header, first_row=at + 2)
    table = named_table(path, header, grid)
    table.separator = separator
    _note_title(table, tops[separator][:at])
    if notes:
        table.left_out["not a row of the table"] = notes
    if "'" in content:
        table.cells = restore_text(table.cells)
    return table


def split_rows(content: str, separator: str) -> Any:
    """A `csv.reader`, for text whose rows differ in length."""
    # A cell may hold a whole web page, or a picture.
    csv.field_size_limit(2**31 - 1)
    return csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)


def _find_header(top: Rows, wanted: Collection[str]) -> tuple[tuple[int, int], int]:
    """The best row's count of wanted names and of filled cells, and its position."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    if not any(filled):
        return (0, 0), 0
    # A title has few cells.
    wide = [at for at, count in enumerate(filled) if count > max(filled) / 2]
    named = [len({name_key(cell) for cell in row}.intersection(wanted)) for row in top]
    at = named.index(max(named)) if max(named) > 1 else max(wide, key=named.__getitem__)
    return (named[at], filled[at]), at


def _parse_body(
    path: Path, body: str, separator: str, header: list[str], first_row: int
) -> tuple[pd.DataFrame, list[int]]:
    """The cells under the header, and the numbers of the rows that hold only a remark."""
    width = len(header)
    uneven: dict[int, list[str]] = {}
    # Arrow is much faster, but takes neither runs of spaces nor a space before a quote.
    if separator == " " or f'{separator} "' in body or not body.strip():
        uneven = dict(enumerate(split_rows(body, separator), first_row))
        grid = pd.DataFrame(columns=range(width), dtype="str")
    else:

        def set_aside(row: Any) -> str:
            uneven[first_row + row.number - 1] = next(split_rows(row.text, separator))
            return "skip"

        names = [str(column) for column in range(width)]
        grid = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).to_pandas()
        rows = pd.RangeIndex(first_row, first_row + len(grid) + len(uneven))
        grid = grid.set_axis(rows.difference(list(uneven))).set_axis(range(width), axis=1)
    named = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
    notes, mended = [], {}
    for number, cells in uneven.items():
        filled = [at for at, cell in enumerate(cells) if cell.strip()]
        if len(cells) >= named and max(filled, default=0) < width:
            mended[number] = (cells + [""] * width)[:width]
        elif filled == [0] and "\n" not in cells[0]:
            notes.append(number)
        elif filled:
            raise InputError(
                f"{path}, row {number}: it has {len(cells)} cells and the header has {named}, so "
                f"its values may be in the wrong columns. Look for a stray or missing "
                f"{separator!r} or quote, or a row that is cut short."
            )
    if mended:
        extra = pd.DataFrame.from_dict(mended, orient="index", dtype="str")
        grid = pd.concat([grid, extra]).sort_index()
    if '"' in body and width > 1 and (rows := list(_swallowing(grid, body, separator))):
        raise InputError(
            f"{path}, row {rows[0]}: a quote opens and swallows the next rows. Close it."
        )
    return grid, notes


def _swallowing(grid: pd.DataFrame, body: str, separator: str) -> Iterator[int]:
    """The rows with a cell whose line breaks come from a stray quote, and not from its text."""
    last = grid.shape[1] - 1
    whole_row = f"\n(?:[^\n{separator}]*{separator}){{{max(last, 2)}}}"
    for at, (_, column) in enumerate(grid.items()):
        place = 0
        for number, cell in column[column.str.contains(whole_row)].items():
            place = body.find('"' + cell.replace('"', '""') + '"', place)
            # A second stray quote closes the first, and leaves just the separators of whole rows.
            first, *between, final = (line.count(separator) for line in cell.split("\n"))
            if place < 0 or (first == last - at and final == at and set(between) <= {0, last}):
                yield number


def named_table(
    path: Path, header: list[str], grid: pd.DataFrame, sheet: str | None = None
) -> TextTable:
    """The grid under its header, without empty rows, empty nameless columns or repeated headers.

    Columns that differ, and have exactly one name, become NAME#1, NAME#2 and so on.
    """
    found: dict[str, list[pd.Series]] = {}
    for position, (written, (_, cells)) in enumerate(zip(header, grid.items(), strict=True), 1):
        name, cells = unicodedata.normalize("NFC", str(written).strip()), _composed(text(cells))
        if name or cells.notna().any():
            twins = found.setdefault(name or f"column_{position}", [])
            twins += [] if any(map(cells.equals, twins)) else [cells]
    columns = {
        name + f"#{number}" * (len(twins) > 1): cells
        for name, twins in found.items()
        for number, cells in enumerate(twins, 1)
    }
    frame = pd.DataFrame(columns, index=grid.index)
    table = TextTable(path, frame[frame.notna().any(axis=1)], sheet)
    repeats = np.full(len(table.cells), len(columns) > 1)
    for name in list(columns)[-2:]:
        repeats &= (table.cells[name] == plain_name(name)).to_numpy()
    table.leave_out(repeats, "repeats the header")
    return table


def plain_name(name: str) -> str:
    """Without the number that tells it from its twins."""
    return re.sub("#[0-9]+$", "", name)


def name_columns(table: TextTable, names: Collection[str]) -> None:
    """Give these names to the columns that have them in any case. Twins of them are refused."""
    for column in table.cells:
        if (key := name_key(plain_name(column))) in names:
            if key in table.headers:
                raise InputError(f"{table.source} has two columns called '{key}'. Rename one.")
            table.headers[key] = column
    table.cells = table.cells.rename(columns={old: new for new, old in table.headers.items()})


def _composed(cells: pd.Series) -> pd.Series:
    """An accent may be stored after its letter, and East Asian keyboards type wide digits."""
    if cells.dropna().str.isascii().all():
        return cells
    wide = cells.str.fullmatch("[!-~\uff01-\uff5e]+")
    return cells.str.normalize("NFC").mask(wide, cells[wide].str.normalize("NFKC"))


def _note_title(table: TextTable, above: Rows) -> None:
    rows = [number for number, cells in enumerate(above, 1) if "".join(cells).strip()]
    if rows:
        table.left_out["above the header"] = rows
