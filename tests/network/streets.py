"""Small segment tables, made directly, for the planning tests."""

import geopandas as gpd
import networkx as nx
import numpy as np
import pandas as pd
import shapely

CRS = 32632
ORIGIN = np.array([500_000.0, 5_200_000.0])


def table(lines, **columns):
    """Segments from lists of points in metres. Ends at the same point are the same node."""
    shapes = gpd.GeoSeries([shapely.LineString(ORIGIN + line) for line in lines], crs=CRS)
    nodes = pd.factorize(pd.Series([tuple(line[end]) for line in lines for end in (0, -1)]))[0]
    middles = shapes.interpolate(0.5, normalized=True).to_crs(4326)
    chords = np.array([np.subtract(line[-1], line[0]) for line in lines])
    defaults = {
        "segment_id": np.arange(len(lines)) + 100,
        "from_node": 7 * nodes[::2] + 1,
        "to_node": 7 * nodes[1::2] + 1,
        "lon": middles.x,
        "lat": middles.y,
        "length_m": shapes.length,
        "travel_time_s": shapes.length / 14,
        "orientation_deg": np.degrees(np.arctan2(*chords.T)) % 360,
        "name": pd.Series([None] * len(lines), dtype="str"),
        "road_class": "residential",
        "oneway": False,
        "speed_limit_kmh": np.nan,
        "aadt": np.nan,
        "flow": np.nan,
        "sinuosity": 1.0,
        "curve_radius_m": 10_000.0,
    }
    return gpd.GeoDataFrame(defaults | columns, geometry=shapes)


def grid(side, step=200.0):
    """Named streets: "Row j" runs east, and "Column i" north."""
    blocks = [(i, j) for j in range(side) for i in range(side - 1)]
    lines = [step * np.array([(i, j), (i + 1, j)]) for i, j in blocks]
    names = [f"{word} {j}" for word in ("Row", "Column") for _, j in blocks]
    return table([*lines, *(line[:, ::-1] for line in lines)], name=names)


def tangle(seed, nodes=12, segments=26):
    """Random roads, with one-way and parallel ones, loops, and times unrelated to length."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 3000, (nodes, 2))
    pairs = rng.integers(nodes, size=(segments, 2))
    lines = [np.array([points[a], rng.uniform(0, 3000, 2), points[b]]) for a, b in pairs]
    return table(
        lines, oneway=rng.random(segments) < 0.3, travel_time_s=rng.uniform(20, 200, segments)
    )


def halves(segments, costs, closed=None):
    """A networkx graph in which segment `row` has the node `("middle", row)`."""
    graph = nx.MultiDiGraph()
    graph.add_nodes_from([*segments["from_node"], *segments["to_node"]])
    for row, segment in enumerate(segments.itertuples()):
        nodes = [segment.from_node, ("middle", row), segment.to_node]
        graph.add_node(nodes[1])
        if closed is None or not closed[row]:
            for way in [nodes] if segment.oneway else [nodes, nodes[::-1]]:
                nx.add_path(graph, way, weight=costs[row] / 2)
    return graph
