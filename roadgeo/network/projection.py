"""Choosing a CRS in which the roads measure true."""

from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from roadgeo.errors import InputError, SettingsError

ELLIPSOID = pyproj.Geod(ellps="WGS84")
_TOLERATED_ERROR = 0.005


def metric_crs(shapes: gpd.GeoSeries, wanted: Any = None) -> pyproj.CRS:
    """The first CRS whose metres are true to 0.5% where the shapes lie.

    That is their own, or the UTM zone of their centre. Failing both, it is a stereographic
    projection about that centre, which keeps angles and spreads the error evenly.
    """
    if wanted is not None:
        return _checked(wanted)
    lon, lat = _landmarks(shapes)
    zone = int((lon[0] + 180) % 360 // 6) + 1
    for crs in (shapes.crs.to_2d(), pyproj.CRS((32600 if lat[0] >= 0 else 32700) + zone)):
        if _in_metres(crs) and _scale_error(crs, lon, lat) <= _TOLERATED_ERROR:
            return crs
    centre = {"lon_0": round((lon[0] + 180) % 360 - 180), "lat_0": round(lat[0])}
    return pyproj.CRS({"proj": "sterea", "datum": "WGS84", "units": "m"} | centre)


def lon_lat(xy: np.ndarray, crs: Any) -> tuple[np.ndarray, np.ndarray]:
    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(xy[:, 0], xy[:, 1])


def _checked(wanted: Any) -> pyproj.CRS:
    try:
        if _in_metres(crs := pyproj.CRS(wanted)):
            return crs
    except pyproj.exceptions.CRSError:
        pass
    raise SettingsError(f'metric_crs = {wanted!r} is not a CRS in metres, such as "EPSG:32612".')


def _in_metres(crs: pyproj.CRS) -> bool:
    return crs.is_projected and crs.axis_info[0].unit_conversion_factor == 1


def _landmarks(shapes: gpd.GeoSeries) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the corners of the area, which a few stray shapes do not move."""
    corners = shapely.bounds(shapes.to_numpy()).reshape(-1, 2)
    lon, lat = lon_lat(corners, shapes.crs) if shapes.crs.geodetic_crs else corners.T * np.nan
    lon, lat = lon[np.isfinite(lon + lat)], lat[np.isfinite(lon + lat)]
    if not len(lon):
        raise InputError(
            f"The roads have no place on Earth in their CRS, {shapes.crs.name}. "
            'Name the right one, such as crs = "EPSG:27700".'
        )
    if np.ptp(lon % 360) < np.ptp(lon) - 1:  # The area straddles the 180th meridian.
        lon = lon % 360
    x, y = (np.quantile(each, [0.5, 0.01, 0.99], method="nearest") for each in (lon, lat))
    return x[[0, 1, 1, 2, 2]], y[[0, 1, 2, 1, 2]]


def _scale_error(crs: pyproj.CRS, lon: np.ndarray, lat: np.ndarray) -> float:
    """The largest relative error of a short step north or east from any of the points."""
    lon, lat, bearing = np.tile(lon, 2), np.tile(lat, 2), np.repeat([0.0, 90.0], len(lon))
    project = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    stepped = ELLIPSOID.fwd(lon, lat, bearing, np.full(len(lon), 100.0))[:2]
    with np.errstate(invalid="ignore"):
        measured = np.hypot(*np.subtract(project(*stepped), project(lon, lat)))
    return float(np.abs(measured / 100 - 1).max())
