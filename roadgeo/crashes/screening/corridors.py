"""The high-injury network: a window slides along every road, and the worst stretches are kept."""

import geopandas as gpd
import numpy as np
import pandas as pd

from roadgeo.crashes.screening.sites import Placed, later_counts
from roadgeo.crashes.screening.strokes import Strokes
from roadgeo.network.road_names import road_labels

STEPS = 5
"""A window is this many cells long, and moves by one."""


class Corridors:
    """The stretches with most weighted expected crashes per metre, up to a `share` of the length.

    A segment's expected crashes are placed along it: the part that comes from its record where
    those crashes happened, and the part that comes from the prediction evenly.
    """

    def __init__(
        self, strokes: Strokes, table: pd.DataFrame, crashes: Placed, window_m: float, share: float
    ) -> None:
        self.strokes, self.crashes = strokes, crashes
        self.weight, trust = table["mean_weight"].to_numpy(), table["prediction_weight"].to_numpy()
        self.screened_m = strokes.lengths[strokes.place[table["screened"]]].sum()
        even = np.nan_to_num(trust * table["predicted"].to_numpy() * self.weight)[strokes.rows]
        edges, road = _cells(strokes.limits, window_m / STEPS)
        load = np.diff(np.interp(edges, strokes.begins, np.append(0, even.cumsum())))
        in_cells = crashes.at(edges.searchsorted(strokes.position(crashes.site, crashes.share)) - 1)
        load += in_cells.count(len(road), ((1 - trust) * self.weight)[crashes.site])
        cells = pd.DataFrame({"start": edges[:-1], "end": edges[1:], "road": road, "load": load})
        self.stretches = _worst(cells, window_m, share * self.screened_m)

    def ranks(self) -> pd.Series:
        """The rank of the corridor that each segment's middle is in."""
        inside = self._holding(self.strokes.position(np.arange(len(self.weight)), 0.5))
        return pd.Series(inside + 1, dtype="Int64").where(inside >= 0)

    def layer(
        self, years: float, weights: np.ndarray | None, later: Placed | None
    ) -> gpd.GeoDataFrame:
        strokes, size = self.strokes, len(self.stretches)
        starts, ends = self.stretches[["start", "end"]].to_numpy().T
        inside, after = self._claim(self.crashes), later and self._claim(later)
        rated, each = inside.severity >= 0, self.weight[self.crashes.site]
        if weights is not None:
            each = np.where(rated, weights[inside.severity], each)
        severe = inside.by_severity(size)[:, :2].sum(axis=1)
        columns = {
            "rank": np.arange(size) + 1,
            "name": road_labels(strokes.segments.iloc[strokes.row_at(starts)]).array,
            **self._cross_streets(),
            "length_m": ends - starts,
            "observed": inside.count(size),
            "severe": pd.array(severe if rated.any() else [None] * size, "Int64"),
            "weighted_observed": inside.count(size, each),
            "weighted_per_km_year": self.stretches["density"] * 1000 / years,
            "length_share_pct": 100 * (ends - starts).cumsum() / self.screened_m,
            "later_crashes": later_counts(after, size),
            "later_share_pct": 100 * after.count(size).cumsum() / len(after.site)
            if after
            else np.nan,
        }
        lines = strokes.lines(starts, ends)
        return gpd.GeoDataFrame(columns, geometry=lines, crs=strokes.segments.crs)

    def _holding(self, positions: np.ndarray) -> np.ndarray:
        """The stretch that holds each position, or -1."""
        ordered = self.stretches.sort_values("start")
        last = ordered["start"].searchsorted(positions, "right")
        inside = positions < np.append(0, ordered["end"])[last]
        return np.where(inside, np.append(-1, ordered.index)[last], -1)

    def _claim(self, crashes: Placed) -> Placed:
        return crashes.at(self._holding(self.strokes.position(crashes.site, crashes.share)))

    def _cross_streets(self) -> dict[str, pd.Series]:
        segments = self.strokes.segments
        rows = np.repeat(np.arange(len(segments)), 2)
        nodes = segments[["from_node", "to_node"]].to_numpy(np.int64).ravel()
        legs = pd.DataFrame({"node": nodes, "road": segments["name"].array[rows]})
        legs["position"] = self.strokes.position(rows, np.tile([0.0, 1.0], len(segments)))
        legs["stretch"] = self._holding(legs["position"].to_numpy())
        met = legs[legs["stretch"] >= 0].merge(legs[["node", "road"]].dropna(), on="node")
        met = met[met["road_x"] != met["road_y"]].sort_values(["position", "road_y"])
        names = met.groupby("stretch")["road_y"]
        ends = {"from_road": names.first(), "to_road": names.last()}
        return {key: each.reindex(self.stretches.index).astype("str") for key, each in ends.items()}


def _worst(cells: pd.DataFrame, window_m: float, budget_m: float) -> pd.DataFrame:
    """Runs of the cells that score most, worst first."""
    lengths, road = (cells["end"] - cells["start"]).to_numpy(), cells["road"].to_numpy()
    score = _scores(cells["load"].to_numpy(), lengths, road, window_m)
    order = np.argsort(-score, kind="stable")
    beyond = score[order][lengths[order].cumsum() > budget_m + 1e-3]
    chosen = score > beyond.max(initial=0)
    opens = chosen & ~(np.append(False, chosen[:-1]) & (np.diff(road, prepend=-1) == 0))
    runs = cells[chosen].groupby(opens.cumsum()[chosen])
    runs = runs.agg({"start": "min", "end": "max", "load": "sum"})
    runs["density"] = runs["load"] / np.maximum(runs["end"] - runs["start"], window_m)
    return runs.sort_values("density", ascending=False, kind="stable", ignore_index=True)


def _cells(limits: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges of equal cells of about `step` on each road, and each cell's road."""
    counts = np.maximum(np.rint(np.diff(limits) / step), 1).astype(int)
    firsts = np.append(0, counts.cumsum())
    return np.interp(np.arange(firsts[-1] + 1), firsts, limits), np.repeat(
        np.arange(len(counts)), counts
    )


def _scores(load: np.ndarray, lengths: np.ndarray, road: np.ndarray, window_m: float) -> np.ndarray:
    """For each cell, the load per metre of the worst window that holds it.

    A road shorter than the window counts as a whole window, so that stubs do not lead. A window
    that is not the worst around counts for no more than its end cells: otherwise one bad junction
    would bring in nearly two windows of quiet road.
    """
    road_first, road_last = road.searchsorted(road), road.searchsorted(road, "right") - 1
    first = np.maximum(np.minimum(np.arange(len(road)), road_last - STEPS + 1), road_first)
    last = np.minimum(first + STEPS - 1, road_last)
    reach = [np.minimum(first + step, last) for step in range(STEPS)]
    inside = sum(load[cells] * (first + step <= last) for step, cells in enumerate(reach))
    density = inside / np.maximum(lengths * (last - first + 1), window_m)
    centred = density + 1e-6 * load[reach[STEPS // 2]] / window_m

    def over_cells(values: np.ndarray) -> np.ndarray:
        highest = np.zeros(len(road))
        for cells in reach:
            np.maximum.at(highest, cells, values)
        return highest

    rival = over_cells(centred)
    worst = centred >= np.max([rival[cells] for cells in reach], axis=0)
    ends = np.minimum(load[first], load[last]) / lengths
    return over_cells(np.where(worst, density, np.minimum(density, ends)))
