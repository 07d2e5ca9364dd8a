"""The town's simulated weather, anywhere and at any hour, and what its stations report."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from roadgeo.demo.town import CENTRE, CRS, TIMEZONE, elevation

HOURS = pd.date_range("2022-10-01", "2024-03-31 23:00", freq="h", tz="UTC")
TEST_FROM = pd.Timestamp("2024-01-01", tz=TIMEZONE)
LAPSE_C_PER_KM = -6.5
"""Planted: the change of temperature with height, outside inversions."""

_WAVES = 10
_STATIONS = {
    "Town Hall": (100, 150),
    "West End": (-5700, -800),
    "Airfield": (7800, -1900),
    "Highway West": (-9900, -3420),
    "Highway Bridge": (1650, -3110),
    "Lake": (-200, -6600),
    "Bench": (5200, 3300),
    "Canyon": (-8300, 5900),
    "Pass Foot": (500, 3700),
    "Switchbacks": (900, 6100),
    "Summit": (1500, 9000),
    "North Side": (1700, 12_000),
}


class Climate:
    """The true weather: seasons, storms, night inversions and smooth local variation."""

    def __init__(self, rng: np.random.Generator) -> None:
        def drift(memory: float, *shape: int) -> np.ndarray:
            keep = np.exp(-1 / memory)
            noise = rng.normal(size=(len(HOURS), *shape))
            return np.asarray(lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise, axis=0))

        solar = (HOURS.hour.to_numpy() - 7.4) % 24
        winter = np.cos(2 * np.pi * (HOURS.day_of_year.to_numpy() - 15) / 365.25)
        storms = lfilter([0.35], [1, -0.65], drift(16))
        self._storm = storms / storms.std() + 0.25 * winter
        clear = 1 / (1 + np.exp(3 * (self._storm - 0.5)))
        day = np.cos(2 * np.pi * (solar - 15) / 24)
        self._valley_c = 10 - 11.5 * winter + (1.5 + 4.5 * clear) * day + 3.2 * drift(70)
        self._inversion_c = 6 * clear * np.clip(-day, 0, 1) * np.clip(winter, 0, 1)
        self._dryness_c = 0.4 + clear * (5 + 2.5 * day - 2.4 * winter) * np.exp(0.35 * drift(30))
        self._wind_ms = np.exp(0.9 + 0.3 * self._storm + 0.3 * drift(8))
        self._wind_deg = 260 + 45 * drift(20)
        tilt = np.radians(-23.4 * np.cos(2 * np.pi * (HOURS.day_of_year.to_numpy() + 10) / 365.25))
        height = 0.649 * np.sin(tilt) + 0.761 * np.cos(tilt) * np.cos(np.pi * (solar - 12) / 12)
        self._sunshine = 1020 * np.clip(height, 0, 1) * (0.25 + 0.75 * clear)
        self._numbers = rng.normal(0, 1 / 6000, (2, _WAVES))
        self._phases = rng.uniform(0, 2 * np.pi, _WAVES)
        self._local = drift(6, 3, _WAVES) * np.sqrt(2 / _WAVES)

    def at(self, hour: Any, x: Any, y: Any) -> dict[str, np.ndarray]:
        """The weather at positions in `HOURS` and map coordinates, which broadcast together.

        Precipitation is what falls in the hour from then on, as in a segment-hour.
        """
        up = (elevation(x, y) - 1450) / 1000
        offset = np.stack(np.broadcast_arrays(x - CENTRE[0], y - CENTRE[1]), axis=-1)
        waves = np.cos(offset @ self._numbers + self._phases)
        warm, wet, windy = np.einsum("...vw,...w->v...", self._local[hour], waves)
        cold_pool = self._inversion_c[hour] * np.exp(-np.clip(up, 0, None) / 0.25)
        temperature = self._valley_c[hour] + LAPSE_C_PER_KM * up - cold_pool + 0.6 * warm
        amount = 1.6 * np.clip(self._storm[hour] + 0.15 * wet + 0.2 * up - 1.35, 0, None) * (1 + up)
        amount = np.where(amount < 0.1, 0, amount)
        snowing = (amount > 0) & (temperature < 1)
        dew_point = temperature - self._dryness_c[hour] * np.where(amount > 0, 0.5, 1)
        wind = self._wind_ms[hour] * (1 + 0.9 * up) * np.exp(0.15 * windy)
        vapour = [np.exp(17.625 * t / (243.04 + t)) for t in (dew_point, temperature)]
        return {
            "temperature_c": temperature,
            "dew_point_c": dew_point,
            "humidity_pct": 100 * vapour[0] / vapour[1],
            "precipitation_mm": amount,
            "precipitation_type": np.select([snowing, amount > 0], ["snow", "rain"], "none"),
            "wind_speed_ms": wind,
            "wind_gust_ms": wind * 1.55,
            "wind_direction_deg": (self._wind_deg[hour] + 12 * windy) % 360,
            "visibility_m": np.minimum(24_000 / (1 + amount * np.where(snowing, 14, 2)), 16_000),
            "radiation_wm2": self._sunshine[hour] + 0 * up,
        }


def stations() -> gpd.GeoDataFrame:
    x, y = (CENTRE + np.array(list(_STATIONS.values()))).T
    points = gpd.GeoSeries.from_xy(x, y, crs=CRS)
    degrees = points.to_crs(4326)
    columns = {"station": list(_STATIONS), "lon": degrees.x.round(6), "lat": degrees.y.round(6)}
    return gpd.GeoDataFrame(columns | {"elevation_m": elevation(x, y).round()}, geometry=points)


def readings(climate: Climate, sites: gpd.GeoDataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Every station's hourly report, with sensor noise, by station and then by time."""
    hour, x, y = np.arange(len(HOURS))[None, :], sites.geometry.x, sites.geometry.y
    true = climate.at(hour, x.to_numpy()[:, None], y.to_numpy()[:, None])
    for name in ("precipitation_mm", "precipitation_type"):  # Reported at the end of its hour.
        true[name] = np.roll(true[name], 1, axis=1)
    true["snow_depth_cm"] = _snow_depth(true)
    table = pd.DataFrame(
        {"station": np.repeat(sites["station"].to_numpy(), len(HOURS))}
        | {"time": HOURS[np.tile(hour[0], len(sites))]}
        | {name: values.ravel() for name, values in true.items()}
    )
    error = rng.normal(0, 0.25, len(table))
    table["temperature_c"] += error
    table["dew_point_c"] += error
    for name in ("wind_speed_ms", "wind_gust_ms"):
        table[name] *= np.exp(0.4 * error[::-1])
    whole = ("humidity_pct", "wind_direction_deg", "visibility_m", "radiation_wm2")
    return table.round(dict.fromkeys(true, 1) | dict.fromkeys(whole, 0))


def with_faults(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The readings as a real feed delivers them: with outages and a few fault codes."""
    working = np.ones(len(table), dtype=bool)
    for start in rng.integers(len(table), size=40):
        working[start : start + rng.integers(3, 120)] = False
    faulty = np.isin(np.arange(len(table)), rng.integers(len(table), size=25))
    return table.assign(temperature_c=table["temperature_c"].mask(faulty, 999.0))[working]


def _snow_depth(true: dict[str, np.ndarray]) -> np.ndarray:
    gain = np.where(true["precipitation_type"] == "snow", true["precipitation_mm"], 0)
    change = np.cumsum(0.7 * gain - 0.01 - 0.05 * np.clip(true["temperature_c"], 0, None), axis=1)
    return np.asarray(change - np.minimum(np.minimum.accumulate(change, axis=1), 0))
