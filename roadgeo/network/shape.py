"""What a segment's own line says about it."""

import geopandas as gpd
import numpy as np
import pandas as pd

from roadgeo.network.paths import Paths
from roadgeo.network.projection import ELLIPSOID, lon_lat

STRAIGHT_M = 10_000.0
_CHORD_M = 10.0


def shape_features(lines: gpd.GeoSeries) -> pd.DataFrame:
    """Midpoint, length, sinuosity, sharpest curve radius and true bearing of metric lines."""
    paths = Paths.of(lines)
    length = paths.ground_lengths(lines.crs)
    closed = (paths.xy[paths.first] == paths.xy[paths.last]).all(axis=1)
    towards = np.where(closed, paths.first + 1, paths.last)
    start, end = (lon_lat(paths.xy[each], lines.crs) for each in (paths.first, towards))
    leaving, looking_back, chord = ELLIPSOID.inv(*start, *end)
    drift = (looking_back - leaving) % 360 - 180  # A geodesic's bearing changes along it.
    lon, lat = lon_lat(midpoints(paths), lines.crs)
    columns = {
        "lon": lon,
        "lat": lat,
        "length_m": length,
        "sinuosity": np.divide(length, chord, np.ones(len(chord)), where=~closed).clip(1),
        "curve_radius_m": _sharpest_radius(paths),
        "orientation_deg": np.round(leaving + drift / 2, 6) % 360,
    }
    return pd.DataFrame(columns, index=lines.index)


def midpoints(paths: Paths) -> np.ndarray:
    return paths.point_at(np.arange(len(paths.first)), paths.lengths / 2)


def _sharpest_radius(paths: Paths) -> np.ndarray:
    """The least radius of an arc through a vertex and those at least 10 m before and after it.

    Nearer vertices would measure the digitiser's hand. The radius is the mean chord over twice
    the sine of half the turn, which is exact for evenly spaced points on a circle.
    """
    at = np.intersect1d(paths.steps, paths.steps + 1, assume_unique=True)
    line, along = paths.line[at], paths.along
    before = np.maximum(np.searchsorted(along, along[at] - _CHORD_M) - 1, paths.first[line])
    after = np.minimum(np.searchsorted(along, along[at] + _CHORD_M), paths.last[line])
    points = paths.xy[:, 0] + 1j * paths.xy[:, 1]
    coming, going = points[at] - points[before], points[after] - points[at]
    measurable = np.minimum(np.abs(coming), np.abs(going)) >= _CHORD_M / 3
    coming, going = coming[measurable], going[measurable]
    turn = np.abs(np.angle(going / coming))
    curvature = np.full(len(paths.first), 1 / STRAIGHT_M)
    np.maximum.at(curvature, line[measurable], 4 * np.sin(turn / 2) / (abs(coming) + abs(going)))
    return 1 / curvature
