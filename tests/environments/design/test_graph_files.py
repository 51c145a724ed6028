import networkx as nx
import pytest
from mesa_reciprocity import ReciprocityModel
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import read_graph

RING = nx.cycle_graph(["007", "NA", "Zoë", "12"])
LINKS = "007,NA\nNA,Zoë\nZoë,12\n12,007\n"
CLEAN = "source,target\n" + LINKS


def links(graph):
    return set(map(frozenset, graph.edges))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        LINKS,
        "# a ring\n" + LINKS.replace(",", "  "),
        "\ufeff" + CLEAN.replace(",", " ; ").replace("\n", "\r\n\r\n"),
        "Our office\n\nFrom\tTo\n" + LINKS.replace(",", "\t"),
        CLEAN + "NA,007\n",
        '"007" "NA" "Zoë" "12"\n"007" 0 1 0 1\n"NA" 1 0 1 0\n"Zoë" 0 1 0 1\n"12" 1 0 1 0\n',
        "007,NA,Zoë,12\n0,1,0,1\n1,0,1,0\n0,1,0,1\n1,0,1,0\n",
        "id;007;NA;Zoë;12\n007;;1;0;0,5\nNA;;;1;0\nZoë;;;;1\n12;;;;\n",
    ],
)
def test_edge_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "ring.csv").write_bytes(text.encode())
    graph = read_graph(tmp_path / "ring.csv")
    assert links(graph) == links(RING) and not graph.is_directed()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("ring.graphml", nx.write_graphml),
        ("ring.gml", nx.write_gml),
        ("ring.gexf", nx.write_gexf),
        ("ring.net", nx.write_pajek),
        ("ring.csv", lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path)),
        ("ring.xlsx", lambda graph, path: nx.to_pandas_adjacency(graph).to_excel(path)),
        ("ring.edgelist", nx.write_edgelist),
        ("ring.txt", nx.write_weighted_edgelist),
    ],
)
def test_what_networkx_writes(tmp_path, name, write):
    graph = RING.copy()
    graph["007"]["NA"]["weight"] = 2.5
    graph.add_edge("12", "12")
    write(graph, tmp_path / name)
    found = read_graph(tmp_path / name)
    assert links(found) == links(graph)
    assert found["NA"]["007"]["weight"] == 2.5


NODES = "".join(f"node [ id {at} ] " for at in range(3))
BOTH_WAYS = "".join(f"edge [ source {one} target {other} ] " for one, other in ("01", "10", "12"))
NAMED = '*Vertices 3\n1 "0"\n2 "1"\n3 "2"\n'


@pytest.mark.parametrize(
    ("name", "text", "arrows"),
    [
        ("a.gml", f"graph [ {NODES} {BOTH_WAYS} ]", "01 10 12 21"),
        ("a.gml", f"graph [ directed 1 {NODES} {BOTH_WAYS} ]", "01 10 12"),
        ("a.csv", "Source,Target,Type\n0,1,Undirected\n1,2,Directed\n", "01 10 12"),
        ("a.txt", "0 1 0\n1 0 1\n0 0 0\n", "01 10 12"),
        ("a.net", NAMED + "*Arcs\n*Edges\n1 2\n2 1\n2 3\n", "01 10 12 21"),
        ("a.net", NAMED + "*Arcs\n2 3\n\n*Edges\n1 2\n", "01 10 12"),
        ("a.net", "% no names\n*vertices 3\n*arcs\n1 2\n", "12"),
    ],
)
def test_direction_is_kept_and_a_link_counts_once(tmp_path, name, text, arrows):
    (tmp_path / name).write_text(text)
    graph = read_graph(tmp_path / name)
    assert sorted(map("".join, graph.to_directed().edges)) == arrows.split()
    assert len(graph) == 3 and graph.is_directed() == ("21" not in arrows)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "left,right\n1,2\n2,3\n", "row 1.*may be a header"),
        ("a.csv", "left,right\nann,bob\nbob,cy\n", "row 1.*may be a header"),
        ("a.csv", ",a,b,c\na,0,1,1\nc,1,0,1\nb,1,1,0\n", "named alike"),
        ("a.csv", "source,target\n1,2\n2,3\n3,4\n4,5\n5,l\n", "row 6.*'l' would be a node"),
        ("a.net", '*Vertices 2\n1 "a"\n2 "a"\n*Edges\n1 2\n', "two nodes of one label"),
        ("a.csv", "source,target,weight\na,b,1\nTotal,,1\n", "row 3, column 'target'"),
        ("a.csv", "source,target\nann,bob\nBob,cy\n", "only in case"),
        ("a.csv", "source,target\nann,bob\nbob.,cy\n", "row 3.*full stop"),
        ("a.csv", "source,target,weight\na,b,2\nb,c,\n", "row 3.*no weight"),
        ("a.graphml", "<graphml", "cannot be read as GraphML"),
        ("a.gml", "graph [ node", "cannot be read as GML"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_graph(tmp_path / name)


@pytest.mark.parametrize(
    ("creator", "names", "expected"),
    [
        ('Creator "igraph version 1.0.0"', "cab", ["ca", "ab"]),
        ("", "201", ["20", "01"]),
        ("", "cab", ["01", "12"]),
    ],
)
def test_igraph_keeps_a_nodes_name_in_name(tmp_path, creator, names, expected):
    nodes = "".join(f'node [ id {at} name "{it}" ]\n' for at, it in enumerate(names))
    edges = "edge [ source 0 target 1 ] edge [ source 1 target 2 ]"
    (tmp_path / "a.gml").write_text(f"{creator}\ngraph [ {nodes} {edges} ]")
    assert links(read_graph(tmp_path / "a.gml")) == set(map(frozenset, expected))


def test_graphml_keeps_igraphs_names_and_the_defaults(tmp_path):
    (tmp_path / "a.graphml").write_text(
        """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="v_name" for="node" attr.name="name" attr.type="string"/>
        <key id="k" for="node" attr.name="kind" attr.type="string"><default>person</default></key>
        <key id="w" for="edge" attr.name="weight" attr.type="double"><default>2</default></key>
        <graph edgedefault="undirected">
        <node id="n0"><data key="v_name">b</data></node>
        <node id="n1"><data key="v_name">a</data><data key="k">bot</data></node>
        <edge source="n0" target="n1"/></graph></graphml>"""
    )
    graph = read_graph(tmp_path / "a.graphml")
    assert dict(graph.nodes(data="kind")) == {"b": "person", "a": "bot"}
    assert graph["a"]["b"]["weight"] == 2


def test_a_file_of_arrows_both_ways_is_played_as_links(tmp_path):
    rows = "".join(f"{one},{other},Directed\n" for one, other in ("ab", "ba", "bc", "cb"))
    (tmp_path / "a.csv").write_text("Source,Target,Type\n" + rows)
    model = ReciprocityModel("dilemma", read_graph(tmp_path / "a.csv"), "tft")
    assert (len(model.agents), len(model.graph.edges)) == (3, 2)
