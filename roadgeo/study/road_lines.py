"""Reading the roads themselves, whatever holds them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from roadgeo.errors import InputError, SettingsError
from roadgeo.io import osm_tags
from roadgeo.io.osm import Extract, osm_format, read_osm
from roadgeo.io.road_columns import FIELDS, keep_drivable, read_columns
from roadgeo.io.shapes import single_lines
from roadgeo.io.source import Source
from roadgeo.io.table import Table
from roadgeo.study.settings.roads import Roads

_VALUE_TAGS = ("highway", "name", "oneway", "maxspeed", "lanes", "width", "surface")
_HELPING_TAGS = (
    *("ref", "junction", "layer", "bridge", "tunnel"),
    *("access", "vehicle", "motor_vehicle", "motorcar", "area"),
)


@dataclass(frozen=True)
class Lines:
    """One input's single lines. Those from OpenStreetMap have signals, and node ids in Z."""

    table: Table
    signals: gpd.GeoSeries | None = None


def read_lines(section: Roads, held: Any = None) -> list[Lines]:
    """The roads that the section names, or else those `held` in a data frame or a graph."""
    if held is not None:
        return [_from_memory(section, held)]
    if section.place is not None:
        if section.path:
            raise SettingsError("[roads] takes a `path` or a `place`, not both.")
        from roadgeo.io.osm_graph import download

        return [_from_memory(section, download(section.place, section.network), section.place)]
    inputs = []
    for is_osm, parts in groupby(section.parts(), lambda part: _is_osm(part[0])):
        if is_osm:
            inputs += [_from_osm_file(path, keys, section.network) for path, keys in parts]
        else:
            files = [keys.model_copy(update={"path": str(p.absolute())}) for p, keys in parts]
            table = read_columns(section.model_copy(update={"path": files}), None, is_osm=False)
            inputs.append(_finished(table, section.network))
    return inputs


def _is_osm(path: Path) -> bool:
    return bool(osm_format(path)) or path.name.lower().endswith((".graphml", ".graphml.gz"))


def _from_memory(section: Roads, held: Any, name: str = "the graph") -> Lines:
    import networkx as nx

    from roadgeo.io import osm_graph

    if isinstance(held, nx.Graph):
        extract = osm_graph.from_graph(held, section)
        return _from_extract(extract, name, section, section.network)
    if isinstance(held, gpd.GeoSeries):
        held = gpd.GeoDataFrame(geometry=held.array)
    if not isinstance(held, pd.DataFrame):
        raise SettingsError(
            f"Roads are a path, a place, a GeoDataFrame or a graph, not a {type(held).__name__}."
        )
    if osm_graph.is_edge_table(held):
        extract = Extract(osm_graph.from_edges(held), gpd.GeoSeries([], crs=4326))
        return _from_extract(extract, "the data frame", section, section.network)
    return _finished(read_columns(section, held, is_osm=False), section.network)


def _from_osm_file(path: Path, keys: Source, network: str) -> Lines:
    if not osm_format(path):
        from roadgeo.io.osm_graph import from_graph, read_graphml

        return _from_extract(from_graph(read_graphml(path), keys), path.name, keys, network)
    named = [tag for tag in keys.columns.values() if isinstance(tag, str)]
    tested = keys.where.keys() - {column.name for column in FIELDS}
    tags = [
        tag for tag in (*_VALUE_TAGS, *_HELPING_TAGS, *named, *sorted(tested)) if tag != "osmid"
    ]
    extract = read_osm(path, dict.fromkeys(tags))
    ways = extract.ways
    implied = ways["junction"].isin(["roundabout", "circular"]) | (ways["highway"] == "motorway")
    ways["oneway"] = ways["oneway"].mask(ways["oneway"].isna() & implied, "yes")
    ways["name"] = ways["name"].fillna(ways["ref"])
    return _from_extract(extract, path.name, keys, network, unwanted={*tags} - keys.columns.keys())


def _from_extract(
    extract: Extract, name: str, keys: Source, network: str, unwanted: set[str] | None = None
) -> Lines:
    ways = extract.ways
    if "width_m" not in ways and "width" not in keys.columns.values():
        ways = ways.rename(columns={"width": "width_m"})
    table = read_columns(keys, ways, is_osm=True)
    for rows in (table.frame, table.set_aside):
        rows["source_file"] = name
    table.notes = [note.replace("the data frame", name) for note in table.notes]
    if extract.clipped:
        table.notes.append(f"{name} lacks nodes of {extract.clipped:,} ways, which end there.")
    rows = _finished(table, network, is_osm=True).table.frame
    ours = {column.name for column in FIELDS}
    rows = rows.drop(columns=list((unwanted or set()) - ours - {"level"}), errors="ignore")
    for own in rows.columns.difference(list(ours)):
        if pd.api.types.infer_dtype(rows[own]).startswith(("string", "mixed")):
            rows[own] = osm_tags.unlisted(rows[own].astype("str"))
    table.frame = rows
    return Lines(table, extract.signals)


def _finished(table: Table, network: str, *, is_osm: bool = False) -> Lines:
    names = ", ".join(table.frame["source_file"].unique())
    keep_drivable(table, network, is_osm=is_osm)
    table.frame = single_lines(table)
    if table.frame.empty:
        reasons = table.set_aside["reason"].value_counts()
        found = "".join(f" {count:,} rows are {reason}." for reason, count in reasons.items())
        raise InputError(
            f"{names or 'The input'} holds no lines to use as roads.{found} "
            "Check `path`, `layer` and `where`."
        )
    return Lines(table)
