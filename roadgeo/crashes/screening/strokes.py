"""Roads as people know them: chains of segments that continue one another."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadgeo.network.chains import follow
from roadgeo.network.paths import Paths
from roadgeo.network.road_names import road_labels

_SHARPEST_TURN_DEG = {"named": 100, "unnamed": 45}


class Strokes:
    """Every road laid end to end on one axis, in metres.

    `rows` are the segments in that order, `begins` where each begins and `stroke` its road. A
    `flipped` segment runs against the axis.
    """

    def __init__(self, segments: gpd.GeoDataFrame) -> None:
        self.segments = segments
        ends, lengths = (
            segments[["from_node", "to_node"]].to_numpy(np.int64),
            segments.length.to_numpy(),
        )
        entries, self.stroke = follow(_continuations(segments), ends, lengths)
        self.rows, self.flipped = entries // 2, entries % 2 == 1
        self.lengths = lengths[self.rows]
        self.begins = np.append(0, self.lengths.cumsum())
        self.place = np.argsort(self.rows)
        """For each row of the segment table, its place in `rows`."""

    @property
    def limits(self) -> np.ndarray:
        """Where each road begins, and where the last one ends."""
        return self.begins[np.flatnonzero(np.diff(self.stroke, prepend=-1, append=-1))]

    def position(self, rows: np.ndarray, share: np.ndarray | float) -> np.ndarray:
        """The place on the axis that is a `share` of the way along each segment."""
        place = self.place[rows]
        share = np.clip(np.where(self.flipped[place], 1 - share, share), 1e-4, 1 - 1e-4)
        return self.begins[place] + share * self.lengths[place]

    def row_at(self, positions: np.ndarray) -> np.ndarray:
        """The segment that each position on the axis is on, or at the start of."""
        return self.rows[self.begins.searchsorted(positions + 1e-4) - 1]

    def lines(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The shapes of stretches, each within one road."""
        if not len(starts):
            return np.empty(0, object)
        shapes = np.asarray(self.segments.geometry.array)[self.rows]
        shapes[self.flipped] = shapely.reverse(shapes[self.flipped])
        parts, road = Paths.of(shapes), self.stroke[self.place[self.row_at(starts)]]
        origin = self.limits[road]
        pieces = Paths(parts.xy, self.stroke[parts.line]).between(
            road, starts - origin, ends - origin
        )
        return shapely.remove_repeated_points(pieces.lines())


def _continuations(segments: gpd.GeoDataFrame) -> np.ndarray:
    """For end `2 × row` (the start) or `2 × row + 1`, the end that continues it, or -1.

    Two ends continue each other if they have the same name, and each is the other's straightest.
    """
    paths = Paths.of(segments.geometry)
    xy, first, last = paths.xy, paths.first, paths.last
    away = np.stack([xy[first + 1] - xy[first], xy[last - 1] - xy[last]], axis=1).reshape(-1, 2)
    ends = pd.DataFrame(
        {
            "end": np.arange(2 * len(segments)),
            "node": segments[["from_node", "to_node"]].to_numpy(np.int64).ravel(),
            "road": np.repeat(pd.factorize(road_labels(segments))[0], 2),
        }
    )
    one, other = ends.merge(ends, on=["node", "road"])[["end_x", "end_y"]].to_numpy().T
    bearing = np.degrees(np.arctan2(*away.T))
    turn = np.abs((bearing[one] - bearing[other]) % 360 - 180)
    named = segments["name"].notna().to_numpy()[one // 2]
    allowed = (one != other) & (turn <= np.where(named, *_SHARPEST_TURN_DEG.values()))
    pairs = pd.DataFrame({"one": one, "other": other, "turn": turn})[allowed]
    best = pairs.sort_values(["turn", "other"]).drop_duplicates("one")
    partner = np.full(len(ends), -1)
    partner[best["one"]] = best["other"]
    return np.where((partner >= 0) & (partner[partner] == ends["end"]), partner, -1)
