"""The log: one row per decision, from people or agents."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from ...runtime.errors import InputError, unknown
from ...runtime.storage import result_file, write_table
from .cells import Places, actions, by_value, numbers, text, whole_numbers
from .columns import (
    COLUMNS,
    COUNTS,
    ID_COLUMNS,
    MOVES,
    NUMBERS,
    REQUIRED,
    FilePlaces,
    leave_out_footer,
    point_decimals,
    settle_cells,
    stack,
)
from .labels import check_labels, with_labels
from .partners import WHEN, links
from .tables import name_columns, name_key, read_tables
from .validation import check_duplicates, check_people, check_size, check_values

LOG_SUFFIXES = (".csv", ".parquet")


def tidy_log(frame: pd.DataFrame) -> pd.DataFrame:
    """The log, checked, with text ids, whole `match` and `round`, and floats with NaN for unknown.

    `session` and `match` are filled in. The index, the order and any other columns are kept.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A log is a DataFrame, not {type(frame).__name__}. Use read_log(path).")
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise InputError(f"The log has two columns called '{twice[0]}'. Rename one.")
    for name in frame:
        if name_key(name) in COLUMNS and name_key(name) not in frame:
            raise InputError(
                f"The log's column '{name}' would be taken for a covariate. Call it "
                f"'{name_key(name)}' if it is that, or else something more distinct."
            )
    _require_columns(frame, "The log")
    return checked_log(frame, Places())


def _require_columns(frame: pd.DataFrame, source: str) -> None:
    for name in REQUIRED:
        if name not in frame:
            raise InputError(
                f"{source} has no column '{name}', only {', '.join(map(str, frame.columns[:20]))}. "
                f"Rename one, or import the file with --column {name}=NAME."
            )
    if frame.empty:
        raise InputError(f"{source} has no rows. Check the file, and any filter.")


def checked_log(frame: pd.DataFrame, places: Places, pie: float = np.inf) -> pd.DataFrame:
    """`tidy_log`, with errors that name a file's cells."""
    log = frame.copy(deep=False)
    if "session" not in log:
        log.insert(0, "session", pd.array(["1"], dtype="str").repeat(len(log)))
    if "match" not in log:
        log.insert(list(log).index("round"), "match", 1)
    for name in log.columns.intersection(COLUMNS):
        if name in COUNTS:
            log[name] = whole_numbers(log[name], places)
        elif name in MOVES:
            log[name] = actions(log[name], places)
        elif name in NUMBERS:
            log[name] = numbers(log[name], places)
        else:
            log[name] = text(log[name])
            if name not in ("partner", "group"):
                places.refuse(log[name].isna(), log[name], f"the {name} is empty. Fill it in.")
    joined = log.participant.str.contains("|", regex=False)
    places.refuse(joined, log.participant, "{} holds a |, which joins partners. Change the id.")
    if "partner" in log and log.partner.str.contains("|", regex=False).any():
        log["partner"] = text(by_value(log.partner, _trimmed_lists))
    check_size(log)
    check_duplicates(log, places)
    check_values(log, places, pie)
    return log


def _trimmed_lists(partners: pd.Series) -> pd.Series:
    return partners.str.replace(r"\s*\|[\s|]*", "|", regex=True).str.strip("|")


def read_log(path: Path | str) -> pd.DataFrame:
    """Read a file that has the log's columns. For any other, use `import_log`.

    Parameters
    ----------
    path : path
        A table in any format that `import_log` reads. A title and totals are passed over.

    Returns
    -------
    DataFrame
        The log, as `tidy_log` gives it.

    Examples
    --------
    >>> log = read_log("log.csv")  # doctest: +SKIP
    """
    table, *more = read_tables(Path(path), COLUMNS)
    if more:
        raise InputError(f"{path} has several sheets. Read it with import_log.")
    name_columns(table, COLUMNS)
    _require_columns(table.cells, table.source)
    point_decimals(table, skip=ID_COLUMNS)
    leave_out_footer(table)
    places, cells = FilePlaces([table]), with_labels(stack([table.cells]), [table])
    log = checked_log(settle_cells(cells), places, pie=100)
    check_labels(log, places)
    check_people(log, places)
    return log.reset_index(drop=True)


def check_log_name(path: Path) -> None:
    if path.suffix.lower() not in LOG_SUFFIXES:
        raise InputError(f"A log is CSV or Parquet. End {path} with {' or '.join(LOG_SUFFIXES)}.")


def write_log(log: pd.DataFrame, path: Path | str, overwrite: bool = False) -> None:
    """Write CSV or Parquet, as the name's ending says: the whole file, or nothing."""
    path = Path(path)
    check_log_name(path)
    log = tidy_log(log)
    with result_file(path, overwrite) as draft:
        if path.suffix.lower() == ".parquet":
            mixed = [name for name in log if log[name].dtype == object]
            log.astype(dict.fromkeys(mixed, "str")).to_parquet(draft, index=False)
        else:
            sizes = log.select_dtypes("float").abs().clip(0, 1e15 + 0.5)
            whole = [name for name in sizes if (sizes[name].dropna() % 1 == 0).all()]
            write_table(log.astype(dict.fromkeys(whole, "Int64")), draft)


def log_network(
    log: pd.DataFrame, session: str | int | None = None, match: int | None = None
) -> nx.Graph:
    """Who met whom, by `partner` or else by `group`. An edge's `rounds` counts the meetings.

    Nodes are the participants' ids, or `session/id` if several sessions are drawn.
    """
    log = tidy_log(log)
    for name, value in (("session", None if session is None else str(session)), ("match", match)):
        if value is not None:
            if not (log[name] == value).any():
                raise unknown(name, value, log[name].unique())
            log = log[log[name] == value]
    found = links(log)
    if found.empty:
        raise InputError("The log does not say who met. It needs a `partner` or `group` column.")
    met = log[[*WHEN, "participant"]].iloc[found.row].assign(partner=found.partner.array)
    swap = (met.participant > met.partner).to_numpy()
    met.loc[swap, ["participant", "partner"]] = met.loc[swap, ["partner", "participant"]].to_numpy()
    counts = met.drop_duplicates().groupby(["session", "participant", "partner"]).size()
    several = log.session.nunique() > 1
    graph = nx.Graph()

    def node(session: str, participant: str) -> str:
        label = f"{session}/{participant}" if several else participant
        graph.add_node(label, session=session, participant=participant)
        return label

    for person in log[["session", "participant"]].drop_duplicates().to_numpy():
        node(*person)
    for (where, one, other), rounds in counts.items():
        graph.add_edge(node(where, one), node(where, other), rounds=rounds)
    return graph
