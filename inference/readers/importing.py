"""Turning researchers' files into a log."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import CONTRIBUTE, DECISIONS, find_decision
from ...environments.games import GameSpec, make_game
from ...environments.logs.cells import WORDS, Places, by_value, covariate, lower, shown, to_numbers
from ...environments.logs.columns import (
    AMOUNTS,
    COLUMNS,
    ID_COLUMNS,
    TABLE_STRIDE,
    FilePlaces,
    settle_cells,
    stack,
)
from ...environments.logs.labels import check_labels, with_labels
from ...environments.logs.log import checked_log
from ...environments.logs.partners import WHEN
from ...environments.logs.tables import name_key
from ...environments.logs.validation import GRADED, IN_TOKENS, check_values
from ...runtime.errors import InputError
from .absences import take_missed, without_trial_runs
from .account import Imported, counted
from .coding import code_moves, is_cut, scale_amounts, unlag
from .columns import LAGGED, field_name, plain_values
from .files import Files, read_files
from .guards import ANSWERS, guarded
from .options import make_options
from .personal import is_kept, with_new_ids, without_personal
from .reading import Reading
from .roles import as_offers, names_roles, with_roles
from .shapes import SEAT, with_seats_named
from .side_files import add_partners, add_table
from .stages import quantities, read_stage_columns, says_contributions


def import_log(
    files: Files | pd.DataFrame,
    *,
    options: Path | str | None = None,
    game: GameSpec | None = None,
    **given: Any,
) -> Imported:
    """Read an experiment's files, or a DataFrame, as one log.

    Parameters
    ----------
    files : path, list of paths or DataFrame
        Files, patterns or folders. Messages count a DataFrame's rows from 0.
    options : path, optional
        A file of saved reading options.
    game : str or Game, optional
        The recorded payoffs and the amounts are checked against it.
    **given
        Reading options, which are laid over the saved ones. They are those of
        `reciprocity import`, with `_` for `-`. Those that are named otherwise are `columns`,
        `constants` (`--set`), `keep_columns` and `sheets`.

    Returns
    -------
    Imported
        Its `log` is a DataFrame. Print it to see what was understood.

    Examples
    --------
    >>> table = pd.DataFrame({"who": "a", "trial": [1, 2], "choice": ["C", "D"]})
    >>> columns = {"participant": "who", "round": "trial", "action": "choice"}
    >>> import_log(table, columns=columns).log.action.tolist()
    [1.0, 0.0]
    """
    settings = make_options(options, given)
    reading = Reading(settings, None if game is None else make_game(game))
    if settings.decision:
        find_decision(settings.decision, reading.game.decisions if reading.game else ())
    read_files(files, reading)
    reading.places = places = FilePlaces(reading.tables)
    cells = _cells(reading)
    cells, proposers = with_roles(cells, reading)
    missed = take_missed(cells)
    if settings.missed_where:
        reading.steps.append(f"--missed-where marks {counted(missed.sum(), 'trial')} as missed.")
    _interpret(cells, proposers, reading)
    log = checked_log(cells, places, pie=100)
    check_labels(log, places)
    if log.columns.isin(LAGGED).any():
        log = unlag(log, places)
        check_values(log, places, pie=100)
        reading.steps.append("Lagged moves are put in their own round, so a match's last has none.")
    if settings.network:
        log = add_partners(log, settings.network, reading.notes)
    for unit, path in (("session", settings.sessions), ("participant", settings.participants)):
        log = add_table(log, path, unit, reading) if path else log
    log, personal = without_personal(guarded(log, reading, missed), reading)
    log, key = with_new_ids(log, reading)
    order = [name for name in COLUMNS if name in log]
    log = log[order + [name for name in log if name not in COLUMNS]].reset_index(drop=True)
    if isinstance(files, pd.DataFrame):
        log = _with_categories(log, files)
    kept = [name for name in ID_COLUMNS if is_kept(name, reading)]
    if kept or settings.confirm:
        log.attrs[ANSWERS] = {"confirm": settings.confirm, "keep_columns": kept}
    account = reading.steps, reading.notes, reading.warnings, settings, reading.layout
    return Imported(log, _left_out(reading), *account, personal, key)


def _with_categories(log: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """The order of a DataFrame's categories says which level a formula compares the others to."""
    kinds = frame.select_dtypes("category").dtypes.items()
    kinds = ((name, kind) for name, kind in kinds if name in log and name not in COLUMNS)
    return log.astype(
        {name: kind for name, kind in kinds if log[name].dropna().isin(kind.categories).all()}
    )


def _cells(reading: Reading) -> pd.DataFrame:
    """All the tables as one, with a round in every row."""
    options, places = reading.options, reading.places
    cells = stack([table.cells for table in reading.tables])
    if reading.layout == "otree":
        cells = without_trial_runs(cells, reading)
    if cells.empty:
        raise reading.no_decisions()
    told = [*options.yes, *options.no]
    cells = with_labels(cells, reading.tables, quantities(reading), told, reading.notes)
    written = cells[cells.columns.intersection([*LAGGED, SEAT])]
    cells = settle_cells(cells).assign(**written)
    if "match" in cells and reading.layout == "bids" and cells.match.dtype == "str":
        cells["match"] = _number_matches(cells)
    if "session" not in cells and reading.layout != "bids":
        _check_files_apart(cells, reading)
    if reading.sources.get("round") == "@order":
        keys = list(cells.columns.intersection(["session", "participant", "match", SEAT]))
        keys += ["decision"] * ("decision" in cells and not names_roles(cells.decision))
        rows = cells[keys]
        if options.row_per == "pair":
            # A table's two sides follow one another, and someone may be on either in any row.
            table, row = np.divmod(rows.index, TABLE_STRIDE)
            rows = rows.iloc[np.lexsort((row, table // 2))]
        cells["round"] = rows.groupby(keys, dropna=False, sort=False).cumcount() + 1
    if SEAT in cells:
        cells = with_seats_named(cells, reading)
    if options.repeated:
        keys = list(cells.columns.intersection([*WHEN, "participant", "decision", "partner"]))
        again = cells.duplicated(keys, keep=options.repeated != "none" and options.repeated)
        places.leave_out(cells.index[again], "the same decision twice")
        cells = cells[~again]
    return cells


def _number_matches(cells: pd.DataFrame) -> pd.Series:
    """Labels as numbers: the same for everyone, unless people met them in different orders."""
    numbers = pd.Series(pd.factorize(cells.match)[0] + 1, cells.index)
    met = numbers[~cells.duplicated(["participant", "match"])]
    if (met.groupby(cells.participant).diff() < 0).any():
        return numbers.groupby(cells.participant).transform(lambda own: pd.factorize(own)[0] + 1)
    return numbers


def _check_files_apart(cells: pd.DataFrame, reading: Reading) -> None:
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
    reading.places.refuse(shared & cells.participant.notna(), cells.participant, problem)
    if "group" in cells and (cells.participant.groupby(file).nunique() > 1).any():
        shared = file != file.groupby(cells.group).transform("first")
        problem = f"group {{}} is in an earlier {label[1:]} too. {cure}"
        reading.places.refuse(shared & cells.group.notna(), cells.group, problem)


def _interpret(cells: pd.DataFrame, proposers: pd.Series | None, reading: Reading) -> None:
    """Say which decision each row is, and code the moves and the amounts."""
    options, game, places = reading.options, reading.game, reading.places
    of_group = reading.sources.get("action", "").lower().startswith("group.")
    if reading.layout == "otree" and of_group and proposers is None:
        places.refuse(
            cells.duplicated(cells.columns.intersection([*WHEN, "group"])),
            cells.action,
            "a group's field is in the rows of all its members. Say whose decision it is, as in "
            "--keep id_in_group=2.",
        )
    if "decision" in cells:
        _check_decisions(cells.decision, places)
    elif options.decision:
        cells["decision"] = pd.Series(options.decision, cells.index, dtype="str")
    elif says_contributions(reading) and (game or to_numbers(plain_values(cells.action)).max() > 1):
        cells["decision"] = pd.Series(CONTRIBUTE.name, cells.index, dtype="str")
    if is_cut(options):
        cells["graded_action"] = covariate(cells.action)
    of_game = {decision.name: decision for decision in game.decisions} if game else {}
    graded = [*GRADED, *IN_TOKENS, *(name for name in of_game if not of_game[name].yes_or_no)]
    worded = code_moves(cells, reading.sources, graded, options, places, reading.steps)
    read_stage_columns(cells, game, places, reading.steps)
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
        _ask_about_amounts(cells, held[0], reading, pie)
    if note := scale_amounts(cells, header, pie, options, places):
        reading.steps.append(note)
    if proposers is not None and proposers.any():
        as_offers(cells, proposers)
        reading.steps.append("A proposer's move is `offer`, and a responder's `accept`.")


def _check_decisions(names: pd.Series, places: Places) -> None:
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


def _ask_about_amounts(cells: pd.DataFrame, name: str, reading: Reading, pie: float | None) -> None:
    """Only a file that is a log already is held to the log's conventions."""
    options, source = reading.options, reading.sources.get(name, name)
    own_name = field_name(source) in (name, options.decision, "offer", "offered", "amount_offered")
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
