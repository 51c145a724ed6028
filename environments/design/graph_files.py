"""Reading a network from GraphML, GML or an edge list."""

import re
import warnings
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from ...runtime.errors import InputError, ResultWarning
from ..limits import MAX_LINKS
from ..logs.cells import covariate, numbers, shown, text
from ..logs.columns import SUMMARY, FilePlaces, check_ids, loose_ids, plain_ids, point_decimals
from ..logs.tables import (
    TOP_ROWS,
    TextTable,
    check_file,
    is_text,
    name_key,
    parse_text,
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
    """Node labels are text. Direction, weights and self-loops are kept as the file has them."""
    path = Path(path)
    check_file(path)
    if path.suffix.lower() == ".graphml":
        graph = _read_graphml(path)
    elif path.suffix.lower() == ".gml":
        graph = _read_gml(path)
    else:
        graph = _from_edges(_edge_table(path))
    if not len(graph):
        raise InputError(f"{path} has no nodes. Check the file.")
    return graph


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
        graph = nx.parse_gml(content, label=None)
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


def _edge_table(path: Path) -> TextTable:
    """The file's rows, with the columns `source` and `target`."""
    if is_text(path):
        # Comments become empty rows, so that the others keep their numbers.
        content = re.sub(r"^[ \t]*[#%](?:\s.*)?$", "", read_text(path), flags=re.MULTILINE)
        # networkx writes each edge's attributes as a dictionary.
        content = re.sub(r" \{\}$", "", content, flags=re.MULTILINE)
        if content.count("\n") > 2 * MAX_LINKS:
            raise InputError(f"{path} has more than {MAX_LINKS:,} links, the limit.")
        top = "\n".join(content.split("\n", TOP_ROWS)[:TOP_ROWS])
        lines = [
            {name_key(cell) for cell in re.split(r'[\t;,"]', line)} | set(line.lower().split())
            for line in top.split("\n")
        ]
        if not any(line.issuperset(pair) for line in lines for pair in _ENDS):
            return _headless(path, content)
        table = parse_text(path, content, _NAMES)
    else:
        table, *more = read_tables(path, _NAMES)
        if more:
            raise InputError(f"{path} has several sheets. Save the links' sheet by itself.")
    keys = {name_key(name): name for name in table.cells}
    ends = next((pair for pair in _ENDS if keys.keys() >= set(pair)), None)
    if ends is None:
        raise InputError(f"It is not plain which columns of {path} are the links' ends. {_HEADER}")
    table.headers = {"source": keys[ends[0]], "target": keys[ends[1]]}
    table.headers |= {"weight": keys["weight"]} if "weight" in keys else {}
    table.cells = table.cells.rename(columns={old: new for new, old in table.headers.items()})
    for row in table.left_out.get("not a row of the table", []):
        raise InputError(f"{path}, row {row}: a link needs two ends. Complete or remove it.")
    return table


def _headless(path: Path, content: str) -> TextTable:
    content = re.sub(r" \{'weight': ([^,{}]+)\}$", r" \1", content, flags=re.MULTILINE)
    last = content.strip().rpartition("\n")[2]
    separator = next((mark for mark in "\t;," if mark in last), " ")
    with readable_as(path, "an edge list"):
        lines = enumerate(split_rows(content, separator), 1)
        rows = {number: [cell.strip() for cell in cells] for number, cells in lines}
    for cells in rows.values():
        while cells and not cells[-1]:
            cells.pop()
    rows = {number: cells for number, cells in rows.items() if cells}
    for number, cells in rows.items():
        if len(cells) not in (2, 3) or not all(cells):
            raise InputError(
                f"{path}, row {number}: a link is two nodes and perhaps a weight, not "
                f"{shown(separator.join(cells))}. Correct the row. Or is the file a table? "
                + f"{_HEADER}"
            )
    if not rows:
        raise InputError(f"{path} has no links. Check the file.")
    width = max(map(len, rows.values()))
    padded = [[*cells, None][:width] for cells in rows.values()]
    frame = pd.DataFrame(padded, list(rows), dtype="str")
    if len(frame) == frame.shape[1] and frame.isin(["0", "1"]).all(axis=None):
        raise InputError(f"{path} looks like an adjacency matrix. List the links, one a row.")
    frame = frame.set_axis(["source", "target", "weight"][: frame.shape[1]], axis=1)
    frame = frame.apply(lambda cells: cells.str.normalize("NFC"))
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
    return TextTable(path, frame, separator=separator)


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
    numbered = nodes.str.fullmatch("[0-9]+")
    for name in ends:
        check_ids(ends[name], places)
        if (~numbered).sum() <= len(nodes) / 5:
            for row in ends.index[ends[name].isin(nodes[~numbered])][:1]:
                warnings.warn(
                    f"{places.cell(row, name)}: {shown(ends[name][row])} is taken as a node, "
                    "though most others are numbers.",
                    ResultWarning,
                    stacklevel=2,
                )
        places.refuse(
            ends[name].isin(alike),
            ends[name],
            "{} differs from another node only in case or zeros. Spell them alike, or rename one.",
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
    kinds = [cells[column].str.lower() for column in extra if name_key(column) == "type"]
    graph = nx.DiGraph() if any((kind == "directed").any() for kind in kinds) else nx.Graph()
    graph.add_nodes_from(nodes)
    linked = ends.target.notna()
    facts = pd.DataFrame(data, cells.index)[linked].to_dict("index")
    for row, one, other in ends[linked].itertuples():
        graph.add_edge(one, other)
        graph[one][other].update(
            {key: value for key, value in facts[row].items() if pd.notna(value)}
        )
    return graph
