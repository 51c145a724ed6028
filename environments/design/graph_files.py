"""Reading a network from a graph's own format, an adjacency matrix or an edge list."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ...runtime.errors import InputError
from ..limits import MAX_LINKS
from ..logs.cells import NUMBER, covariate, is_unknown, numbers, shown, text
from ..logs.columns import SUMMARY, FilePlaces, check_ids, loose_ids, plain_ids, point_decimals
from ..logs.tables import (
    TOP_ROWS,
    TextTable,
    check_file,
    is_text,
    name_columns,
    name_key,
    parse_text,
    read_sheets,
    read_tables,
    read_text,
    readable_as,
    split_rows,
)

_ENDS = (
    ("source", "target"), ("from", "to"), ("participant", "partner"), ("ego", "alter"),
    ("node1", "node2"), ("node_1", "node_2"), ("player1", "player2"), ("player_1", "player_2"),
    ("id1", "id2"), ("v1", "v2"),
)  # fmt: skip
_NAMES = {"weight", *(name for pair in _ENDS for name in pair)}
_HEADER = "Give it a first row that names the columns source and target."


def read_graph(path: Path | str) -> nx.Graph:
    """Read a network from a file.

    Parameters
    ----------
    path : path
        GraphML, GML, GEXF or Pajek (`.net`), or else an edge list or an adjacency matrix.

    Returns
    -------
    networkx.Graph
        Its nodes are text. Direction, weights and self-loops are as the file has them, and a link
        that is there twice is one link.

    Examples
    --------
    >>> graph = read_graph("friends.gexf")  # doctest: +SKIP
    """
    check_file(path := Path(path))
    readers = {
        ".graphml": _read_graphml, ".gml": _read_gml, ".gexf": _read_gexf, ".net": _read_pajek,
    }  # fmt: skip
    graph = readers.get(path.suffix.lower(), _read_table)(path)
    if not len(graph):
        raise InputError(f"{path} has no nodes. Check the file.")
    if graph.is_multigraph():
        return nx.DiGraph(graph) if graph.is_directed() else nx.Graph(graph)
    return graph


def _read_gexf(path: Path) -> nx.Graph:
    with readable_as(path, "GEXF"):
        graph = nx.read_gexf(path)
    labels = {node: str(graph.nodes[node].pop("label", None) or node) for node in graph}
    return _relabelled(graph, labels, "label", path)


def _read_pajek(path: Path) -> nx.Graph:
    content = re.sub(r"^\s*%.*$", "", read_text(path), flags=re.MULTILINE)
    # networkx takes all that follows the first heading of links for links of that kind.
    head, *sections = re.split(r"^\s*(\*(?:arcs|edges|matrix)\w*).*$", content, flags=re.M | re.I)
    rows: dict[str, list[list[str]]] = {"*arcs": [], "*edges": []}
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading.lower() not in rows:
            raise InputError(f"{path} has {heading}. Save it with *Edges or *Arcs.")
        rows[heading.lower()] += [line.split() for line in body.split("\n") if line.strip()]
    arcs, edges = rows.values()
    links = [*arcs, *edges, *([row[1], row[0], *row[2:]] for row in edges if arcs and len(row) > 1)]
    lines = [line for line in head.split("\n") if line.strip()]
    with readable_as(path, "Pajek"):
        if lines[-1].lower().startswith("*vertices"):
            lines += [f"{node} {node}" for node in range(1, int(lines[-1].split()[1]) + 1)]
        size = sum(not line.startswith("*") for line in lines)
        graph = nx.parse_pajek([*lines, "*arcs" if arcs else "*edges", *map(" ".join, links)])
    if len(graph) != size or any(len(row) < 2 for row in links):
        raise InputError(f"{path} has two nodes of one label, or a link without two. Correct it.")
    return graph


def _read_table(path: Path) -> nx.Graph:
    if is_text(path):
        # Comments become empty rows, so that the others keep their numbers.
        content = re.sub(r"^[ \t]*[#%](?:\s.*)?$", "", read_text(path), flags=re.MULTILINE)
        # networkx writes each edge's attributes as a dictionary.
        content = re.sub(r" \{\}$", "", content, flags=re.MULTILINE)
        if content.count("\n") > 2 * MAX_LINKS:
            raise InputError(f"{path} has more than {MAX_LINKS:,} links, the limit.")
        top = "\n".join(content.split("\n", TOP_ROWS)[:TOP_ROWS])
        if not any(
            _names_ends([*re.split(r'[\t;,"]', line), *line.split()]) for line in top.split("\n")
        ):
            return _without_header(path, content)
        return _from_edges(_under_header(parse_text(path, content, _NAMES)))
    table, *more = read_tables(path, _NAMES)
    if more:
        raise InputError(f"{path} has several sheets. Save the links' sheet by itself.")
    if table.sheet and not _names_ends(table.cells):
        return _without_header(
            path, read_sheets(path)[table.sheet].to_csv(header=False, index=False)
        )
    return _from_edges(_under_header(table))


def _names_ends(names: Iterable[str]) -> tuple[str, str] | None:
    keys = set(map(name_key, names))
    return next((pair for pair in _ENDS if keys.issuperset(pair)), None)


def _read_graphml(path: Path) -> nx.Graph:
    with readable_as(path, "GraphML"):
        graph = nx.read_graphml(path)
    for kind, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        for *_, facts in items:
            facts |= graph.graph.get(f"{kind}_default", {}) | facts
    # igraph numbers its nodes n0, n1 and so on, whatever they are called.
    numbered = list(graph) == [f"n{node}" for node in range(len(graph))]
    return _named_by(graph, "name", path) if numbered and _all_have(graph, "name") else graph


def _read_gml(path: Path) -> nx.Graph:
    content = read_text(path)
    with readable_as(path, "GML"):
        # So a link may be listed both ways.
        several = re.sub(r"\bmultigraph\s+[01]\b", "", content)
        graph = nx.parse_gml(
            re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", several, count=1), None
        )
    if _all_have(graph, "name"):
        by_igraph = re.match(r'\s*Creator\s+"igraph', content)
        # Others call a node by its label or id. But a name that is a number is no description.
        numbered = all(re.fullmatch(r"[0-9.]+", str(name)) for _, name in graph.nodes(data="name"))
        if by_igraph or (numbered and not _all_have(graph, "label")):
            return _named_by(graph, "name", path)
    labels = {node: str(graph.nodes[node].pop("label", node)) for node in graph}
    return _relabelled(graph, labels, "label", path)


def _all_have(graph: nx.Graph, attribute: str) -> bool:
    return all(value not in (None, "") for _, value in graph.nodes(data=attribute))


def _named_by(graph: nx.Graph, attribute: str, path: Path) -> nx.Graph:
    """Each node's `id` stays among its attributes."""
    for node, facts in graph.nodes(data=True):
        facts.setdefault("id", node)
    names = text(pd.Series([value for _, value in graph.nodes(data=attribute)], dtype=object))
    return _relabelled(graph, dict(zip(graph, names, strict=True)), attribute, path)


def _relabelled(graph: nx.Graph, labels: dict[Any, str], kind: str, path: Path) -> nx.Graph:
    if len(set(labels.values())) < len(labels):
        raise InputError(f"Two nodes of {path} have the same {kind}. Rename one.")
    return nx.relabel_nodes(graph, labels)


def _under_header(table: TextTable) -> TextTable:
    """The table with the columns `source` and `target`."""
    path = table.path
    if not (ends := _names_ends(table.cells)):
        raise InputError(f"It is not plain which columns of {path} are the links' ends. {_HEADER}")
    name_columns(table, [*ends, "weight"])
    names = dict(zip(ends, ("source", "target"), strict=True))
    table.headers = {names.get(name, name): header for name, header in table.headers.items()}
    table.cells = table.cells.rename(columns=names)
    if rows := table.left_out.get("not a row of the table"):
        raise InputError(f"{path}, row {rows[0]}: a link needs two ends. Complete or remove it.")
    if "weight" in table.cells and not (empty := is_unknown(table.cells.weight)).all():
        problem = "this link has no weight, though others have. Fill it in."
        FilePlaces([table]).refuse(empty & table.cells.target.notna(), table.cells.weight, problem)
    return table


def _from_matrix(path: Path, rows: dict[int, list[str]], separator: str) -> nx.Graph | None:
    """The graph, if the rows are a square of numbers, with or without the nodes' names."""
    numbered, (first, *rest) = list(rows), rows.values()
    size, widths = len(rest), set(map(len, rest))
    corner = len(first) == size or not re.fullmatch(NUMBER, first[0])
    if size > 1 and widths == {size + 1} and corner and first[-size:] == [row[0] for row in rest]:
        names, cells = first[-size:], [row[1:] for row in rest]
    elif size > 1 and widths == {size} == {len(first)} and len(set(first)) == size > 3:
        names, cells = first, rest
    # Three rows of three may as well be weighted links.
    elif widths == {size + 1} == {len(first)} and (
        not corner if size > 2 else {"0", "1"}.issuperset(sum(rest, first))
    ):
        names, cells = list(map(str, range(size + 1))), [first, *rest]
    else:
        return None
    names = list(plain_ids(pd.Series(names)).str.normalize("NFC"))
    grid = pd.DataFrame(cells, numbered[-len(cells) :], names, dtype="str")
    if grid.columns.has_duplicates:
        raise InputError(f"Two nodes of {path} have the same name. Rename one.")
    table = TextTable(path, grid.apply(text), separator=separator)
    point_decimals(table, ())
    weights = table.cells.apply(numbers, places=FilePlaces([table])).fillna(0).set_axis(names)
    # Many programs write only one half of a symmetric matrix, and leave the other empty.
    filled = table.cells.notna().to_numpy()
    half = not (np.triu(filled, 1).any() and np.tril(filled, -1).any())
    mutual = half or weights.equals(weights.T)
    return nx.from_pandas_adjacency(weights, nx.Graph if mutual else nx.DiGraph)


def _without_header(path: Path, content: str) -> nx.Graph:
    content = re.sub(r" \{'weight': ([^,{}]+)\}$", r" \1", content, flags=re.MULTILINE)
    last = content.strip().rpartition("\n")[2]
    separator = next((mark for mark in "\t;," if mark in last), " ")
    with readable_as(path, "an edge list"):
        lines = enumerate(split_rows(content, separator), 1)
        rows = {number: [cell.strip() for cell in cells] for number, cells in lines}
    rows = {number: cells for number, cells in rows.items() if any(cells)}
    if not rows:
        raise InputError(f"{path} has no links. Check the file.")
    # A separator may end every line.
    width = max(at for cells in rows.values() for at, cell in enumerate(cells, 1) if cell)
    rows = {number: cells[:width] for number, cells in rows.items()}
    if (graph := _from_matrix(path, rows, separator)) is not None:
        return graph
    for number, cells in rows.items():
        if len(cells) < 2 or any(cells[3:]) or not all(cells[:2]):
            raise InputError(
                f"{path}, row {number}: a link is two nodes and perhaps a weight, not "
                f"{shown(separator.join(cells))}. If the file is a matrix, give it as many rows "
                f"as columns, named alike. Or is it a table? {_HEADER}"
            )
    padded = [[*cells, None][:width] for cells in rows.values()]
    frame = pd.DataFrame(padded, list(rows), dtype="str")
    frame = frame.set_axis(["source", "target", "weight"][: frame.shape[1]], axis=1)
    frame = frame.apply(lambda cells: text(cells).str.normalize("NFC"))
    first, rest = frame.iloc[0, :2], frame.iloc[1:, :2].stack()
    # Two nodes that occur nowhere else, in a list where others do, are more likely a header.
    unlike = first.str.contains("[0-9]").any() != rest.str.contains("[0-9]").all()
    lone = not first.isin(rest).any() and not first.str.fullmatch("[0-9]+").all()
    if (
        len(rest)
        and lone
        and (unlike or rest.duplicated().any() or not rest.str.contains("[0-9]").all())
    ):
        raise InputError(
            f"{path}, row {frame.index[0]}: {shown(separator.join(first))} may be a header or a "
            f"link. {_HEADER}"
        )
    return _from_edges(TextTable(path, frame, separator=separator))


def _count_links(cells: pd.DataFrame) -> int:
    ends = cells[["source", "target"]].dropna()
    rising = ends.source < ends.target
    first, second = ends.source.where(rising, ends.target), ends.target.where(rising, ends.source)
    return len(pd.concat([first, second], axis=1).drop_duplicates())


def _from_edges(table: TextTable) -> nx.Graph:
    """A link that is listed in both directions is one link. A row with one end adds a node."""
    if len(table.cells) > MAX_LINKS and _count_links(table.cells) > MAX_LINKS:
        raise InputError(f"{table.path} has more than {MAX_LINKS:,} links, the limit.")
    point_decimals(table, ("source", "target"))
    places, cells = FilePlaces([table]), table.cells
    ends = cells[["source", "target"]].apply(plain_ids)
    places.refuse(ends.source.isna(), ends.source, "a link needs its first end. Fill it in.")
    nodes = pd.Series(ends.stack().dropna().unique(), dtype="str")
    alike = nodes[loose_ids(nodes).duplicated()]
    named = nodes[~nodes.str.fullmatch("[0-9]+")]
    rare = named.map(ends.stack().value_counts()).eq(1) | is_unknown(named)
    strays = named[rare & (len(named) <= len(nodes) / 5)]
    for name in ends:
        check_ids(ends[name], places)
        places.refuse(
            ends[name].isin(strays),
            ends[name],
            "{} would be a node, though most others are numbers. Correct it, or give it a number.",
        )
        places.refuse(
            ends[name].isin(alike),
            ends[name],
            "{} differs from another node only in case, zeros or a full stop. Spell them alike.",
        )
    extra = cells.drop(columns=["source", "target"])
    summary = extra.notna().any(axis=1) | ends.source.str.fullmatch(SUMMARY.pattern, case=False)
    places.refuse(
        ends.target.isna() & summary,
        ends.target,
        "a link needs its second end. Fill it in, or remove the row.",
    )
    data = {
        column: numbers(extra[column], places) if column == "weight" else covariate(extra[column])
        for column in extra
    }
    # Gephi says so in a column.
    kind = next((name for name in extra if name_key(name) == "type"), None)
    arrows = cells[kind].str.lower().eq("directed") if kind else pd.Series(False, cells.index)
    graph = nx.DiGraph() if arrows.any() else nx.Graph()
    graph.add_nodes_from(nodes)
    linked = ends.target.notna()
    facts = pd.DataFrame(data, cells.index)[linked].to_dict("index")
    for (row, one, other), is_arrow in zip(ends[linked].itertuples(), arrows[linked], strict=True):
        known = {key: value for key, value in facts[row].items() if pd.notna(value)}
        graph.add_edges_from([(one, other, known), *[(other, one, known)] * (not is_arrow)])
    return graph
