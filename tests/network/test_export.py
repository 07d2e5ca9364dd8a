import networkx as nx
import osmnx
import pytest

from roadgeo import load_segments
from roadgeo.network import to_networkx
from tests.network.drawing import segments_of, town


def test_the_directed_graph_obeys_one_way_roads():
    segments = segments_of([(0, 0), (100, 0)], [(100, 0), (0, 100), (0, 0)], oneway=[True, False])
    graph, short = to_networkx(segments), segments[segments["oneway"]].iloc[0]
    ends = short["from_node"], short["to_node"]
    lengths = [
        nx.shortest_path_length(graph, *pair, weight="length") for pair in (ends, ends[::-1])
    ]
    assert lengths == pytest.approx([100, 241.42], rel=1e-4)
    for u, _, line in graph.edges(data="geometry"):
        assert line.coords[0] == (graph.nodes[u]["x"], graph.nodes[u]["y"])


def test_the_graph_suits_osmnx_and_reads_back():
    segments = load_segments(town(5))
    graph = to_networkx(segments)
    assert osmnx.graph_to_gdfs(graph, nodes=False).crs == segments.crs
    assert load_segments(graph)["segment_id"].equals(segments["segment_id"])
