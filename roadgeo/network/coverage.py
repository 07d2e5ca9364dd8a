"""Sites from which the most demand is within a drive time: the maximal covering problem."""

from collections.abc import Iterator
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from roadgeo.errors import InputError, SettingsError
from roadgeo.network.road_names import junction_names
from roadgeo.network.routing import SNAP_M, DrivingGraph, node_points
from roadgeo.network.swaps import Worth, thinned

_FIRST_CANDIDATES = 600
_NEARBY_CANDIDATES = 200
_REFINEMENTS = 3
_DEMAND_POINTS = 12_000
_NEARNESS = 1e-4
"""What a drive of no time is worth over the longest allowed. It only breaks ties in coverage."""


def choose_sites(
    segments: gpd.GeoDataFrame,
    demand: np.ndarray,
    sites: int,
    minutes: float,
    *,
    candidates: gpd.GeoDataFrame | None = None,
    existing: gpd.GeoDataFrame | None = None,
    closed: np.ndarray | None = None,
    seed: int = 0,
) -> tuple[gpd.GeoDataFrame, pd.DataFrame]:
    """Add up to `sites` sites to the `existing` ones, so as to cover the most `demand`.

    A segment is covered if its middle is within `minutes` of a site at free-flow speeds, by legal
    directions and roads that are not `closed`. Sites are junctions, or else `candidates`, which
    start from their nearest junction. Returns the layers `standby_sites` and `standby_cover`.
    """
    demand = np.asarray(demand, float)
    if sites < 0 or (not sites and existing is None) or not 0 < minutes < np.inf:
        raise SettingsError("Ask for at least one site, and for a drive time above 0 minutes.")
    if not (np.isfinite(demand) & (demand >= 0)).all() or not demand.any():
        raise InputError("Demand must be finite, never negative, and above 0 somewhere.")
    drives, rng = _Drives(segments, closed), np.random.default_rng(seed)
    xy = node_points(segments, drives.graph)
    kept, offered = (_at_nodes(each, segments, xy) for each in (existing, candidates))
    search = _Search(drives, demand, 60 * minutes, kept.index.to_numpy(int), rng)
    if candidates is None:
        chosen = search.among_junctions(sites, xy)
    else:
        offered = offered[~offered.index.duplicated()]
        chosen = search.among(offered.index.to_numpy(int), sites)
    places = offered.loc[chosen] if candidates is not None else _junctions(segments, chosen, xy)
    places = pd.concat([kept.assign(existing=True), places.assign(existing=False)])
    if places.empty:
        raise InputError(f"No site reaches any demand within {minutes:g} minutes.")
    return _layers(segments, drives, places, demand, minutes)


class _Drives:
    """Driving times from nodes to the middles of segments."""

    def __init__(self, segments: pd.DataFrame, closed: np.ndarray | None) -> None:
        self.graph = graph = DrivingGraph(segments, closed)
        seconds = segments["travel_time_s"].to_numpy(float)
        self.matrix = graph.matrix(seconds)
        self.entries = [
            (nodes, np.where(allowed, seconds / 2, np.inf))
            for nodes, allowed in ((graph.starts, graph.forward), (graph.ends, graph.backward))
        ]

    def within(self, nodes: np.ndarray, rows: np.ndarray, limit: float) -> Iterator[np.ndarray]:
        """Seconds from a few nodes at a time to the segments in `rows`, exact up to `limit`."""
        for first in range(0, len(nodes), 16):
            reached = dijkstra(self.matrix, indices=nodes[first : first + 16], limit=limit)
            yield np.minimum(*(reached[:, ends[rows]] + half[rows] for ends, half in self.entries))

    def nearest(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every segment, the seconds from the nearest of the nodes, and that node."""
        reached, _, source = dijkstra(
            self.matrix, indices=nodes, min_only=True, return_predecessors=True
        )
        ahead, behind = (reached[ends] + half for ends, half in self.entries)
        entry = np.where(ahead <= behind, self.graph.starts, self.graph.ends)
        return np.minimum(ahead, behind), source[entry]


class _Search:
    """Candidate nodes, and the table of what each is worth to each demand."""

    def __init__(
        self,
        drives: _Drives,
        demand: np.ndarray,
        limit: float,
        existing: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.drives, self.limit, self.rng = drives, limit, rng
        order = np.argsort(drives.graph.starts, kind="stable")
        kept, weights = thinned(demand[order], _DEMAND_POINTS)
        self.rows, self.nodes = order[kept], existing[:0]
        floor = self._worth(existing).max(axis=0, initial=0)
        self.table = Worth(self._worth(self.nodes), weights, floor)

    def among(self, nodes: np.ndarray, count: int) -> np.ndarray:
        self._add(nodes)
        return self.nodes[self.table.best(count, self.rng)]

    def among_junctions(self, count: int, xy: np.ndarray) -> np.ndarray:
        """Where there are many, a sample first and then the junctions around the best so far."""
        sample = max(_FIRST_CANDIDATES, 4 * count)
        if len(xy) <= sample + _REFINEMENTS * _NEARBY_CANDIDATES:
            return self.among(np.arange(len(xy)), count)
        left = self.table.weights * np.where(self.table.floor > 0, 1e-3, 1)
        near = np.bincount(self.drives.graph.starts[self.rows], left, len(xy))
        chances = 0.8 * near / near.sum() + 0.2 / len(xy)
        self._add(self.rng.choice(len(xy), sample, replace=False, p=chances))
        chosen, tree = self.table.best(count, self.rng), KDTree(xy)
        for spacing in 3 ** np.arange(_REFINEMENTS)[::-1] if chosen else ():
            ranks = np.arange(1, max(_NEARBY_CANDIDATES // len(chosen), 8)) * spacing + 1
            self._add(tree.query(xy[self.nodes[chosen]], ranks[ranks <= len(xy)])[1].ravel())
            chosen = self.table.improved(chosen, count)
        return self.nodes[chosen]

    def _worth(self, nodes: np.ndarray) -> np.ndarray:
        parts = [np.empty((0, len(self.rows)))]
        for seconds in self.drives.within(nodes, self.rows, self.limit):
            nearness = _NEARNESS * (1 - seconds / self.limit)
            parts.append(np.where(seconds <= self.limit, 1 + nearness, 0))
        return np.concatenate(parts, dtype=np.float32)

    def _add(self, nodes: np.ndarray) -> None:
        new = np.setdiff1d(nodes, self.nodes)
        self.nodes = np.concatenate([self.nodes, new])
        self.table = replace(self.table, cells=np.concatenate([self.table.cells, self._worth(new)]))


def _at_nodes(
    places: gpd.GeoDataFrame | None, segments: gpd.GeoDataFrame, xy: np.ndarray
) -> gpd.GeoDataFrame:
    """Names and points, indexed by the nearest node."""
    if places is None:
        places = gpd.GeoDataFrame(geometry=[], crs=segments.crs)
    points = places.geometry.to_crs(segments.crs).centroid
    names = places.reindex(columns=["name"])["name"].astype("str")
    for number, (name, point) in enumerate(zip(names, points, strict=True), 1):
        if point is None or not segments.sindex.query(point, "dwithin", distance=SNAP_M).size:
            label = repr(name) if isinstance(name, str) else f"number {number}"
            raise InputError(f"The site {label} is not within {SNAP_M} m of a road.")
    nodes = KDTree(xy).query(points.get_coordinates().to_numpy())[1] if len(points) else []
    return gpd.GeoDataFrame({"name": names.array}, geometry=points.array).set_axis(nodes)


def _junctions(segments: gpd.GeoDataFrame, nodes: np.ndarray, xy: np.ndarray) -> gpd.GeoDataFrame:
    points = gpd.points_from_xy(*xy[nodes].T, crs=segments.crs)
    return gpd.GeoDataFrame(
        {"name": pd.array([None] * len(nodes), "str")}, geometry=points
    ).set_axis(nodes)


def _layers(
    segments: gpd.GeoDataFrame,
    drives: _Drives,
    places: gpd.GeoDataFrame,
    demand: np.ndarray,
    minutes: float,
) -> tuple[gpd.GeoDataFrame, pd.DataFrame]:
    graph, nodes = drives.graph, places.index.to_numpy(int)
    seconds, source = drives.nearest(np.unique(nodes))
    reached, covered = np.isfinite(seconds), seconds <= 60 * minutes
    first_at = pd.Series(np.arange(len(nodes)), nodes).groupby(level=0).first()
    owner = first_at.reindex(source, fill_value=0).to_numpy()
    served, waited = (
        np.bincount(owner[covered], values[covered], len(nodes))
        for values in (demand, demand * np.where(covered, seconds, 0) / 60)
    )
    numbers = pd.Series(served).rank(method="first", ascending=False).to_numpy(int)
    legs = np.isin(graph.starts, nodes) | np.isin(graph.ends, nodes)
    names = junction_names(segments[legs], graph.starts[legs], graph.ends[legs])
    columns = {
        "site": numbers,
        "name": places["name"].where(places["name"].notna(), names[nodes].array).array,
        "existing": places["existing"].to_numpy(bool),
        "covered_crashes": served,
        "covered_pct": 100 * served / demand.sum(),
        "mean_drive_min": waited / np.where(served > 0, served, np.nan),
    }
    cover = {
        "segment_id": segments["segment_id"].to_numpy(),
        "site": pd.arrays.IntegerArray(numbers[owner], ~reached),
        "drive_min": np.where(reached, seconds / 60, np.nan),
        "covered": covered,
    }
    table = gpd.GeoDataFrame(columns, geometry=places.geometry.array)
    return table.sort_values("site", ignore_index=True), pd.DataFrame(cover)
