"""Tables without a row per decision: one column per round, or one row per pair."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from ...environments.logs.cells import shown
from ...environments.logs.partners import WHEN
from ...environments.logs.tables import TextTable, name_key
from ...runtime.errors import InputError
from .account import counted
from .columns import find_column, given_sources, source_names, target_name
from .options import Options

_SLOT = re.compile(r"\{(round|match)(?::([0-9]+)\.\.([0-9]+))?\}")
_SIDES = re.compile(r"[0-9]+|(?<=[_. ])[abij]$|^[abij](?=[_. ])|(?<=[a-z])[AB]$|^[AB](?=[a-z_])")

# A column's numbers: its match, or 0 if it has none, and its round, likewise.
type Numbers = tuple[int, int]


def round_patterns(options: Options) -> list[str]:
    """The names such as `choice_{round}` among the sources."""
    names = (name for source in options.columns.values() for name in source_names(source)[1:])
    return [name for name in dict.fromkeys(map(str.strip, names)) if _SLOT.search(name)]


def likely_names(options: Options) -> set[str]:
    """Columns that the patterns may stand for, by which to know the header."""
    return {
        _SLOT.sub(str(number), pattern)
        for pattern in round_patterns(options)
        for number in range(100)
    }


def _numbered(table: TextTable, pattern: str) -> dict[Numbers, str]:
    slots = _SLOT.findall(pattern)
    if len({slot for slot, *_ in slots}) < len(slots):
        raise InputError(f"'{pattern}' has {{round}} or {{match}} twice. Write each once.")
    *before, last = map(re.escape, _SLOT.split(name_key(pattern))[::4])
    groups = [f"(?P<{slot}>[0-9]+)" for slot, *_ in slots]
    regex = "".join(map(str.__add__, before, groups)) + last
    found: dict[Numbers, str] = {}
    for name in table.cells:
        if fits := re.fullmatch(regex, name_key(name)):
            if any(
                low and not int(low) <= int(fits[slot]) <= int(high) for slot, low, high in slots
            ):
                continue
            match, number = (int(fits.groupdict().get(column, 0)) for column in ("match", "round"))
            if found.setdefault((match, number), name) != name:
                raise InputError(
                    f"'{found[match, number]}' and '{name}' of {table.source} are the same round. "
                    "Rename one."
                )
        elif re.fullmatch(regex, name_key(name).rpartition("#")[0]):
            raise InputError(f"{table.source} has two columns called '{name[:-2]}'. Rename one.")
    if not found:
        raise InputError(
            f"No column of {table.source} is like '{pattern}', with a number in the braces' place. "
            f"It has: {', '.join(table.cells.columns[:40])}."
        )
    return found


def split_rounds(table: TextTable, options: Options, notes: list[str]) -> list[TextTable]:
    """A table for each round, in which a pattern's column has the pattern as its name."""
    given = given_sources(options)
    columns = {pattern: _numbered(table, pattern) for pattern in round_patterns(options)}
    action = next((column for column in columns if column in given.get("action", "")), "")
    if "{round" not in action:
        raise InputError("With a column per round, the action has {round} too, as in r{round}.")
    counts = [column for column in ("match", "round") if "{" + column in action]
    for name in counts:
        fixed = name in map(target_name, options.constants)
        if fixed or given.get(name, "@order") != "@order":
            raise InputError(f"'{action}' gives the {name} already. Leave the other {name} out.")
        if name not in given and (own := find_column(table, name)):
            table.cells = table.cells.rename(columns={own: f"original_{name}"})
    if "match" not in counts and any("{match" in column for column in columns):
        raise InputError(f"Another column has {{match}}, and '{action}' has not. Add it there.")
    names = [name for _, name in sorted(columns[action].items())]
    listed = names if len(names) <= 12 else [*names[:6], "...", *names[-6:]]
    notes.append(f"The decisions are in {counted(len(names), 'column')}: {', '.join(listed)}.")
    played = table.cells[names].notna().any(axis=1)
    table.leave_out(~played, "with no decision in any round")
    shared = table.cells.drop(
        columns=[column for own in columns.values() for column in own.values()]
    )
    parts: list[TextTable] = []
    for match, number in sorted(columns[action]):
        headers = {
            pattern: own[key]
            for pattern, own in columns.items()
            if (key := (match * ("{match" in pattern), number * ("{round" in pattern))) in own
        }
        own_cells = table.cells[list(headers.values())].set_axis(list(headers), axis=1)
        numbers = {"match": str(match), "round": str(number)}
        cells = pd.concat([shared, own_cells.reindex(columns=list(columns))], axis=1)
        cells = cells.assign(
            **{count: numbers[count] for count in counts if count not in given}
        ).astype("str")
        left_out = {} if parts else table.left_out
        parts.append(replace(table, cells=cells, headers=headers, left_out=left_out))
    return parts


def rounds_hint(table: TextTable, action: str | None) -> str:
    """How to read numbered columns as rounds: those like `action`, or else the most numerous."""
    families = defaultdict(list)
    for name in table.cells:
        for number in re.finditer("[0-9]+", name):
            families[f"{name[: number.start()]}{{round}}{name[number.end() :]}"].append(name)
    column = action and find_column(table, action)
    found = {family: names for family, names in families.items() if not column or column in names}
    pattern = max(reversed(found), key=lambda family: len(found[family]), default="")
    names = found.get(pattern, [])
    if column:
        names = [
            name for name in names if table.cells[name].isin(table.cells[column].dropna()).any()
        ]
    if len(names) < 2:
        return ""
    listed = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
    return f"Are {listed} one column per round? Then give --column 'action={pattern}'."


def both_sides(table: TextTable) -> list[TextTable]:
    """A table of pairs from each side. In the second, `partner_NAME` and `NAME` change places."""
    for name in ("partner", "others"):
        if name not in table.cells:
            raise InputError(
                "With a row per pair, name the second person with --column partner=NAME, and "
                "their move with --column others=NAME."
            )
    places = {"participant": "partner", "action": "others"}
    places |= {
        column: f"partner_{column}" for column in table.cells if f"partner_{column}" in table.cells
    }
    places |= {new: old for old, new in places.items()}
    # The first person's own values say nothing about the second's.
    personal = [column for column in ("payoff", "intended") if column not in places]
    cells = table.cells.drop(columns=personal, errors="ignore").rename(columns=places)
    cells = cells[cells.participant.notna()].drop(columns="others")
    headers = {places.get(name, name): header for name, header in table.headers.items()}
    return [
        replace(table, cells=table.cells.drop(columns="others")),
        replace(table, cells=cells, headers=headers, left_out={}),
    ]


def ask_about_pairs(log: pd.DataFrame, sources: Mapping[str, str]) -> Iterator[str]:
    """Partners whose moves are known but who have no rows are either programs or lost people."""
    if "partner" not in log or "others" not in log or "offer" in log:
        return
    met = log[log.partner.notna() & log.others.notna()]
    turns = pd.MultiIndex.from_frame(log[[*WHEN, "participant"]])
    if met.empty or met.partner.str.contains("|", regex=False).any():
        return
    if pd.MultiIndex.from_frame(met[[*WHEN, "partner"]]).isin(turns).any():
        return
    question = (
        f"Partners such as {shown(met.partner.iloc[0])} have moves, but no rows of their own. Is "
        "each row a pair of participants? Then add --row-per pair. If the partners are programs "
        "or are not to be studied, add --row-per person."
    )
    # A program meets many people at once.
    shared = met.duplicated([*WHEN, "partner"]).any()
    sides = [
        sources.get(column, column) for column in ("participant", "partner", "action", "others")
    ]
    bare = [_SIDES.sub("", side) for side in sides]
    if bare[0] == bare[1] and bare[2] == bare[3] and not shared:
        raise InputError(question)
    renamed = name_key(sides[1]) != "partner" or name_key(sides[3]) != "others"
    if (renamed and not shared) or met.partner.isin(log.participant).any():
        yield question
