"""Roads and signals from an OpenStreetMap file.

libosmium filters the file and writes what is left as OPL, one object a line, which Arrow takes
apart: no way or node ever becomes a Python object.
"""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from roadgeo.errors import InputError
from roadgeo.io.files import reading

_FORMATS = {
    ".pbf": "pbf",
    ".osm": "osm",
    ".osm.xml": "osm",
    ".osm.gz": "osm.gz",
    ".osm.bz2": "osm.bz2",
    ".o5m": "o5m",
}
_SIGNALS = (("highway", "traffic_signals"), ("crossing", "traffic_signals"))


@dataclass(frozen=True)
class Extract:
    """What OpenStreetMap gives: `ways` with their tags, whose Z holds node ids, and signals."""

    ways: gpd.GeoDataFrame
    signals: gpd.GeoSeries
    clipped: int = 0
    """Ways of which the file lacks some nodes."""


def osm_format(path: Path) -> str | None:
    return next((kind for end, kind in _FORMATS.items() if path.name.lower().endswith(end)), None)


def read_osm(path: Path, tags: Iterable[str]) -> Extract:
    """Every way with a `highway` tag, with `osmid` and a column for each of `tags`."""
    with reading(path.name):
        file = osmium.io.File(str(path.absolute()), osm_format(path))
        objects = _filtered(file)
        ways = objects.filter(pc.starts_with(objects, "w"))
        if not len(ways):
            raise InputError(f"{path.name} holds no roads: no way has a `highway` tag.")
        words = pc.split_pattern(ways, " ")
        ids, tagged, nodes = (
            pc.utf8_slice_codeunits(pc.list_element(words, i), 1) for i in range(3)
        )
        shapes, clipped = _shapes(nodes, file)
    table = {"osmid": ids.to_pandas(), **_tags(tagged, tags)}
    return Extract(gpd.GeoDataFrame(table, geometry=shapes, crs=4326), _signals(objects), clipped)


def _filtered(file: osmium.io.File) -> pa.Array:
    """Signals and highways as lines of OPL. Nodes are read first, wherever the file has them."""
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "roads.opl")
        target = osmium.io.File(str(text), "opl,add_metadata=false,locations_on_ways=true")
        with osmium.SimpleWriter(target) as writer:
            with osmium.io.Reader(file, osmium.osm.NODE) as nodes:
                osmium.apply(nodes, locations, osmium.filter.TagFilter(*_SIGNALS), writer)
            with osmium.io.Reader(file, osmium.osm.WAY) as ways:
                osmium.apply(ways, osmium.filter.KeyFilter("highway"), locations, writer)
        content = pa.array([text.read_bytes()], pa.large_string())
    return pc.split_pattern(content, "\n").flatten()


def _tags(tagged: pa.Array, keys: Iterable[str]) -> dict[str, pd.Series]:
    lists = pc.split_pattern(tagged, ",")
    pairs = lists.flatten().dictionary_encode()
    way, pair = pc.list_parent_indices(lists).to_numpy(), pairs.indices.to_numpy()
    distinct = pc.split_pattern(pairs.dictionary, "=")
    names, values = (pc.list_element(distinct, i) for i in (0, 1))
    columns = {}
    for key in keys:
        wanted = pc.equal(names, key).to_numpy(zero_copy_only=False)
        texts = pd.array([_unescaped(text) for text in values.filter(wanted).to_pylist()], "str")
        position = np.full(len(tagged), -1)
        position[way[wanted[pair]]] = (np.cumsum(wanted) - 1)[pair[wanted[pair]]]
        columns[key] = pd.Series(texts.take(position, allow_fill=True))
    return columns


def _unescaped(text: str) -> str:
    return re.sub("%([0-9a-f]+)%", lambda code: chr(int(code[1], 16)), text.replace("%20%", " "))


def _shapes(nodes: pa.Array, file: osmium.io.File) -> tuple[np.ndarray, int]:
    """Each way's line, broken where the file lacks a node, and how many ways lack one."""
    lists = pc.split_pattern(nodes, ",")
    way = pc.list_parent_indices(lists).to_numpy()
    fields = pc.extract_regex(lists.flatten(), r"^n(?P<id>[-\d]+)x(?P<x>[^y]+)y(?P<y>.+)")
    points = np.column_stack([_numbers(pc.struct_field(fields, name)) for name in ("x", "y", "id")])
    if len(unplaced := np.flatnonzero(np.isnan(points[:, 0]))):
        points[unplaced] = _edited_nodes(lists.flatten().take(unplaced), file)
    placed = ~np.isnan(points[:, 0])
    run = np.cumsum(~placed | (np.diff(way, prepend=-1) != 0))
    usable = placed & (np.bincount(run, placed)[run] > 1)
    _, first, part = np.unique(run[usable], return_index=True, return_inverse=True)
    shapes = np.full(len(nodes), None)
    if usable.any():
        parts, owner = shapely.linestrings(points[usable], indices=part), way[usable][first]
        broken = np.bincount(owner)[owner] > 1
        shapes[owner] = parts
        if broken.any():
            shapely.multilinestrings(parts[broken], indices=owner[broken], out=shapes)
    return shapes, len(np.unique(way[~placed]))


def _edited_nodes(references: pa.Array, file: osmium.io.File) -> np.ndarray:
    """Positions of nodes drawn in an editor, whose negative ids libosmium does not index."""
    ids = _numbers(pc.struct_field(pc.extract_regex(references, r"^n(?P<id>-\d+)"), "id"))
    nodes = osmium.FileProcessor(file, osmium.osm.NODE) if (ids < 0).any() else ()
    drawn = {n.id: (n.lon, n.lat, n.id) for n in nodes if n.id < 0 and n.location.valid()}
    return np.array([drawn.get(each, (np.nan,) * 3) for each in ids])


def _signals(objects: pa.Array) -> gpd.GeoSeries:
    nodes = objects.filter(pc.starts_with(objects, "n"))
    fields = pc.extract_regex(nodes, r" x(?P<x>\S+) y(?P<y>\S+)$").drop_null()
    return gpd.GeoSeries.from_xy(*(_numbers(fields.field(axis)) for axis in "xy"), crs=4326)


def _numbers(texts: pa.Array) -> np.ndarray:
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
