"""Finding the log's columns among a table's."""

import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

import pandas as pd

from ...agents.decisions import DECISIONS
from ...environments.logs.cells import by_value, lower, text, to_numbers
from ...environments.logs.columns import COLUMNS, plain_ids
from ...environments.logs.labels import levels
from ...environments.logs.tables import TextTable, name_key, plain_name
from ...runtime.errors import InputError, unknown
from .options import Options

# The previous round's moves, as stratEst's files have them.
LAGGED = ("last_action", "last_others")
TARGETS = (*COLUMNS, *LAGGED)
# After a source, it asks for the numbers behind the labels.
NUMBERS_OF = "#number"


def target_name(name: str) -> str:
    return name_key(name) if name_key(name) in TARGETS else name.strip()


def given_sources(options: Options) -> dict[str, str]:
    return {target_name(target): source for target, source in options.columns.items()}


def decision_sources(options: Options) -> dict[str, str]:
    """Sources given under the names of decisions, which stand for `action` if it has none."""
    given = given_sources(options)
    named = {name: given[name] for name in given if name in DECISIONS and name not in TARGETS}
    return {} if "action" in given else {name: source for name, source in named.items() if source}


def field_name(header: str) -> str:
    """Without oTree's prefix. Any other, as in `proposer.offer`, may change the meaning."""
    return re.sub(r"^(.*\.)?(player|group)\.", "", name_key(header))


def source_names(source: str) -> list[str]:
    """The names that a source may hold, for finding the header."""
    return [source, *source.partition("~")[0].split("+")]


def _alike(table: TextTable, name: str) -> list[str]:
    key = name_key(plain_name(name))
    return [column for column in table.cells if name_key(plain_name(column)) == key]


def has_column(table: TextTable, name: str) -> bool:
    return bool(_alike(table, name))


def find_column(table: TextTable, name: str) -> str | None:
    """The column of exactly this name, or else the only one like it. NAME#2 is the second."""
    if name in table.cells:
        return name
    alike = _alike(table, name) or _alike(table, name_key(name).removeprefix("player."))
    if name != plain_name(name):
        alike = alike[int(name.rpartition("#")[2]) - 1 :][:1]
    return alike[0] if len(alike) == 1 else None


def need_column(table: TextTable, name: str, target: str = "NAME") -> str:
    if found := find_column(table, name := name.strip()):
        return found
    if len(alike := _alike(table, name)) > 1:
        raise InputError(
            f"{table.source} has two columns called '{name}'. Which is meant? They are {alike[0]} "
            f"and {alike[1]}, from the left, as in --column '{target}={alike[1]}'."
        )
    raise unknown("column", name, table.cells.columns, f"in {table.source}")


def plain_values(cells: pd.Series) -> pd.Series:
    """Values as they are compared: without case, and 1, 1.0 and 1,0 alike."""

    def plain(values: pd.Series) -> pd.Series:
        figures = to_numbers(values.str.replace(r"^(-?[0-9]+),(0{1,2})$", r"\1", regex=True))
        return text(figures).fillna(lower(values))

    return by_value(cells, plain)


def among(cells: pd.Series, values: list[str]) -> pd.Series:
    wanted = plain_values(pd.Series(values, dtype="str"))
    return plain_values(cells).isin(wanted) | (cells.isna() & ("" in values))


def holding(table: TextTable, column: str, values: list[str]) -> pd.Series:
    """The rows that have one of these values, or of these labels."""
    found = among(table.cells[column], values)
    if table.labels.empty:
        return found
    return found | among(table.labels_of(column), [value for value in values if value])


def keep_rows(table: TextTable, keep: Mapping[str, list[str]]) -> None:
    for name, values in keep.items():
        column = need_column(table, name)
        table.leave_out(~holding(table, column, values), f"{column} is not {' or '.join(values)}")


def kept_rows(table: TextTable, keep: Mapping[str, list[str]]) -> pd.DataFrame:
    """The cells that `keep_rows` would leave."""
    copy = replace(table, left_out={})
    keep_rows(copy, keep)
    return copy.cells


def source_cells(table: TextTable, source: str) -> pd.Series:
    """The cells of `name`, `one+other`, `name~pattern`, `@file`, `@folder` or `@sheet`."""
    if found := find_column(table, source):
        return table.cells[found]
    names, has_pattern, pattern = source.partition("~")
    if has_pattern:
        return by_value(_levels(table, names), lambda values: _extract(values, pattern))
    if "+" in source:
        parts = [by_value(_levels(table, part), plain_ids) for part in source.split("+")]
        joined = parts[0].str.cat(parts[1:], sep="-")
        if joined.nunique() < len(pd.concat(parts, axis=1).dropna().drop_duplicates()):
            raise InputError(
                f"Joining {source} with - makes different ids alike in {table.source}. "
                "Take the hyphens out of them."
            )
        return joined
    labels = {
        "@file": table.path.stem,
        "@folder": table.path.resolve().parent.name,
        "@sheet": table.sheet,
    }
    if source.startswith("@"):
        if not labels.get(source):
            raise InputError(
                f"{table.source} has no {source}. Give @file, @folder, a workbook's @sheet, or "
                "@order for the round."
            )
        return pd.Series(labels[source], table.cells.index, dtype="str")
    return table.cells[need_column(table, source.removesuffix(NUMBERS_OF))]


def _levels(table: TextTable, source: str) -> pd.Series:
    cells = source_cells(table, source.strip())
    return levels(cells, table.labels_of(str(cells.name)))


def _extract(values: pd.Series, pattern: str) -> pd.Series:
    try:
        compiled = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"'{pattern}' is not a regular expression: {error}.") from None
    matches, group = map(compiled.search, values), min(compiled.groups, 1)
    return text(pd.Series([found and found[group] for found in matches], dtype="str"))


def chosen_sources(
    table: TextTable, defaults: Mapping[str, str], options: Options
) -> dict[str, str]:
    """Each target's source: the user's, else the layout's, else the column of its own name."""
    given = given_sources(options)
    taken = {find_column(table, source) for source in given.values() if source}
    usual = [*zip(TARGETS, TARGETS, strict=True), *defaults.items()]
    found = {}
    for target, source in usual:
        if target not in given and has_column(table, source):
            found[target] = need_column(table, source, target)
    found = {target: name for target, name in found.items() if _is_free(target, name, taken)}
    if defaults.get("round") == "@order":
        found.setdefault("round", "@order")
    renamed = {name for target, name in found.items() if name_key(name) != target}
    sources = {
        target: name
        for target, name in found.items()
        if not (name_key(name) == target and name in renamed)
    }
    for name in given.keys() - TARGETS:
        if near := get_close_matches(name.lower(), set(TARGETS) - {*sources, *given}, 1, 0.8):
            raise InputError(
                f"'{name}' is no column of a log. Did you mean '{near[0]}'? If it is a covariate, "
                "give it a name less like that."
            )
    fixed, sources = set(map(target_name, options.constants)), sources | given
    return {target: source for target, source in sources.items() if source and target not in fixed}


def _is_free(target: str, column: str, taken: set[str | None]) -> bool:
    """A column that the user has given another part loses its usual one, unless a log needs it."""
    needed = target in ("participant", "round") and name_key(column) == target
    return needed or column not in taken


def map_columns(table: TextTable, sources: Mapping[str, str], options: Options) -> None:
    """Give the table the log's columns. Those that are left are its covariates."""
    mapped = {
        target: source_cells(table, source)
        for target, source in sources.items()
        if source != "@order"
    }
    for name, value in options.constants.items():
        mapped[target_name(name)] = pd.Series(value, table.cells.index, dtype="str")
    plain = {target: find_column(table, source) for target, source in sources.items()}
    # A treatment or a run stays useful under its own name.
    spent = {
        name
        for target, name in plain.items()
        if name and (target not in ("session", "match") or name_key(name) in TARGETS)
    }
    headers = {target: plain[target] or source for target, source in sources.items()}
    aside = {name_key(name) for name, source in options.columns.items() if not source}
    for name in table.cells.columns.difference(list(spent), sort=False):
        clash = name_key(name) in (*TARGETS, *aside) or name in mapped
        new = f"original_{name_key(name)}" if clash else name
        mapped[new], headers[new] = table.cells[name], name
    table.headers = {target: table.headers.get(name, name) for target, name in headers.items()}
    table.cells = pd.DataFrame(mapped, index=table.cells.index)


def mark_missing(table: TextTable, missing: list[str]) -> list[str]:
    """Empty the cells that hold `VALUE`, or `COLUMN=VALUE`. Return the columns that had any."""
    changed = []
    parts = [item.rpartition("=") for item in missing]
    for name in table.cells.columns.difference(["session", "participant", "match", "round"]):
        names = {name_key(name), name_key(table.headers.get(name, name)), ""}
        values = [value for column, _, value in parts if name_key(column) in names]
        if values and (unknowns := holding(table, name, values)).any():
            table.cells[name] = table.cells[name].mask(unknowns)
            changed.append(name)
    return changed
