"""From the paths that the user names to tables with the log's columns."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from glob import glob
from itertools import compress
from pathlib import Path

import pandas as pd

from ...environments.limits import MAX_FILE_BYTES, MAX_LOG_ROWS
from ...environments.logs.columns import ID_COLUMNS, REQUIRED, leave_out_footer, point_decimals
from ...environments.logs.tables import (
    TextTable,
    check_file,
    frame_table,
    has_encoding,
    name_key,
    read_tables,
)
from ...runtime.errors import InputError, unknown
from .absences import MISSED, meeting
from .account import KEY_SUFFIX, counted
from .bids import bids_files, check_tasks, keep_names, spare_tables
from .bids_order import in_time_order
from .columns import (
    TARGETS,
    chosen_sources,
    decision_sources,
    find_column,
    given_sources,
    keep_rows,
    map_columns,
    mark_missing,
    source_names,
)
from .layouts import HEADER_NAMES, LAYOUTS, check_layout_options, lengthen, recognise
from .options import Options
from .reading import Reading
from .roles import FIRST
from .shapes import both_sides, likely_names, rounds_hint
from .ztree import is_ztree_sheet, ztree_separator, ztree_tables

type Files = Path | str | Iterable[Path | str]

_TABLES = (".csv", ".tsv", ".xls", ".xlsx", ".parquet", ".dta")
# In a folder these may be an analysis's own, so they count only where it has none of the others.
_SAVED = (".sav", ".zsav", ".rds", ".rda")
_MEANINGFUL = set(map(name_key, (*TARGETS, *HEADER_NAMES)))
_QUIT = "of someone who quit before the first move"


def _tables_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes
        and path.name[0] not in ".~"
        and not path.name.endswith(KEY_SUFFIX)
    ]


def find_files(files: Files) -> list[Path]:
    """Folders and patterns, spelled out."""
    paths: list[Path] = []
    for path in map(Path, [files] if isinstance(files, str | os.PathLike) else files):
        if path.is_dir():
            found = bids_files(path) or _tables_in(path, _TABLES) or _tables_in(path, _SAVED)
            if not found:
                raise InputError(f"The folder {path} holds no tables. Name the files.")
        else:
            # Windows' shells leave patterns to the program.
            found = [] if path.exists() else list(map(Path, glob(str(path))))  # noqa: PTH207
        paths += sorted(found or [path], key=_natural)
    if not paths:
        raise InputError("No file was given. Name at least one.")
    seen = set()
    for path in paths:
        if len(paths) == 1 or not path.is_file():
            check_file(path)
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice. Name it once.")
        seen.add(path.resolve())
    if (size := sum(path.stat().st_size for path in paths)) > MAX_FILE_BYTES:
        raise InputError(
            f"The files hold {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Read fewer."
        )
    return paths


def _natural(path: Path) -> list[str]:
    """Sorts run-2 before run-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", str(path))]


def read_files(files: Files | pd.DataFrame, reading: Reading) -> None:
    """Fill in the reading's layout, its sources, and its tables, with the log's columns."""
    options, notes = reading.options, reading.steps
    if isinstance(files, pd.DataFrame):
        paths, table = [], frame_table(files, Path("the DataFrame"))
        found = [(table, options.format or recognise(table, options))]
    else:
        paths = find_files(files)
        found = [pair for path in paths for pair in _open(path, options, notes)]
    tables = [table for table, _ in found]
    reading.unread = spare_tables(tables) or _abandoned(tables, options)
    found = [pair for pair in found if not any(pair[0] is table for table in reading.unread)]
    first, layout = found[0]
    for table, other in found:
        if other != layout:
            raise InputError(
                f"{first.source} looks like {LAYOUTS[layout].label}, and {table.source} like "
                f"{LAYOUTS[other].label}. Import each kind by itself, then read the logs together."
            )
    reading.layout, tables = layout, [table for table, _ in found]
    texts = [*{table.path for table in tables} & {*paths}, options.participants, options.sessions]
    if options.encoding and not any(map(has_encoding, filter(None, texts))):
        raise InputError(f"{first.source} is not text, so --encoding has no effect. Leave it out.")
    if not paths and (options.sheets or layout == "ztree"):
        raise InputError("--sheet and --format ztree are for files. Leave them out.")
    check_layout_options(layout, first.source, options)
    _check_labels(tables, layout, options)
    if layout == "bids":
        check_tasks(tables)
        tables.sort(key=lambda table: _natural(Path(table.path.name)))
        tables = in_time_order(tables, options)
    if sum(len(table.cells) for table in tables) > MAX_LOG_ROWS:
        raise InputError(f"The files have more than {MAX_LOG_ROWS:,} rows, the limit. Read fewer.")
    # z-Tree's treatments need not have the same variables.
    for table in (table for table in tables if len(table.cells) or layout != "ztree"):
        lengthen(table, reading)
        keep_rows(table, options.keep)
    if len(tables) > 1 or layout == "ztree":
        reading.unread += [table for table in tables if table.cells.empty]
        tables = [table for table in tables if len(table.cells)]
    if not tables:
        raise reading.no_decisions()
    if layout == "bids":
        keep_names(tables)
    emptied = [name for table in tables for name in _map(table, reading)]
    if options.row_per == "pair":
        tables = [side for table in tables for side in both_sides(table, options)]
        notes.append("Each row is a pair, and gives a decision of each of the two.")
    _check_alike(tables)
    _check_missing(tables, options.missing)
    reading.tables = tables
    what = counted(len(paths), "file") if paths else "a DataFrame"
    notes[:] = [f"Read {what} as {LAYOUTS[layout].label}.", *dict.fromkeys(notes)]
    if renamed := [
        f"{name} = {source}" for name, source in reading.sources.items() if name_key(source) != name
    ]:
        notes.append(f"Columns: {', '.join(renamed)}.")
    if options.missing:
        where = ", ".join(dict.fromkeys(emptied)) or "no column"
        notes.append(f"{', '.join(options.missing)} is taken as unknown, and was found in {where}.")


def _map(table: TextTable, reading: Reading) -> list[str]:
    """Give a table the log's columns. Return those in which --missing found something."""
    options = reading.options
    sources = chosen_sources(table, LAYOUTS[reading.layout].defaults(table), options)
    sources = {name: sources[name] for name in sources if name not in decision_sources(options)}
    _require(table, sources, options)
    _ask_about_rounds(table, reading.layout, sources)
    for mark, conditions in ((MISSED, options.missed_where), (FIRST, options.first_mover)):
        if conditions:
            table.cells = table.cells.assign(**{mark: meeting(table, conditions).astype("str")})
    map_columns(table, sources, options)
    emptied = mark_missing(table, options.missing)
    point_decimals(table, ID_COLUMNS, options.decimal)
    if "round" in table.cells:
        leave_out_footer(table)
    reading.sources = sources | reading.sources
    return emptied


def _abandoned(tables: list[TextTable], options: Options) -> list[TextTable]:
    """Programs write a column when it is first used, so one who quits early leaves fewer."""
    names = [*source_names(given_sources(options).get("action", "action")), *likely_names(options)]
    wanted = set(map(name_key, [*names, *decision_sources(options).values()]))
    moved = [
        table.cells[[name for name in table.cells if name_key(name) in wanted]].count().any()
        for table in tables
    ]
    known = {name for table in compress(tables, moved) for name in map(name_key, table.cells)}
    # A column that no other file has may be the moves, misspelt.
    quit = [
        table
        for table, has_moves in zip(tables, moved, strict=True)
        if not (has_moves or table.left_out) and known.issuperset(map(name_key, table.cells))
    ]
    if len(quit) == len(tables):
        return []
    for table in quit:
        table.left_out = {_QUIT: list(table.cells.index) or [1]}
    return quit


def _open(path: Path, options: Options, notes: list[str]) -> list[tuple[TextTable, str]]:
    """The file's tables, each with its layout."""
    if not path.stat().st_size:
        return [(TextTable(path, pd.DataFrame()), "table")]
    is_ztree = not options.format and ztree_separator(path, options.encoding)
    if is_ztree or options.format == "ztree":
        return [(table, "ztree") for table in ztree_tables(path, options, notes)]
    named = [name for source in options.columns.values() for name in source_names(source) if name]
    expected = _MEANINGFUL | set(map(name_key, (*named, *likely_names(options))))
    tables = read_tables(path, expected, options.encoding)
    if not options.format and any(map(is_ztree_sheet, tables)):
        return [(table, "ztree") for table in ztree_tables(path, options, notes)]
    sheets = {name_key(table.sheet): table for table in tables if table.sheet}
    if options.sheets:
        for name in options.sheets:
            if name_key(name) not in sheets:
                valid = [table.sheet for table in sheets.values()]
                raise unknown("sheet", name, valid, f"in {path}")
        tables = [sheet for key, sheet in sheets.items() if key in map(name_key, options.sheets)]
    else:
        # A sheet of notes has none of the columns that are looked for.
        tables = [table for table in tables if expected & set(map(name_key, table.cells))] or tables
    if not options.sheets and len({frozenset(map(name_key, table.cells)) for table in tables}) > 1:
        names = ", ".join(str(table.sheet) for table in tables)
        raise InputError(f"{path} has sheets with different columns: {names}. Choose with --sheet.")
    if len(sheets) > 1:
        read = [str(table.sheet) for table in tables]
        rest = [str(sheet.sheet) for sheet in sheets.values() if sheet.sheet not in read]
        notes.append(f"Sheets: {', '.join(read)}." + f" Not read: {', '.join(rest)}." * bool(rest))
    return [(table, options.format or recognise(table, options)) for table in tables]


def _require(table: TextTable, sources: dict[str, str], options: Options) -> None:
    for name in REQUIRED:
        if name not in sources and name not in options.constants:
            columns = ", ".join(table.cells.columns[:40]) + ", ..." * (table.cells.shape[1] > 40)
            order = ", or with round=@order if rows are in time order" * (name == "round")
            hint = rounds_hint(table, sources.get("action")) if name == "round" else ""
            raise InputError(
                f"Which column of {table.source} is the {name}? Say so with --column {name}=NAME"
                f"{order}. It has: {columns or 'none'}. {hint}".strip()
            )
    for name, source in sources.items():
        if source == "@order" and name != "round":
            raise InputError(f"@order numbers the rounds, so it cannot be the {name}.")


def _ask_about_rounds(table: TextTable, layout: str, sources: dict[str, str]) -> None:
    """With one row each, @order gives everyone a single round, though there may be more."""
    if sources.get("round") != "@order" or layout not in ("table", "qualtrics"):
        return
    person = find_column(table, sources.get("participant", ""))
    action = find_column(table, sources.get("action", ""))
    if not (person and action and table.cells[person].is_unique) or any(table.parts):
        return
    if hint := rounds_hint(table, action):
        raise InputError(
            f"Each participant has one row in {table.source}, and only '{action}' would be read. "
            f"{hint} If there was one round, give --set round=1 in place of round=@order."
        )


def _check_labels(tables: list[TextTable], layout: str, options: Options) -> None:
    """Files that are told apart by their names must have different ones."""
    sources = "".join(options.columns.values())
    if "@folder" in sources or not (layout == "bids" or "@file" in sources or "@sheet" in sources):
        return
    by_sheet = "@sheet" in sources and "@file" not in sources
    seen: dict[str | None, Path] = {}
    for table in tables:
        label = table.sheet if by_sheet else table.path.stem
        if label and seen.setdefault(label, table.path) != table.path:
            cure = "Name only one" if layout == "bids" else "Join it with @folder or @file, by +"
            raise InputError(
                f"{seen[label]} and {table.path} are both called '{label}', so their rows would be "
                f"merged. {cure}, or rename them."
            )


def _check_missing(tables: list[TextTable], missing: list[str]) -> None:
    columns = {column for table in tables for column in (*table.cells, *table.headers.values())}
    for column in filter(None, (item.rpartition("=")[0] for item in missing)):
        if name_key(column) not in map(name_key, columns):
            raise unknown("column", column, columns, "in --missing")


def _check_alike(tables: list[TextTable]) -> None:
    """Spell each covariate one way. A log's column that one file lacks may be misspelt there."""
    spelling: dict[str, str] = {}
    for table in tables:
        names = {
            name: usual
            for name in table.cells
            if len(name) > 1
            and (usual := spelling.setdefault(name_key(name), name)) not in table.cells
        }
        table.cells = table.cells.rename(columns=names)
        table.headers = {names.get(name, name): header for name, header in table.headers.items()}
    for name in TARGETS:
        having = [table for table in tables if name in table.cells]
        for table in (table for table in tables if having and name not in table.cells):
            spare = [column.lower() for column in table.cells if column not in having[0].cells]
            near = get_close_matches(name, spare, n=1, cutoff=0.8)
            if near or name in ("session", "match", "decision"):
                cure = f"Rename its '{near[0]}'" if near else "Add it"
                raise InputError(
                    f"{having[0].source} has a '{name}', and {table.source} has none. {cure}."
                )
