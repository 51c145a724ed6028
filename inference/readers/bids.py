"""BIDS events: a file per run, several rows per trial, and the participant in the file's name."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from ...environments.logs.cells import FULL_WORDS, by_value, is_unknown, numbers, to_numbers
from ...environments.logs.columns import FilePlaces, point_decimals
from ...environments.logs.tables import TextTable
from ...runtime.errors import InputError
from .columns import find_column, given_sources, keep_rows, need_column, source_cells
from .options import Options

_WORD = "(?:^|[^a-z])({})(?:[^a-z]|$)"
# A lone c or d within a label is more likely a condition.
_DECIDED = _WORD.format("accept(?:ed)?|reject(?:ed)?|cooperated?|defect(?:ed)?")
_MISSED = _WORD.format("miss|missed|missing|timed?[-_ ]?out|no[-_ ]?resp(?:onse)?|too[-_ ]?slow")
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# Beside a decision, these suggest that it is not the participant's own.
_DOUBTFUL = _WORD.format("|".join(["not?", "non", "partner", "other", "opponent", *FULL_WORDS]))
_DATATYPES = ("func", "beh", "eeg", "meg", "ieeg", "nirs", "pet", "motion")
LABEL = "[A-Za-z0-9+]+"
# The log's column for the path of a trial's file, without its suffix.
OWN_NAME = "bids_name"


def entities(path: Path) -> dict[str, str]:
    return dict(re.findall(f"(?:^|_)([a-z]+)-({LABEL})", path.name))


def is_bids(table: TextTable) -> bool:
    return "sub" in entities(table.path) and bool(find_column(table, "onset"))


def is_behavioural(path: Path) -> bool:
    """Whether this is a `_beh.tsv`, whose rows are trials without onsets."""
    return "sub" in entities(path) and path.stem.endswith("_beh")


def bids_files(folder: Path) -> list[Path]:
    return [
        path
        for suffix in ("events", "beh")
        for path in folder.rglob(f"sub-*_{suffix}.tsv")
        if {"derivatives", "sourcedata"}.isdisjoint(path.relative_to(folder).parts)
    ]


def spare_tables(tables: list[TextTable]) -> list[TextTable]:
    """Beside events, the `_beh.tsv` files of the same runs, or of other tasks, left out."""
    events = [entities(table.path) for table in tables if table.path.stem.endswith("_events")]
    tasks, spare = {named.get("task") for named in events}, []
    for table in (table for table in tables if events and is_behavioural(table.path)):
        named = entities(table.path)
        if named in events or named.get("task") not in tasks:
            reason = "a run" if named in events else "another task than those"
            table.left_out = {f"of {reason} with an _events.tsv": list(table.cells.index)}
            spare.append(table)
    return spare


def keep_names(tables: list[TextTable]) -> None:
    """Add the files' paths, unless the log's participant, `ses` and `run` tell them all."""
    names, plain = [], True
    for table in tables:
        named, parent = entities(table.path), table.path.absolute().parent.name
        kind = parent if parent in _DATATYPES else "beh" if is_behavioural(table.path) else "func"
        folders = [f"{entity}-{named[entity]}" for entity in ("sub", "ses") if entity in named]
        names.append("/".join([*folders, kind, "_".join(map("-".join, named.items()))]))
        run = named.get("run", "01")
        plain &= kind == "func" and run == run.lstrip("0").zfill(2)
        plain &= named.keys() <= {"sub", "ses", "task", "run"}
    if not plain:
        for table, name in zip(tables, names, strict=True):
            table.cells[OWN_NAME] = pd.Series(name, table.cells.index, dtype="str")


def check_tasks(tables: list[TextTable]) -> None:
    tasks = sorted({entities(table.path).get("task", "") for table in tables})
    if len(tasks) > 1:
        raise InputError(
            f"The events are of several tasks: {', '.join(tasks)}. Name the files of one, as in "
            f"sub-*/func/*task-{tasks[-1]}*_events.tsv."
        )


def bids_trials(table: TextTable, options: Options) -> None:
    """Keep one row per trial, in time order, with its `action`."""
    named = entities(table.path)
    if "sub" not in named:
        raise InputError(
            f"{table.path} does not name a subject, as sub-01_events.tsv does. Rename it."
        )
    # A run is a number, and a session's label is text.
    labels = {"participant": named["sub"]} | ({"ses": named["ses"]} if "ses" in named else {})
    labels |= {"run": named["run"].lstrip("0") or "0"} if "run" in named else {}
    keep_rows(table, options.keep)
    table.cells = table.cells.mask(table.cells == "n/a")
    places = FilePlaces([table])
    timed = bool(find_column(table, "onset")) or not is_behavioural(table.path)
    written = table.cells[need_column(table, "onset")] if timed else _trial_numbers(table)
    onsets = replace(table, cells=written.to_frame("onset"))
    point_decimals(onsets, (), options.decimal)
    onset = numbers(onsets.cells.onset, places)
    kind_column = find_column(table, "trial_type")
    kinds = table.cells[kind_column] if kind_column else pd.Series("", written.index, dtype="str")
    kinds = kinds.fillna("")
    sources = given_sources(options)
    if source := sources.get("action") or find_column(table, "action"):
        action = source_cells(table, source)
    else:
        action = _decisions_in(kinds, places)
        _refuse_echoes(kinds, action, onset, places)
        table.cells["action"], table.headers["action"] = action, kind_column or "trial_type"
    decided = ~is_unknown(action)
    # A kind of row that holds decisions elsewhere is a missed trial where it holds none.
    missed = _words(kinds).str.extract(_MISSED)[0].notna() | kinds.isin(kinds[decided].unique())
    missed &= ~onset.isin(onset[decided])
    if offers := sources.get("offer") or find_column(table, "offer"):
        missed &= (kinds != "") | ~is_unknown(source_cells(table, offers))
    elif timed and not options.missed_where:
        column = str(action.name)
        places.refuse(
            missed & (kinds == ""),
            action,
            "this event has neither a trial_type nor a decision. If such events are missed trials, "
            f"add --missed-where {column}=. If not, choose the rows with --keep {column}=VALUE.",
        )
    trial = decided | missed
    if not trial.any():
        raise InputError(
            f"{table.source} has no trial_type that says accept, reject, cooperate or defect. "
            "Name the column that holds the decision with --column action=NAME."
        )
    if not source:
        places.refuse(
            kinds.str.contains("accept|reject|cooperat|defect", case=False)
            & ~onset.isin(onset[trial]),
            kinds,
            "{} may hold a decision, but not as a word of its own. Say which rows are trials, with "
            "--column 'action=trial_type~accept|reject' or the like.",
        )
    places.refuse(trial & onset.isna(), written, "a trial has no onset. Fill it in.")
    again = onset[trial].duplicated().reindex(trial.index, fill_value=False)
    first = action.where(decided).groupby(onset).transform("first")
    places.refuse(
        again & decided & (action != first),
        written,
        "another row with the onset {} has another decision. Choose the rows with --keep.",
    )
    for kind, rows in kinds[~trial].groupby(kinds[~trial]):
        table.left_out[f"no decision, in trial_type {kind or 'n/a'}"] = list(rows.index)
    table.cells = table.cells[trial]
    table.leave_out(again[trial], "repeats the trial with the same onset")
    table.cells = table.cells.loc[onset[table.cells.index].sort_values().index].assign(**labels)


def _trial_numbers(table: TextTable) -> pd.Series:
    """The file's own, if each row has another, and else the rows' numbers."""
    if column := find_column(table, "trial"):
        own = to_numbers(table.cells[column])
        if own.notna().all() and own.is_unique:
            return table.cells[column]
    return table.cells.index.to_series().astype("str")


def _words(kinds: pd.Series) -> pd.Series:
    """In lower case, with unfairReject as unfair_reject."""
    return by_value(
        kinds, lambda names: names.map(partial(_HUMP.sub, "_")).astype("str").str.lower()
    )


def _refuse_echoes(
    kinds: pd.Series, action: pd.Series, onset: pd.Series, places: FilePlaces
) -> None:
    """Such as choice_accept and then feedback_accept, which are one trial at two onsets."""
    rows = onset[action.notna()].sort_values(kind="stable").drop_duplicates().index
    stage = _words(kinds[rows]).str.split(_DECIDED, n=1).str[0].to_numpy()
    if len(rows) < 2 or len(rows) % 2 or not (stage[::2] != stage[1::2]).all():
        return
    steady = len(set(stage[::2])) == 1 or len(set(stage[1::2])) == 1
    if steady and (action[rows[::2]].to_numpy() == action[rows[1::2]].to_numpy()).all():
        places.refuse(
            kinds.index.to_series() == rows[1],
            kinds,
            "{} always repeats the decision before it, so each trial may be there twice. Choose "
            "the rows with --keep, or with --column 'action=trial_type~PATTERN'.",
        )


def _decisions_in(kinds: pd.Series, places: FilePlaces) -> pd.Series:
    words = _words(kinds).str.extract(_DECIDED)[0]
    rest = _words(kinds).str.replace(_DECIDED, "_", n=1, regex=True)
    doubtful = rest.str.extract(_DOUBTFUL)[0]
    places.refuse(
        words.notna() & doubtful.notna(),
        kinds,
        "{} may not be the participant's own choice. Say where that is with --column "
        "action=NAME or --column 'action=trial_type~PATTERN'.",
    )
    return words
