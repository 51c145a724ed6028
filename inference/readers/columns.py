"""Finding the log's columns among a table's."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from difflib import get_close_matches

import pandas as pd

from ...environments.logs.cells import by_value, lower, text, to_numbers
from ...environments.logs.columns import COLUMNS, plain_ids
from ...environments.logs.tables import TextTable, name_key
from ...runtime.errors import InputError, unknown
from .options import Options

# The previous round's moves, as stratEst's files have them.
LAGGED = ("last_action", "last_others")
TARGETS = (*COLUMNS, *LAGGED)


def target_name(name: str) -> str:
    return name_key(name) if name_key(name) in TARGETS else name.strip()


def given_sources(options: Options) -> dict[str, str]:
    return {target_name(target): source for target, source in options.columns.items()}


def field_name(header: str) -> str:
    """Without oTree's prefix. Any other, as in `proposer.offer`, may change the meaning."""
    return re.sub(r"^(.*\.)?(player|group)\.", "", name_key(header))


def source_names(source: str) -> list[str]:
    """The names that a source may hold, for finding the header."""
    return [source, *source.partition("~")[0].split("+")]


def find_column(table: TextTable, name: str) -> str | None:
    if name in table.cells:
        return name
    keys = {name_key(column): column for column in table.cells}
    return keys.get(name_key(name)) or keys.get(name_key(name).removeprefix("player."))


def need_column(table: TextTable, name: str) -> str:
    found = find_column(table, name.strip())
    if found is None and name_key(name) in table.twins:
        raise twins_error(table, name_key(name))
    if found is None:
        raise unknown("column", name.strip(), table.cells.columns, f"in {table.source}")
    return found


def twins_error(table: TextTable, key: str) -> InputError:
    first, second, *_ = table.twins[key]
    target = key if key in TARGETS else "NAME"
    return InputError(
        f"{table.source} has two columns called '{first.removesuffix('#1')}'. Which is meant? They "
        f"are {first} and {second}, from the left, as in --column '{target}={second}'."
    )


def check_twins(table: TextTable, meaningful: Collection[str], options: Options) -> None:
    """Ask which of two columns is meant, where their name has a meaning and no option says."""
    given = given_sources(options)
    named = {name_key(name) for source in given.values() for name in source_names(source)}
    for key, names in table.twins.items():
        if key in meaningful and key not in given and named.isdisjoint(map(name_key, names)):
            raise twins_error(table, key)


def plain_values(cells: pd.Series) -> pd.Series:
    """Values as they are compared: without case, and 1, 1.0 and 1,0 alike."""

    def plain(values: pd.Series) -> pd.Series:
        figures = to_numbers(values.str.replace(r"^(-?[0-9]+),(0{1,2})$", r"\1", regex=True))
        return text(figures).fillna(lower(values))

    return by_value(cells, plain)


def among(cells: pd.Series, values: list[str]) -> pd.Series:
    wanted = plain_values(pd.Series(values, dtype="str"))
    return plain_values(cells).isin(wanted) | (cells.isna() & ("" in values))


def keep_rows(table: TextTable, keep: Mapping[str, list[str]]) -> None:
    for name, values in keep.items():
        column = need_column(table, name)
        table.leave_out(
            ~among(table.cells[column], values), f"{column} is not {' or '.join(values)}"
        )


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
        return by_value(
            source_cells(table, names.strip()), lambda values: _extract(values, pattern)
        )
    if "+" in source:
        parts = [
            by_value(source_cells(table, part.strip()), plain_ids) for part in source.split("+")
        ]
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
    return table.cells[need_column(table, source)]


def _extract(values: pd.Series, pattern: str) -> pd.Series:
    try:
        compiled = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"'{pattern}' is not a regular expression: {error}.") from None
    found = (compiled.search(value) for value in values)
    return text(
        pd.Series([column and column[min(compiled.groups, 1)] for column in found], dtype="str")
    )


def chosen_sources(
    table: TextTable, defaults: Mapping[str, str], options: Options
) -> dict[str, str]:
    """Each target's source: the user's, else the layout's, else the column of its own name."""
    given = given_sources(options)
    taken = {find_column(table, source) for source in given.values() if source}
    found = {target: find_column(table, target) for target in TARGETS}
    found |= {
        target: name for target, source in defaults.items() if (name := find_column(table, source))
    }
    found = {
        target: name for target, name in found.items() if name and _is_free(target, name, taken)
    }
    if defaults.get("round") == "@order":
        found.setdefault("round", "@order")
    renamed = {name for target, name in found.items() if name_key(name) != target}
    sources = {
        target: name
        for target, name in found.items()
        if name and not (name_key(name) == target and name in renamed)
    }
    for name in given.keys() - TARGETS:
        for meant in get_close_matches(name.lower(), set(TARGETS) - {*sources, *given}, 1, 0.8):
            raise InputError(
                f"'{name}' is no column of a log. Did you mean '{meant}'? If it is a covariate, "
                "give it a name less like that."
            )
    fixed = {target_name(target) for target in options.constants}
    return {
        target: source
        for target, source in (sources | given).items()
        if source and target not in fixed
    }


def _is_free(target: str, column: str, taken: set[str | None]) -> bool:
    """A column that the user has given another part loses its usual one, unless a log needs it."""
    return column not in taken or (
        target in ("participant", "round") and name_key(column) == target
    )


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
    table.headers = {target: table.headers.get(name, name) for target, name in headers.items()}
    for name in table.cells.columns.difference(list(spent), sort=False):
        clash = name_key(name) in TARGETS or name in mapped
        mapped[f"original_{name_key(name)}" if clash else name] = table.cells[name]
    table.cells = pd.DataFrame(mapped, index=table.cells.index)


def mark_missing(table: TextTable, missing: list[str]) -> list[str]:
    """Empty the cells that hold `VALUE`, or `COLUMN=VALUE`. Return the columns that had any."""
    changed = []
    for name in table.cells.columns.difference(["session", "participant", "match", "round"]):
        names = {name_key(name), name_key(table.headers.get(name, name)), ""}
        parts = [item.rpartition("=") for item in missing]
        values = [value for column, _, value in parts if name_key(column) in names]
        if values and (unknowns := among(table.cells[name], values)).any():
            table.cells[name] = table.cells[name].mask(unknowns)
            changed.append(name)
    return changed
