"""BIDS events: a file per run, several rows per trial, and the participant in the file's name."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ...agents.errors import InputError
from ...environments.logs.cells import WORDS, is_unknown, numbers
from ...environments.logs.columns import FilePlaces, point_decimals
from ...environments.logs.tables import Table
from .columns import find_column, keep_rows, need_column, source_cells, target_name
from .options import Options

_WORD = "(?:^|[^a-z])({})(?:[^a-z]|$)"
# A lone c or d within a label is more likely a condition.
_DECIDED = _WORD.format("accept(?:ed)?|reject(?:ed)?|cooperated?|defect(?:ed)?")
_MISSED = _WORD.format("miss|missed|timeout|no_?response")


def entities(path: Path) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9]+)", path.name))


def is_bids(table: Table) -> bool:
    return "sub" in entities(table.path) and bool(find_column(table, "onset"))


def check_tasks(tables: list[Table]) -> None:
    tasks = sorted({entities(table.path).get("task", "") for table in tables})
    if len(tasks) > 1:
        raise InputError(
            f"The events are of several tasks: {', '.join(tasks)}. Name the files of one, as in "
            f"sub-*/func/*task-{tasks[-1]}*_events.tsv."
        )


def bids_trials(table: Table, options: Options) -> None:
    """Keep one row per trial, in time order, with its `action`."""
    named = entities(table.path)
    if "sub" not in named:
        raise InputError(
            f"{table.path} does not name a subject, as sub-01_events.tsv does. Rename it."
        )
    keep_rows(table, options.keep)
    table.cells = table.cells.mask(table.cells == "n/a")
    places = FilePlaces([table])
    written = table.cells[need_column(table, "onset")]
    onsets = replace(table, cells=written.to_frame("onset"))
    point_decimals(onsets, (), options.decimal)
    onset = numbers(onsets.cells.onset, places)
    kind_column = find_column(table, "trial_type")
    kinds = table.cells[kind_column] if kind_column else pd.Series("", written.index, dtype="str")
    sources = {target_name(target): source for target, source in options.columns.items()}
    if source := sources.get("action") or find_column(table, "action"):
        action = source_cells(table, source)
    else:
        action = _decisions_in(kinds, places)
        _refuse_echoes(kinds, action, onset, places)
        table.cells["action"], table.headers["action"] = action, kind_column or "trial_type"
    decided = ~is_unknown(action)
    # A kind of row that holds decisions elsewhere is a missed trial where it holds none.
    missed = kinds.str.lower().str.extract(_MISSED)[0].notna() | kinds.isin(kinds[decided].unique())
    trial = decided | (missed & ~onset.isin(onset[decided]))
    if not decided.any() and not missed.any():
        raise InputError(
            f"{table.source} has no trial_type that says accept, reject, cooperate or defect. "
            "Name the column that holds the decision with --column action=NAME."
        )
    places.refuse(trial & onset.isna(), written, "a trial has no onset. Fill it in.")
    again = onset[trial].duplicated().reindex(trial.index, fill_value=False)
    first = action.where(decided).groupby(onset).transform("first")
    places.refuse(
        again & decided & (action != first),
        written,
        "another row with the onset {} has another decision. Choose the rows with --keep.",
    )
    for kind, rows in kinds[~trial].fillna("").groupby(kinds[~trial].fillna("")):
        table.left_out[f"no decision, in trial_type {kind or 'n/a'}"] = list(rows.index)
    table.cells = table.cells[trial]
    table.leave_out(again[trial], "repeats the trial with the same onset")
    table.cells = table.cells.loc[onset[table.cells.index].sort_values().index].assign(
        participant=named["sub"],
        **{it: named[it].lstrip("0") or "0" for it in ("ses", "run") if it in named},
    )


def _refuse_echoes(
    kinds: pd.Series, action: pd.Series, onset: pd.Series, places: FilePlaces
) -> None:
    """Such as choice_accept and then feedback_accept, which are one trial at two onsets."""
    rows = onset[action.notna()].sort_values(kind="stable").drop_duplicates().index
    stage = kinds[rows].str.lower().str.split(_DECIDED, n=1).str[0].to_numpy()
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
    words = kinds.str.lower().str.extract(_DECIDED)[0]
    rest = kinds.str.lower().str.replace(_DECIDED, "_", n=1, regex=True)
    doubtful = rest.str.extract(
        _WORD.format(
            "|".join(
                [
                    "not?",
                    "non",
                    "partner",
                    "other",
                    "opponent",
                    *(it for it in WORDS if len(it) > 1),
                ]
            )
        )
    )[0]
    places.refuse(
        words.notna() & doubtful.notna(),
        kinds,
        "{} may not be the participant's own choice. Say where that is with --column "
        "action=NAME or --column 'action=trial_type~PATTERN'.",
    )
    return words
