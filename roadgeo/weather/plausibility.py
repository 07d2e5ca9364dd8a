"""Telling when a whole column is in another unit than it is taken for."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from roadgeo.weather.humidity import humidity_pct
from roadgeo.weather.points import numbers

# About the warmest mean temperature that any place at a latitude has in midwinter and midsummer.
_LATITUDES = (20, 25, 30, 35, 40, 45, 50, 55, 60, 70, 90)
_MIDWINTER_C = (28, 24, 20, 17, 14, 11, 8, 6, 4, 1, -10)
_MIDSUMMER_C = (38, 39, 39, 38, 33, 29, 26, 22, 20, 15, 3)
_HEAT_WAVE_C = 17
_FEWEST = 6


def other_unit(rows: pd.DataFrame, stated: Collection[str] = ()) -> tuple[str, str, str] | None:
    """A column that cannot be in our unit, the unit that it seems to have, and the evidence.

    `rows` have `time` and perhaps `lat`. Columns whose unit the user has `stated` are trusted.
    """
    air, dew = numbers(rows, "temperature_c"), numbers(rows, "dew_point_c")
    road, humidity = numbers(rows, "surface_temperature_c"), numbers(rows, "humidity_pct")
    snowing = np.where(
        rows.get("precipitation_type", pd.Series()).reindex(rows.index) == "snow", air, np.nan
    )
    frozen = (
        rows.get("surface_state", pd.Series()).reindex(rows.index).isin(["snow", "ice", "frost"])
    )
    too_warm = "it is warmer than that latitude ever is in that season"
    signs = (
        ("temperature_c", "degF", too_warm, _share_above(air - _hottest(rows), 0) > 0.1),
        ("temperature_c", "degF", "snow falls at over 12 degrees", _share_above(snowing, 12) > 0.8),
        (
            "temperature_c",
            "degF",
            "only then does the dew point fit the humidity",
            _fits_fahrenheit(air, dew, humidity),
        ),
        (
            "dew_point_c",
            "degF",
            "it is well above the air temperature",
            _share_above(dew - air, 5) > 0.5,
        ),
        (
            "surface_temperature_c",
            "degF",
            "it is always far above the air's",
            _share_above(road - air, 15) > 0.9,
        ),
        (
            "surface_temperature_c",
            "degF",
            "ice lies at over 12 degrees",
            _share_above(np.where(frozen, road, np.nan), 12) > 0.8,
        ),
        (
            "humidity_pct",
            "100 %",
            "it is never above 1",
            _share_above(humidity, 1.05) == 0 and np.nanstd(humidity) > 0,
        ),
    )
    return next(
        ((name, unit, why) for name, unit, why, seen in signs if seen and name not in stated), None
    )


def _share_above(values: np.ndarray, limit: float) -> float:
    known = values[~np.isnan(values)]
    return float(np.mean(known > limit)) if len(known) >= _FEWEST else np.nan


def _hottest(rows: pd.DataFrame) -> np.ndarray:
    lat = numbers(rows, "lat")
    day = rows["time"].to_numpy("datetime64[D]").astype(float)
    winter = (1 + np.sign(lat) * np.cos(2 * np.pi * (day - 20) / 365.25)) / 2
    cold, warm = (np.interp(np.abs(lat), _LATITUDES, each) for each in (_MIDWINTER_C, _MIDSUMMER_C))
    return np.asarray(warm + winter * (cold - warm) + _HEAT_WAVE_C)


def _fits_fahrenheit(air: np.ndarray, dew: np.ndarray, humidity: np.ndarray) -> bool:
    telling = np.isfinite(air + dew) & (humidity < 90)
    if telling.sum() < _FEWEST:
        return False
    air, dew, humidity = air[telling], dew[telling], humidity[telling]
    as_celsius = np.median(np.abs(humidity_pct(air, dew) - humidity))
    as_fahrenheit = np.median(np.abs(humidity_pct((air - 32) / 1.8, (dew - 32) / 1.8) - humidity))
    return bool(as_celsius > 4 and as_fahrenheit < min(1.5, as_celsius / 4))
