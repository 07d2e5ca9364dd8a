"""Elevation and grade."""

from collections.abc import Callable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from roadgeo.network.paths import Paths
from roadgeo.network.shape import midpoints


def terrain(
    segments: gpd.GeoDataFrame, heights: Callable[[np.ndarray, Any], np.ndarray]
) -> pd.DataFrame:
    """`elevation_m` at each midpoint and `grade_pct`, from the `heights` of points in a CRS.

    A bridge or tunnel does not follow the ground, so its elevation is the mean of its ends.
    """
    paths = Paths.of(segments.geometry)
    points = np.concatenate([paths.xy[paths.first], midpoints(paths), paths.xy[paths.last]])
    start, middle, end = heights(points, segments.crs).reshape(3, -1)
    spans = (segments["level"] != 0) & np.isfinite(start + end)
    return pd.DataFrame(
        {
            "elevation_m": np.where(spans, (start + end) / 2, middle),
            "grade_pct": 100 * (end - start) / segments["length_m"],
        }
    )
