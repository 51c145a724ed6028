"""Rows that hold no choice of a person: those of bots, demonstrations, no-shows and timeouts."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ...environments.logs.cells import TRUTHS, by_value, is_unknown, lower
from ...environments.logs.partners import WHEN, links, with_partners
from ...environments.logs.tables import TextTable, name_key
from .account import counted
from .coding import matching
from .columns import among, holding, need_column, plain_values
from .options import Options
from .reading import Reading

# A column that marks missed trials, from the reading of a table until its moves are coded.
MISSED = "@missed"
_REASONS = {
    "bots": "of bots",
    "demos": "of demo sessions",
    "absent": "of people who never played",
}


def meeting(table: TextTable, conditions: Mapping[str, list[str]]) -> pd.Series:
    """The rows in which any of these columns has one of its values, or lies within a bound."""

    def plain(values: pd.Series) -> pd.Series:
        truths = {word: f"{code:.0f}" for word, code in TRUTHS.items()}
        return lower(values).map(truths).astype("str").fillna(values.str.replace(",", "."))

    found = pd.Series(False, table.cells.index)
    for name, values in conditions.items():
        cells = table.cells[column := need_column(table, name)]
        found |= matching(cells, values) | holding(table, column, values)
        found |= matching(by_value(cells, plain), list(plain(pd.Series(values, dtype="str"))))
    return found


def take_missed(cells: pd.DataFrame) -> pd.Series:
    """The marked rows. Where one holds a code of its own in place of a move, that is emptied."""
    if MISSED not in cells:
        return pd.Series(False, cells.index)
    missed = cells.pop(MISSED).eq(True)
    for name in cells.columns.intersection(["action", "intended"]):
        moves = plain_values(cells[name])
        made = set(moves[~missed & ~is_unknown(moves)])
        # Everyone may have made the same move, so that the other is seen only as the default.
        for both in ({"0", "1"}, {"true", "false"}, {"c", "d"}, {"cooperate", "defect"}):
            made |= both if made <= both else set()
        cells[name] = cells[name].mask(missed & ~moves.isin(made))
    return missed


def empty_missed(log: pd.DataFrame, missed: pd.Series) -> pd.DataFrame:
    """The move that the program made for someone is no choice, but their partners saw it."""
    missed = missed[log.index]
    if not missed.any():
        return log
    log = _remember_moves(log, missed)
    moves = log.columns.intersection(["action", "intended", "graded_action"])
    return log.assign(**{column: log[column].mask(missed) for column in moves})


def _flags(cells: pd.DataFrame, options: Options) -> Iterator[tuple[str, pd.Series]]:
    """The rows of each kind that oTree's own columns mark."""
    names = {name_key(column): column for column in cells}
    for kind, column, values in (
        ("demos", "session.is_demo", ["1", "true"]),
        ("bots", "participant._is_bot", ["1", "true"]),
        ("absent", "participant.visited", ["0", "false"]),
    ):
        if kind not in options.include and column in names:
            yield kind, among(cells[names[column]].astype("str"), values)


def _list_rows(rows: pd.Index, kind: str, reading: Reading) -> None:
    reading.places.leave_out(rows, f"{_REASONS[kind]} (--include {kind} keeps them)")


def without_trial_runs(cells: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Without oTree's sessions in which nobody real played, whose values may be anything."""
    flags = dict(_flags(cells, reading.options))
    if not flags:
        return cells
    unreal = pd.DataFrame(flags).any(axis=1)
    sessions = cells.get("session", pd.Series("", cells.index))
    dropped = unreal.groupby(sessions, dropna=False).transform("all")
    left = dropped.copy()
    for kind, rows in flags.items():
        _list_rows(cells.index[left & rows], kind, reading)
        left &= ~rows
    return cells[~dropped]


def without_bystanders(log: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Without oTree's remaining bots and no-shows. Those who met one keep what it did."""
    flags = list(_flags(log, reading.options))
    moved = log[log.columns.intersection(["action", "intended"])].notna().any(axis=1)
    played = moved.groupby([log.session, log.participant]).transform("any")
    if "absent" not in reading.options.include and played.any():
        flags.append(("absent", ~played))
    dropped = pd.Series(False, log.index)
    for kind, rows in flags:
        _list_rows(log.index[rows & ~dropped], kind, reading)
        dropped |= rows
    if (facing := _facing(log, dropped) & ~dropped).any():
        log = with_partners(_remember_moves(log, dropped))
        reading.notes.append(
            f"In {counted(facing.sum(), 'row')}, a partner is among those left out. "
            "They are still named in `partner`."
        )
    if dropped.all():
        raise reading.no_decisions()
    return log[~dropped]


def _meetings(log: pd.DataFrame) -> pd.DataFrame:
    """Each link's `row`, and as `theirs` the row at its other end, by position."""
    found = links(log)
    ends = log[[*WHEN, "participant"]].iloc[found.row].reset_index(drop=True)
    ends = ends.assign(row=found.row.to_numpy(), partner=found.partner.array)
    back = {"participant": "partner", "partner": "participant", "row": "theirs"}
    return ends.merge(ends.rename(columns=back), "left", [*WHEN, "participant", "partner"])


def _facing(log: pd.DataFrame, rows: pd.Series) -> pd.Series:
    """The rows that have a partner among these."""
    facing = pd.Series(False, log.index)
    if rows.any():
        met = _meetings(log).dropna(subset="theirs")
        facing.iloc[met.row[rows.to_numpy()[met.theirs.astype(int)]].unique()] = True
    return facing


def _remember_moves(log: pd.DataFrame, rows: pd.Series) -> pd.DataFrame:
    """Write the moves of these rows into their partners' `others`, in a game of cooperating."""
    cooperating = (log.decision == "cooperate").all() if "decision" in log else "offer" not in log
    if not (cooperating and log.action.dropna().isin([0, 1]).all()):
        return log
    if not (facing := _facing(log, rows & log.action.notna())).any():
        return log
    met, moves = _meetings(log), log.action.reset_index(drop=True)
    shares = met.theirs.map(moves).groupby(met.row).mean(skipna=False).reindex(moves.index)
    shares = shares.set_axis(log.index).where(facing)
    return log.assign(others=log.others.fillna(shares) if "others" in log else shares)
