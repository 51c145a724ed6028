"""Files beside the log: tables of participants and of sessions, and the network."""

from collections.abc import Iterable
from pathlib import Path

import networkx as nx
import pandas as pd

from ...environments.design.graph_files import read_graph
from ...environments.logs.cells import by_value, shown
from ...environments.logs.columns import (
    COLUMNS,
    FilePlaces,
    plain_ids,
    point_decimals,
    settle_cells,
)
from ...environments.logs.labels import levels, with_labels
from ...environments.logs.tables import TextTable, name_key, read_tables
from ...runtime.errors import InputError
from .account import counted
from .columns import find_column, mark_missing, source_cells, source_names
from .reading import Reading
from .stages import quantities


def add_table(log: pd.DataFrame, path: Path, unit: str, reading: Reading) -> pd.DataFrame:
    """Join a table with a row per participant or session, named as in the log or its file."""
    sources, options = reading.sources, reading.options
    units = dict.fromkeys(("session", unit))
    names = [name for key in units for name in (key, *source_names(sources.get(key, key)))]
    table, *more = read_tables(path, [*names, "participant_id"], options.encoding)
    if more:
        raise InputError(f"{path} has several sheets. Save the {unit}s' sheet by itself.")
    keys = {key: ids for key in units if (ids := _ids(table, key, sources.get(key))) is not None}
    if table.cells.empty:
        raise InputError(f"{path} has no rows. Check the file.")
    if unit not in keys:
        raise InputError(f"{path} has no column of ids. Call it '{unit}'.")
    if unit != "session" and not reading.states("session") and log.session.nunique() == 1:
        keys.pop("session", None)
    if "session" not in keys and (log.groupby("participant").session.nunique() > 1).any():
        raise InputError(f"The same ids occur in several sessions. Give {path} a 'session' column.")
    used = {find_column(table, name) for name in (*names, "participant_id")}
    scores = table.cells.drop(columns=list(used - {None}))
    # BIDS marks unknown values so, and calls patients and controls groups.
    taken = {name: f"{unit}_{name_key(name)}" for name in scores if name_key(name) in COLUMNS}
    scores = scores.mask(scores == "n/a").rename(columns=taken)
    for name in scores:
        if name in log:
            raise InputError(f"Both the log and {path} have a column '{name}'. Rename one.")
    table.cells = scores.assign(**keys)
    mark_missing(table, options.missing)
    point_decimals(table, units, options.decimal)
    scores = with_labels(table.cells, [table], quantities(reading))
    scores, places = settle_cells(scores), FilePlaces([table])
    places.refuse(scores[unit].isna(), scores[unit], "the id is empty. Fill it in.")
    places.refuse(scores.duplicated(list(keys)), scores[unit], "{} has two rows. Remove one.")
    people = log[list(keys)].drop_duplicates()
    found = people.merge(scores[list(keys)], "outer", indicator="side")
    if not (found.side == "both").any():
        raise InputError(
            f"No id in {path}, such as {shown(scores[unit].iloc[0])}, is in the log, "
            f"which has ids such as {shown(log[unit].iloc[0])}. Write them alike."
        )
    if absent := (found.side == "left_only").sum():
        reading.notes.append(f"{path.name} has no row for {counted(absent, unit)}.")
    return log.merge(scores, "left", list(keys)).set_axis(log.index)


def _ids(table: TextTable, key: str, source: str | None) -> pd.Series | None:
    if column := find_column(table, key):
        return levels(table.cells[column], table.labels_of(column))
    if key == "participant" and (column := find_column(table, "participant_id")):
        ids, as_in_log = table.cells[column], name_key(source) == "participant_id"
        return ids if as_in_log else ids.str.removeprefix("sub-")
    if source and all(find_column(table, name) for name in source_names(source)[1:]):
        return source_cells(table, source)
    return None


def _node_ids(graph: nx.Graph, people: set[str]) -> dict[str, str]:
    """Each node's own name or, if the log has none of those, the attribute by which it goes."""

    def plain(names: Iterable[object]) -> dict[str, str]:
        return dict(zip(graph, plain_ids(pd.Series(list(map(str, names)))), strict=True))

    own = plain(graph)
    if people.isdisjoint(own.values()):
        for attribute in ("name", "label", "id"):
            ids = plain(value for _, value in graph.nodes(data=attribute))
            if people <= set(ids.values()) and len(set(ids.values())) == len(ids):
                return ids
    return own


def add_partners(log: pd.DataFrame, path: Path, notes: list[str]) -> pd.DataFrame:
    """Each row is one move toward all of the participant's neighbours, in every session."""
    for name in ("partner", "group"):
        if name in log:
            raise InputError(
                f"Both `{name}` and {path} say who met. Drop --network, or add --column {name}=."
            )
    graph = read_graph(path)
    for one, other in graph.edges:
        if one == other or not graph.has_edge(other, one):
            raise InputError(
                f"{path} has an arrow from {shown(one)} to {shown(other)}, and none from another "
                "node back. Those who play are linked both ways: add the arrow, or remove it."
            )
    if any(weight != 1 for *_, weight in graph.edges(data="weight", default=1)):
        notes.append(f"A log has no weights, so every link of {path.name} counts once.")
    people = set(log.participant.unique())
    ids = _node_ids(graph, people)
    lists = {
        ids[node]: "|".join(sorted(ids[neighbour] for neighbour in graph[node])) or None
        for node in graph
    }
    if strangers := people - lists.keys():
        raise InputError(
            f"Participant {shown(min(strangers))} is not in {path}, whose nodes are such as "
            f"{shown(min(lists))}. Write the ids alike."
        )
    if absent := len(lists.keys() - people):
        notes.append(f"The moves of {counted(absent, 'node')} of {path.name} are not in the log.")
    return log.assign(partner=by_value(log.participant, lambda ids: ids.map(lists).astype("str")))
