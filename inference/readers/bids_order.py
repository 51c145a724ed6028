"""The order in which a participant's BIDS files were recorded."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ...environments.logs.tables import TextTable, read_tables
from ...runtime.errors import InputError, check_known
from .bids import entities
from .columns import find_column, given_sources, source_names
from .options import Options


def in_time_order(tables: list[TextTable], options: Options) -> list[TextTable]:
    """Each participant's files: as --order says, else by `acq_time`, else by their numbers."""
    order = [part.strip().rpartition("-")[2] for text in options.order for part in text.split(",")]
    labels = {
        label
        for table in tables
        for key, label in entities(table.path).items()
        if key not in ("sub", "task")
    }
    check_known("label", order, labels, "in --order")
    people: dict[str, dict[str, list[TextTable]]] = defaultdict(lambda: defaultdict(list))
    for table in tables:
        named = entities(table.path)
        people[named.get("sub", "")][named.get("ses", "")].append(table)
    ordered = []
    for visits in people.values():
        names = _sorted(list(visits), _visit_keys(visits, order))
        if names is None:
            _ask([visit[0] for visit in visits.values()], "ses", options)
        for files in (visits[name] for name in names or visits):
            runs = _sorted(files, _run_keys(files, order))
            if runs is None:
                _ask(files, "run", options)
            ordered += runs or files
    return ordered


def _sorted[T](items: list[T], candidates: Iterator[list[Any]]) -> list[T] | None:
    """By the first keys that are all known and all differ. None if no keys do."""
    if len(items) == 1:
        return items
    for keys in candidates:
        if None not in keys and len(set(keys)) == len(keys):
            return [items[keys.index(key)] for key in sorted(keys)]
    return None


def _visit_keys(visits: dict[str, list[TextTable]], order: list[str]) -> Iterator[list[Any]]:
    yield [order.index(visit) if visit in order else None for visit in visits]
    yield [_recorded(files[0].path, ("sub",), "sessions") for files in visits.values()]
    yield [
        min(filter(None, (_scanned(file.path) for file in files)), default=None)
        for files in visits.values()
    ]
    # Labels that count, as 01 and 02 or day1 and day2 do.
    if len({re.sub("[0-9]+$", "", visit) for visit in visits}) == 1:
        yield [int(end[0]) if (end := re.search("[0-9]+$", name)) else None for name in visits]


def _run_keys(files: list[TextTable], order: list[str]) -> Iterator[list[Any]]:
    named = [entities(file.path) for file in files]
    runs = [int(own["run"]) if own.get("run", "").isdecimal() else None for own in named]
    labels = [[own[key] for key in own if key not in ("sub", "ses")] for own in named]
    ranks = [[order.index(label) for label in own if label in order] for own in labels]
    if len(set(map(tuple, ranks))) > 1:
        yield [(*rank, run or 0) if rank else None for rank, run in zip(ranks, runs, strict=True)]
    yield [_scanned(file.path) for file in files]
    yield runs


def _scanned(path: Path) -> pd.Timestamp | None:
    return _recorded(path, ("sub", "ses"), "scans")


def _recorded(path: Path, keys: tuple[str, ...], suffix: str) -> pd.Timestamp | None:
    """The file's `acq_time` in the table of sessions or scans that lies in a folder above it."""
    named = entities(path)
    name = "_".join([*(f"{key}-{named[key]}" for key in keys if key in named), f"{suffix}.tsv"])
    sides = [folder / name for folder in path.absolute().parents[:3] if (folder / name).is_file()]
    if not sides:
        return None
    table = read_tables(sides[0], ["session_id", "filename", "acq_time"])[0]
    ids = find_column(table, "filename" if suffix == "scans" else "session_id")
    if not ids or not (times := find_column(table, "acq_time")):
        return None
    wanted = named if suffix == "scans" else {"ses": named.get("ses")}
    own = [entities(Path(file)).items() >= wanted.items() for file in table.cells[ids].fillna("")]
    written = table.cells[times].loc[own]
    first = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce").min()
    return None if pd.isna(first) else first


def _ask(files: list[TextTable], level: str, options: Options) -> None:
    """The order is needed where rounds or matches count on from file to file."""
    given = given_sources(options)

    def parts(target: str) -> bool:
        names = {name.strip().lower() for name in source_names(given.get(target, ""))}
        return "@file" in names or (level == "ses" and "ses" in names)

    numbered = given.get("round", "round" if find_column(files[0], "round") else "@order")
    if parts("session") or parts("participant") or (numbered != "@order" and not parts("match")):
        return
    named = [entities(file.path) for file in files]
    differing = [key for key in named[0] | named[1] if len({own.get(key) for own in named}) > 1]
    labels = [own.get(differing[0]) for own in named] if differing else [None]
    table = "sub-ID_sessions.tsv" if level == "ses" else "the scans.tsv"
    cure = f"Give each an acq_time in {table}"
    if all(labels):
        listed = ",".join(map(str, dict.fromkeys(labels)))
        cure = f"List their labels from first to last, as in --order {listed}, or g{cure[1:]}"
    raise InputError(f"Which came first, {files[0].path.name} or {files[1].path.name}? {cure}.")
