"""From the paths that the user names to tables with the log's columns."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from glob import glob
from pathlib import Path

from ...agents.errors import InputError, unknown
from ...environments.limits import MAX_FILE_BYTES, MAX_LOG_ROWS
from ...environments.logs.columns import ID_COLUMNS, REQUIRED, leave_out_footer, point_decimals
from ...environments.logs.tables import Table, check_file, name_key, read_tables
from .account import counted
from .bids import check_tasks
from .columns import TARGETS, chosen_sources, keep_rows, map_columns, mark_missing, source_names
from .layouts import HEADER_NAMES, LAYOUTS, long_tables, recognise
from .options import Options
from .ztree import is_ztree_sheet, ztree_separator, ztree_tables

type Files = Path | str | Iterable[Path | str]

_TABLES = (".csv", ".tsv", ".xls", ".xlsx", ".parquet", ".dta")


@dataclass
class Reading:
    tables: list[Table]
    layout: str
    # Where each of the log's columns came from.
    sources: dict[str, str]
    notes: list[str]


def find_files(files: Files) -> list[Path]:
    """Folders and patterns, spelled out. Of a BIDS folder, only the events are taken."""
    paths: list[Path] = []
    for path in map(Path, [files] if isinstance(files, str | os.PathLike) else files):
        if path.is_dir():
            events = [
                it
                for it in path.rglob("sub-*_events.tsv")
                if {"derivatives", "sourcedata"}.isdisjoint(it.relative_to(path).parts)
            ]
            found = events or [
                it
                for it in path.iterdir()
                if it.suffix.lower() in _TABLES and it.name[0] not in ".~"
            ]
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


def read_files(paths: list[Path], options: Options) -> Reading:
    notes: list[str] = []
    found = [pair for path in paths for pair in _open(path, options, notes)]
    layout = found[0][1]
    for table, other in found:
        if other != layout:
            raise InputError(
                f"{found[0][0].source} looks like {LAYOUTS[layout].label}, and {table.source} like "
                f"{LAYOUTS[other].label}. Import each kind by itself, then read the logs together."
            )
    if layout == "bids":
        found.sort(key=lambda pair: _natural(Path(pair[0].path.name)))
        check_tasks([table for table, _ in found])
    _check_labels([table for table, _ in found], layout, options)
    if sum(len(table.cells) for table, _ in found) > MAX_LOG_ROWS:
        raise InputError(f"The files have more than {MAX_LOG_ROWS:,} rows, the limit. Read fewer.")
    tables = [part for table, _ in found for part in long_tables(table, layout, options, notes)]
    used: dict[str, str] = {}
    emptied: list[str] = []
    for table in tables:
        keep_rows(table, options.keep)
        sources = chosen_sources(table, LAYOUTS[layout].defaults(table), options)
        _require(table, sources, options)
        map_columns(table, sources, options)
        emptied += mark_missing(table, options.missing)
        point_decimals(table, ID_COLUMNS, options.decimal)
        if "round" in table.cells:
            leave_out_footer(table)
        used = sources | used
    _check_alike(tables)
    _check_missing(tables, options.missing)
    notes = [
        f"Read {counted(len(paths), 'file')} as {LAYOUTS[layout].label}.",
        *dict.fromkeys(notes),
    ]
    if renamed := [f"{it} = {source}" for it, source in used.items() if name_key(source) != it]:
        notes.append(f"Columns: {', '.join(renamed)}.")
    if options.missing:
        where = ", ".join(dict.fromkeys(emptied)) or "no column"
        notes.append(f"{', '.join(options.missing)} is taken as unknown, and was found in {where}.")
    return Reading(tables, layout, used, notes)


def _open(path: Path, options: Options, notes: list[str]) -> list[tuple[Table, str]]:
    """The file's tables, each with its layout."""
    if options.format == "ztree" or (
        not options.format and ztree_separator(path, options.encoding)
    ):
        return [(table, "ztree") for table in ztree_tables(path, options.encoding)]
    named = [name for source in options.columns.values() for name in source_names(source) if name]
    expected = set(map(name_key, (*TARGETS, *HEADER_NAMES, *named)))
    tables = read_tables(path, expected, options.encoding)
    if not options.format and any(map(is_ztree_sheet, tables)):
        return [(table, "ztree") for table in ztree_tables(path, options.encoding)]
    sheets = {name_key(table.sheet): table for table in tables if table.sheet}
    if options.sheets:
        for name in options.sheets:
            if name_key(name) not in sheets:
                raise unknown("sheet", name, [it.sheet for it in sheets.values()], f"in {path}")
        tables = [it for key, it in sheets.items() if key in map(name_key, options.sheets)]
    else:
        # A sheet of notes has none of the columns that are looked for.
        tables = [it for it in tables if expected & set(map(name_key, it.cells))] or tables
    if not options.sheets and len({frozenset(map(name_key, table.cells)) for table in tables}) > 1:
        names = ", ".join(str(it.sheet) for it in tables)
        raise InputError(f"{path} has sheets with different columns: {names}. Choose with --sheet.")
    if len(sheets) > 1:
        read = [str(it.sheet) for it in tables]
        rest = [str(it.sheet) for it in sheets.values() if it.sheet not in read]
        notes.append(f"Sheets: {', '.join(read)}." + f" Not read: {', '.join(rest)}." * bool(rest))
    return [(table, options.format or recognise(table)) for table in tables]


def _require(table: Table, sources: dict[str, str], options: Options) -> None:
    for name in REQUIRED:
        if name not in sources and name not in options.constants:
            columns = ", ".join(table.cells.columns[:40]) + ", ..." * (table.cells.shape[1] > 40)
            order = ", or with round=@order if rows are in time order" * (name == "round")
            raise InputError(
                f"Which column of {table.source} is the {name}? Say so with --column {name}=NAME"
                f"{order}. It has: {columns or 'none'}."
            )
    for name, source in sources.items():
        if source == "@order" and name != "round":
            raise InputError(f"@order numbers the rounds, so it cannot be the {name}.")


def _check_labels(tables: list[Table], layout: str, options: Options) -> None:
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


def _check_missing(tables: list[Table], missing: list[str]) -> None:
    columns = {it for table in tables for it in (*table.cells, *table.headers.values())}
    for column in filter(None, (item.rpartition("=")[0] for item in missing)):
        if name_key(column) not in map(name_key, columns):
            raise unknown("column", column, columns, "in --missing")


def _check_alike(tables: list[Table]) -> None:
    """Spell each covariate one way. A log's column that one file lacks may be misspelt there."""
    spelling: dict[str, str] = {}
    for table in tables:
        keys = {it: name_key(it) if len(it) > 1 else it for it in table.cells}
        table.cells = table.cells.rename(
            columns={it: spelling.setdefault(keys[it], it) for it in keys}
        )
    for name in TARGETS:
        having = [table for table in tables if name in table.cells]
        for table in (it for it in tables if having and name not in it.cells):
            spare = [it.lower() for it in table.cells if it not in having[0].cells]
            near = get_close_matches(name, spare, n=1, cutoff=0.8)
            if near or name in ("session", "match", "decision"):
                cure = f"Rename its '{near[0]}'" if near else "Add it"
                raise InputError(
                    f"{having[0].source} has a '{name}', and {table.source} has none. {cure}."
                )
