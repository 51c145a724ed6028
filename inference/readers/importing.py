"""Turning researchers' files into a log."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import CONTRIBUTE, DECISIONS, find_decision
from ...environments.games import Game, GameSpec, make_game
from ...environments.logs.cells import WORDS, by_value, covariate, lower, shown, to_numbers
from ...environments.logs.columns import (
    AMOUNTS,
    COLUMNS,
    TABLE_STRIDE,
    FilePlaces,
    settle_cells,
    stack,
)
from ...environments.logs.log import checked_log
from ...environments.logs.partners import WHEN
from ...environments.logs.tables import name_key
from ...environments.logs.validation import GRADED, IN_TOKENS, check_people, check_values
from ...runtime.errors import InputError, ResultWarning
from .absences import empty_missed, take_missed, without_bystanders, without_trial_runs
from .account import Imported
from .coding import code_moves, is_cut, scale_amounts, unlag
from .columns import LAGGED, field_name
from .files import Files, Reading, find_files, no_decisions, read_files
from .lab_habits import find_design_doubts, without_unset_payoffs
from .misreadings import find_doubts
from .options import Options, make_options
from .shapes import ask_about_pairs
from .side_files import add_partners, add_scores
from .stages import holds_contributions, read_stage_columns


def import_log(
    files: Files, *, options: Path | str | None = None, game: GameSpec | None = None, **given: Any
) -> Imported:
    """Read files, or a folder of them, as one log. Print the result to see what was understood.

    `options` is a file of saved options, and those given here are laid over it: `format`,
    `columns`, `constants`, `keep`, `yes`, `no`, `missing`, `decision`, `pie`, `amounts`,
    `fraction`, `missed_where`, `include`, `repeated`, `row_per`,
    `sheets`, `app`, `table`, `order`,
    `encoding`, `decimal`, `participants` and `network`.
    Recorded payoffs are checked against `game`.
    """
    settings = make_options(options, given)
    played = None if game is None else make_game(game)
    if settings.decision:
        find_decision(settings.decision, played.decisions if played else ())
    reading = read_files(find_files(files), settings)
    places = FilePlaces(reading.tables)
    cells = _cells(reading, settings, places)
    if settings.repeated:
        cells = _without_repeats(cells, reading, settings.repeated)
    missed = take_missed(cells)
    decision = _interpret(cells, reading, settings, played, places)
    log = checked_log(cells, places, pie=100)
    if log.columns.isin(LAGGED).any():
        log = unlag(log, places)
        check_values(log, places, pie=100)
        reading.notes.append("Lagged moves are put in their own round, so a match's last has none.")
    doubts = reading.doubts
    if not settings.row_per:
        doubts += ask_about_pairs(log, reading.sources)
    if settings.network:
        log = add_partners(log, settings.network, doubts)
    check_people(log, places)
    if reading.layout == "otree":
        log = without_bystanders(log, reading.tables, settings, reading.notes)
        if log.empty:
            raise no_decisions(reading.tables)
    if settings.missed_where:
        log = empty_missed(log, missed, reading.notes)
    if reading.layout in ("otree", "ztree"):
        log = without_unset_payoffs(log, reading.sources, settings, doubts)
    doubts += find_design_doubts(log, reading.layout, settings)
    if settings.participants:
        log = add_scores(log, settings.participants, reading.sources, settings, doubts)
    doubts += find_doubts(log, decision, played, places)
    for doubt in doubts:
        warnings.warn(doubt, ResultWarning, stacklevel=2)
    order = [name for name in COLUMNS if name in log] + [
        column for column in log if column not in COLUMNS
    ]
    log = log[order].reset_index(drop=True)
    return Imported(log, _left_out(reading), reading.notes, doubts, settings, reading.layout)


def _cells(reading: Reading, options: Options, places: FilePlaces) -> pd.DataFrame:
    """All the tables as one, with a round in every row."""
    cells = stack(reading.tables)
    if reading.layout == "otree":
        cells = without_trial_runs(cells, reading.tables, options)
    if cells.empty:
        raise no_decisions(reading.tables)
    lagged = cells[cells.columns.intersection(LAGGED)]
    cells = settle_cells(cells).assign(**lagged)
    if "match" in cells and reading.layout == "bids" and cells.match.dtype == "str":
        cells["match"] = _number_matches(cells)
    if "session" not in cells and reading.layout != "bids":
        _check_files_apart(cells, reading, places)
    if reading.sources.get("round") == "@order":
        keys = [
            column for column in ("session", "participant", "match", "decision") if column in cells
        ]
        rows = cells[keys]
        if options.row_per == "pair":
            # A table's two sides follow one another, and someone may be on either in any row.
            table, row = np.divmod(rows.index, TABLE_STRIDE)
            rows = rows.iloc[np.lexsort((row, table // 2))]
        cells["round"] = rows.groupby(keys, dropna=False, sort=False).cumcount() + 1
    if reading.layout == "otree" and reading.sources["action"].lower().startswith("group."):
        keys = [column for column in ("session", "round", "group") if column in cells]
        places.refuse(
            cells.duplicated(keys),
            cells.action,
            "a group's field is in the rows of all its members. Say whose decision it is, as in "
            "--keep id_in_group=2.",
        )
    return cells


def _without_repeats(cells: pd.DataFrame, reading: Reading, keep: str) -> pd.DataFrame:
    keys = cells.columns.intersection([*WHEN, "participant", "decision", "partner"])
    again = cells.duplicated(keys, keep=False if keep == "none" else keep)
    table, row = np.divmod(cells.index[again], TABLE_STRIDE)
    for number in np.unique(table):
        source = reading.tables[number]
        source.leave_out(source.cells.index.isin(row[table == number]), "the same decision twice")
    return cells[~again]


def _number_matches(cells: pd.DataFrame) -> pd.Series:
    """Labels as numbers: the same for everyone, unless people met them in different orders."""
    numbers = pd.Series(pd.factorize(cells.match)[0] + 1, cells.index)
    met = numbers[~cells.duplicated(["participant", "match"])]
    if (met.groupby(cells.participant).diff() < 0).any():
        return numbers.groupby(cells.participant).transform(
            lambda values: pd.factorize(values)[0] + 1
        )
    return numbers


def _check_files_apart(cells: pd.DataFrame, reading: Reading, places: FilePlaces) -> None:
    """Ids often restart in each file, and nothing else may show it."""
    codes, sources = pd.factorize(pd.Index([table.source for table in reading.tables]))
    if len(sources) == 1:
        return
    file = pd.Series(codes[cells.index // TABLE_STRIDE], cells.index)
    label = "@sheet" if len({table.path for table in reading.tables}) == 1 else "@file"
    cure = (
        f"If each is a session of its own, add --column session={label}. If they are parts of "
        "one, add --set session=1."
    )
    shared = file != file.groupby(cells.participant).transform("first")
    problem = f"participant {{}} is in an earlier {label[1:]} too. {cure}"
    places.refuse(shared & cells.participant.notna(), cells.participant, problem)
    if "group" in cells and (cells.participant.groupby(file).nunique() > 1).any():
        shared = file != file.groupby(cells.group).transform("first")
        problem = f"group {{}} is in an earlier {label[1:]} too. {cure}"
        places.refuse(shared & cells.group.notna(), cells.group, problem)


def _interpret(
    cells: pd.DataFrame, reading: Reading, options: Options, game: Game | None, places: FilePlaces
) -> str | None:
    """Code the moves and the amounts. Return the decision of a log that holds only one."""
    if "decision" in cells:
        _check_decisions(cells.decision, places)
    elif options.decision:
        cells["decision"] = pd.Series(options.decision, cells.index, dtype="str")
    elif holds_contributions(cells, reading.sources, options, game):
        cells["decision"] = pd.Series(CONTRIBUTE.name, cells.index, dtype="str")
    if is_cut(options):
        cells["graded_action"] = covariate(cells.action)
    graded = [
        str(decision) for decision in (game.decisions if game else ()) if not decision.yes_or_no
    ]
    graded += [*GRADED, *IN_TOKENS]
    worded = code_moves(cells, reading.sources, graded, options, places, reading.notes)
    read_stage_columns(cells, game, places, reading.notes)
    of_game = [] if game is None else [str(decision) for decision in game.decisions]
    if "decision" not in cells and worded and (game is None or worded in of_game):
        cells["decision"] = pd.Series(worded, cells.index, dtype="str")
    pie = options.pie
    if game is not None and "pie" in game.given:
        if pie not in (None, float(game.given["pie"])):
            raise InputError(f"--pie {pie:g} contradicts {game.label}. Give the pie once.")
        pie = float(game.given["pie"])
    held = [name for name in AMOUNTS if name in cells]
    if not held and "decision" in cells and cells.decision.isin(GRADED).any():
        held = ["action"]
    header = reading.sources.get(held[0], held[0]) if held else ""
    if held:
        _ask_about_amounts(cells, held[0], reading, options, pie)
    if note := scale_amounts(cells, header, pie, options, places):
        reading.notes.append(note)
    if "offer" in cells and (game is None or "accept" in of_game):
        return "accept"
    return of_game[0] if len(of_game) == 1 else None


def _check_decisions(names: pd.Series, places: FilePlaces) -> None:
    """Many files call the choice itself the decision."""

    def is_choice(values: pd.Series) -> pd.Series:
        choice = lower(values).isin(WORDS) | to_numbers(values).notna()
        return (choice & ~values.isin(DECISIONS)).astype(float)

    places.refuse(
        by_value(names, is_choice) == 1,
        names,
        f"{{}} is a choice, but a log's `decision` is a kind: {', '.join(DECISIONS)}. Add "
        "--column action=decision, or --column decision= to set the column aside.",
    )


def _ask_about_amounts(
    cells: pd.DataFrame, name: str, reading: Reading, options: Options, pie: float | None
) -> None:
    """Only a file that is a log already is held to the log's conventions."""
    source = reading.sources.get(name, name)
    own_name = field_name(source) in (name, "offer", options.decision)
    if not own_name and not options.amounts:
        raise InputError(
            f"Whose amount is {shown(source)}? Add --amounts responder or --amounts proposer, "
            "and --fraction if it is a share of the pie."
        )
    is_log = all(
        name_key(reading.sources.get(column, column)) == column
        for column in (name, "participant", "action")
    )
    is_log &= reading.layout == "table"
    if not is_log and pie is None and "pie" not in cells and not options.fraction:
        raise InputError(
            f"What pie is {shown(source)} a part of? Add --pie, as in --pie 20, or --fraction, or "
            "--column pie=NAME."
        )


def _left_out(reading: Reading) -> pd.DataFrame:
    rows = [
        (table.source, int(row), reason)
        for table in (*reading.unread, *reading.tables)
        for reason, numbers in table.left_out.items()
        for row in numbers
    ]
    frame = pd.DataFrame(rows, columns=["file", "row", "reason"])
    return frame.drop_duplicates(ignore_index=True)
