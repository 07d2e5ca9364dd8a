"""Small road networks, drawn in metres about a point where UTM is true to scale."""

import geopandas as gpd
import numpy as np
import shapely

from roadgeo import load_segments

CRS = 32632
ORIGIN = np.array([680_300.0, 5_200_000.0])


def placed(shapes, **columns):
    moved = shapely.transform(np.array(shapes, dtype=object), lambda xy: xy + ORIGIN)
    return gpd.GeoDataFrame(columns, geometry=moved, crs=CRS)


def roads(*lines, **columns):
    return placed([shapely.LineString(line) for line in lines], **columns)


def points(*xy, **columns):
    return placed([shapely.Point(each) for each in xy], **columns)


def segments_of(*lines, options=None, **columns):
    return load_segments(roads(*lines, **columns), **(options or {}))


def drawn(segments):
    """Each segment's vertices, to the centimetre, in sorted order."""
    return sorted(
        [tuple(xy) for xy in (shapely.get_coordinates(line) - ORIGIN).round(2).tolist()]
        for line in segments.geometry
    )


def junctions(segments):
    return len({*segments["from_node"], *segments["to_node"]})


def town(size, seed=0, oneway_share=0.2):
    """A jittered grid of streets, some missing and some one-way, with three speed limits."""
    rng = np.random.default_rng(seed)
    xy = np.stack(np.mgrid[:size, :size], axis=-1) * 100 + rng.uniform(-30, 30, (size, size, 2))
    lines = np.concatenate(
        [
            np.stack(pair, axis=2).reshape(-1, 2, 2)
            for pair in ((xy[1:], xy[:-1]), (xy[:, :-1], xy[:, 1:]))
        ]
    )
    lines = lines[rng.random(len(lines)) < 0.8]
    turned = rng.random(len(lines)) < 0.5
    lines[turned] = lines[turned, ::-1]
    return roads(
        *lines,
        oneway=rng.random(len(lines)) < oneway_share,
        speed_limit_kmh=rng.choice([30, 50, 80], len(lines)),
    )


def osm_file(path, nodes, ways, *, signals=(), ways_first=False):
    """`nodes` maps ids to thousandths of a degree from 9 E, 47 N; `ways` ids to nodes and tags."""
    signal = '<tag k="highway" v="traffic_signals"/>'
    node_text = [
        f'<node id="{n}" lon="{9 + x / 1000}" lat="{47 + y / 1000}">'
        f"{signal * (n in signals)}</node>"
        for n, (x, y) in nodes.items()
    ]
    way_text = [
        f'<way id="{way}">'
        + "".join(f'<nd ref="{n}"/>' for n in refs)
        + "".join(f'<tag k="{k}" v="{v}"/>' for k, v in ({"highway": "residential"} | tags).items())
        + "</way>"
        for way, (refs, tags) in ways.items()
    ]
    body = way_text + node_text if ways_first else node_text + way_text
    path.write_text(f'<osm version="0.6">{"".join(body)}</osm>', encoding="utf-8")
    return path
