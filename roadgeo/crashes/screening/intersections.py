"""Intersections as sites, and the crashes that belong to them."""

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roadgeo.crashes.screening.sites import Placed, Sites
from roadgeo.network.road_names import junction_names
from roadgeo.network.routing import DrivingGraph, node_points

INNER_LINK_M = 30
"""Junctions joined by a shorter segment are one intersection, as where divided roads cross."""


class Intersections:
    """Places where three or more segments meet: a `table` that describes them, and as `sites`."""

    def __init__(self, segments: gpd.GeoDataFrame, roads: Sites) -> None:
        graph = DrivingGraph(segments)
        ends = np.column_stack([graph.starts, graph.ends])
        self.lengths = segments["length_m"].to_numpy(float)
        site, inner = _clusters(ends, self.lengths)
        self.at_ends = site[ends]
        legs = _legs(segments, self.at_ends, inner, roads.sizes["traffic"].to_numpy())
        nodes = pd.DataFrame(node_points(segments, graph)).assign(node=graph.nodes)
        nodes = nodes[site >= 0].groupby(site[site >= 0])
        columns = {
            "node": nodes["node"].min(),
            "name": junction_names(segments, *self.at_ends.T).drop(-1, errors="ignore"),
            "legs": legs.size() - legs["inner"].sum(),
            "entering_aadt": legs["entering"].sum().where(legs["counted"].all()),
        }
        points = gpd.points_from_xy(nodes[0].mean(), nodes[1].mean(), crs=segments.crs)
        self.table = gpd.GeoDataFrame(columns, geometry=points).reset_index(drop=True)
        # The busiest leg stands for the main road, and the third busiest for the side road.
        major, minor = (legs.head(n).groupby("site")["row"].last().to_numpy() for n in (1, 3))
        traffic, design = roads.sizes["traffic"].to_numpy(), roads.features.to_numpy(np.float32)
        own = self.table[["legs"]].assign(nodes=nodes.size(), entering=legs["entering"].sum())
        self.sites = Sites(
            self.table["node"].to_numpy(),
            roads.kinds.iloc[major],
            pd.DataFrame({"major": traffic[major], "minor": traffic[minor]}),
            pd.DataFrame(np.hstack([design[major], design[minor], own.to_numpy(np.float32)])),
            roads.screened[major],
        )

    def claim(self, crashes: Placed, within_m: float) -> Placed:
        """Crashes on segments, each moved to its nearer intersection if that is `within_m`."""
        sites = self.at_ends[crashes.site]
        away = (
            np.column_stack([crashes.share, 1 - crashes.share]) * self.lengths[crashes.site, None]
        )
        away[sites < 0] = np.inf
        nearer = np.where(away[:, 0] <= away[:, 1], *sites.T)
        return crashes.at(np.where(away.min(axis=1) <= within_m, nearer, -1))


def _clusters(ends: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's intersection or -1, and which segments lie within an intersection."""
    junction = np.bincount(ends.ravel()) >= 3
    inner = junction[ends].all(axis=1) & (lengths < INNER_LINK_M)
    links = coo_array((np.ones(inner.sum()), tuple(ends[inner].T)), shape=(len(junction),) * 2)
    site = np.full(len(junction), -1)
    site[junction] = pd.factorize(connected_components(links, directed=False)[1][junction])[0]
    return site, inner


def _legs(
    segments: pd.DataFrame, at_ends: np.ndarray, inner: np.ndarray, volumes: np.ndarray
) -> pd.api.typing.DataFrameGroupBy:
    """The segments' ends by intersection, the busiest first."""
    rows = np.repeat(np.arange(len(segments)), 2)
    legs = pd.DataFrame({"site": at_ends.ravel(), "row": rows, "inner": inner[rows]})
    legs["volume"] = np.where(inner, 0, volumes)[rows]
    # A one-way leg brings its traffic at its end, and a two-way one half of it at each end.
    inward = np.where(segments["oneway"].to_numpy(bool)[:, None], [0.0, 1.0], 0.5)
    legs["entering"] = legs["volume"] * inward.ravel()
    legs["counted"] = ((segments["aadt"] > 0).to_numpy() | inner)[rows]
    legs = legs[legs["site"] >= 0].sort_values(["site", "volume"], ascending=[True, False])
    return legs.groupby("site")
