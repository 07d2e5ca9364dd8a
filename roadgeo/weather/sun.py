"""Where the sun is, and how much it dazzles a driver."""

from typing import Any

import numpy as np
import pandas as pd

GLARE_ELEVATION_DEG = 30.0
GLARE_ANGLE_DEG = 40.0


def sun_position(times: Any, lon: Any, lat: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sun's azimuth (clockwise from north) and elevation, in degrees, without refraction.

    The arguments broadcast like NumPy's, and times without a zone are UTC. NREL's solar position
    algorithm runs once for each distinct time, and the result is then turned to each place.
    """
    from pvlib.spa import solar_position

    moments = pd.to_datetime(np.ravel(times) if np.ndim(times) != 1 else times, utc=True)
    rows, distinct = pd.factorize(pd.DatetimeIndex(moments), use_na_sentinel=False)
    seconds = (distinct - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()
    sidereal, ascension, declination = solar_position(seconds, 0, 0, 0, 0, 0, 69, 0, sst=True)
    x, y, z = (
        part[rows].reshape(np.shape(times)) for part in _unit(ascension - sidereal, declination)
    )
    (cos_lon, sin_lon, _), (cos_lat, sin_lat, _) = _unit(lon, 0), _unit(lat, 0)
    outward = x * cos_lon + y * sin_lon
    west, south = x * sin_lon - y * cos_lon, outward * sin_lat - z * cos_lat
    up = outward * cos_lat + z * sin_lat
    degrees = np.float32(180 / np.pi)
    azimuth = np.arctan2(west, south) * degrees + 180
    return azimuth, np.arctan2(up, np.sqrt(west * west + south * south)) * degrees


def glare(azimuth_deg: Any, elevation_deg: Any, heading_deg: Any) -> np.ndarray:
    """An index of dazzle: 1 with the sun on the horizon dead ahead, 0 once it has set.

    It fades to 0 as the sun climbs to 30° or moves 40° to either side. Clouds and terrain are
    not considered.
    """
    turn = np.abs(np.subtract(azimuth_deg, heading_deg, dtype=np.float32))
    aside = np.abs(turn - 360 * np.rint(turn / 360)) / GLARE_ANGLE_DEG
    height = np.asarray(elevation_deg, dtype=np.float32) / GLARE_ELEVATION_DEG
    return np.maximum(1 - aside**2, 0) * np.maximum(1 - height**2, 0) * (height >= 0)


def _unit(lon: Any, lat: Any) -> list[np.ndarray]:
    east, north = (np.radians(np.asarray(angle, dtype=float)) for angle in (lon, lat))
    parts = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return [np.asarray(part, dtype=np.float32) for part in parts]
