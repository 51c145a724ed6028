"""An imported log, and the account of how it was understood."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from ...environments.logs.columns import AMOUNTS, COLUMNS
from ...environments.logs.log import log_network, write_log
from ...environments.logs.partners import WHEN
from ...runtime.storage import result_file, write_table
from .options import Options

# How many files, and runs of rows in each, the account lists for a reason.
_FILES, _RUNS = 3, 10
KEY_SUFFIX = ".key.csv"


@dataclass(repr=False)
class Imported:
    """A log with the account of its reading. Printed, it says what was understood.

    Attributes
    ----------
    log : DataFrame
    left_out : DataFrame
        The `file`, `row` and `reason` of each row that is not in the log.
    steps, notes, warnings : list of str
        How the files were read, what was changed or noticed in them, and what is doubtful in a
        log that was stored already.
    personal : list of str
        The columns that were left out because they may identify people.
    key : DataFrame
        The `original` of each `id` that was replaced.
    """

    log: pd.DataFrame
    left_out: pd.DataFrame
    steps: list[str]
    notes: list[str]
    warnings: list[str]
    options: Options
    layout: str
    personal: list[str]
    key: pd.DataFrame

    def network(self, session: str | int | None = None, match: int | None = None) -> nx.Graph:
        """Who met whom, as `log_network` gives it."""
        return log_network(self.log, session, match)

    def save(self, path: Path | str, overwrite: bool = False) -> None:
        """Write CSV or Parquet. If ids were replaced, their key goes to NAME.key.csv."""
        if self.key.empty:
            write_log(self.log, path, overwrite)
            return
        with result_file(key_path(path), overwrite) as draft:
            write_table(self.key, draft)
            write_log(self.log, path, overwrite)

    def __repr__(self) -> str:
        lines = [*self.steps, *self.notes, *_people(self.log), *_decisions(self.log)]
        if self.personal:
            lines.append(
                f"Columns left out, as they may identify people: {', '.join(self.personal)}. "
                "--keep-column NAME keeps one."
            )
        return "\n".join([*lines, *_left_out(self.left_out)])


def key_path(log: Path | str) -> Path:
    return Path(log).with_suffix(KEY_SUFFIX)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _span(values: pd.Series) -> str:
    low, high = values.min(), values.max()
    return f"{low:,g}" if low == high else f"{low:,g} to {high:,g}"


def _people(log: pd.DataFrame) -> Iterator[str]:
    turns = log[[*WHEN, "participant"]].drop_duplicates()
    rounds = turns.groupby(["session", "participant"], sort=False).size()
    matches = turns.groupby(["session", "participant"], sort=False).match.nunique()
    yield (
        f"{counted(len(rounds), 'participant')} in {counted(log.session.nunique(), 'session')}. "
        f"Rounds each: {_span(rounds)}. Matches each: {_span(matches)}."
    )
    if "partner" in log and log.partner.notna().any():
        named = log.partner.str.count(r"\|") + 1
        keys = [log[column] for column in (*WHEN, "participant", "decision") if column in log]
        each = named.groupby(keys, sort=False).sum(min_count=1)
        how = "one move toward all" if named.max() > 1 else "a move toward each"
        yield f"Partners a round: {_span(each)}{f', with {how}' * bool(each.max() > 1)}."
    elif "group" in log and log.group.notna().any():
        sizes = log.groupby([*WHEN, "group"], sort=False).participant.nunique()
        yield f"Partners come from groups of {_span(sizes)}."
    elif "others" in log:
        yield f"Partners are unnamed, with moves known in {counted(log.others.count(), 'row')}."
    else:
        yield "Partners and their moves are not given."


def _decisions(log: pd.DataFrame) -> Iterator[str]:
    for decision, rows in log.groupby("decision") if "decision" in log else [("", log)]:
        chosen = rows.intended.fillna(rows.action) if "intended" in rows else rows.action
        made = chosen.dropna()
        missed = len(rows) - len(made)
        line = f"{counted(len(made), 'decision')} and {counted(missed, 'missed trial')}"
        line += f" for '{decision}'." if decision else "."
        if len(made) and made.isin([0, 1]).all():
            line += f" Rate of yes: {made.mean():.3f}."
        elif len(made):
            line += f" They are amounts, not yes or no: {_span(made)}, mean {made.mean():.4g}."
        yield line
        if "intended" in rows and (flips := ((rows.intended - rows.action).abs() > 0).sum()):
            yield f"Carried out otherwise than intended: {flips:,} of {rows.action.count():,}."
    for name in (column for column in AMOUNTS if column in log and log[column].notna().any()):
        pie = _span(log.pie) if "pie" in log else "100"
        decided = log.decision == "accept" if name == "offer" and "decision" in log else True
        empty = (log[name].isna() & decided).sum()
        yield (
            f"The responder's amount in `{name}`: {_span(log[name])}, of a pie of {pie}."
            + (f" Empty in {counted(empty, 'row')}." if empty else "")
        )
    if extra := [name for name in log if name not in COLUMNS]:
        names = [f"{name} (text)" if log[name].dtype == "str" else name for name in extra[:12]]
        more = f" and {len(extra) - 12} more" * (len(extra) > 12)
        yield f"Covariates: {', '.join(names)}{more}."


def _left_out(rows: pd.DataFrame) -> Iterator[str]:
    yield f"Left out: {counted(len(rows), 'row')}."
    shortened = False
    for reason, these in rows.groupby("reason", sort=False):
        files = {file: _runs(rows) for file, rows in these.groupby("file", sort=False).row}
        if len(files) > _FILES:
            where, shortened = f"in {len(files)} files", True
        else:
            shortened |= any(len(runs) > _RUNS for runs in files.values())
            where = "; ".join(
                f"{file}, row {', '.join(runs[:_RUNS])}{', ...' * (len(runs) > _RUNS)}"
                for file, runs in files.items()
            )
        yield f"  {len(these):,} {reason}: {where}"
    if shortened:
        yield "  `reciprocity import --left-out FILE` lists every one."


def _runs(numbers: Iterable[int]) -> list[str]:
    ordered = np.unique(list(numbers))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
