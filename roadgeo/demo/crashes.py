"""Simulated crashes. The multipliers are planted, for the models to find."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadgeo.demo.climate import HOURS, Climate
from roadgeo.demo.town import TIMEZONE

CRASHES = 7000
SNOW, RAIN = 3.0, 1.5
EVENING_PEAK, NIGHT = 2.0, 0.3
"""Against the middle of a weekday: 16:00 to 19:00, and 23:00 to 06:00."""
WINDING = 3.0
"""On a road piece at least a tenth longer than its chord."""
BLACK_SPOT = 6.0
"""On the pieces of `black_spots`, which nothing but their history gives away."""


def black_spots(roads: gpd.GeoDataFrame) -> pd.Series:
    busy = roads["road_class"] == "secondary"
    return busy & (busy.cumsum() % 15 == 0)


def road_rates(roads: gpd.GeoDataFrame) -> np.ndarray:
    """Each road piece's share of crashes in dry weather."""
    ends = [shapely.get_point(roads.geometry.array, end) for end in (0, -1)]
    winding = roads.length > 1.1 * shapely.distance(*ends)
    rates = roads.length * roads["aadt"] ** 0.8 * np.where(winding, WINDING, 1)
    rates *= np.where(black_spots(roads), BLACK_SPOT, 1)
    return np.asarray(rates / rates.sum())


def hour_rates() -> np.ndarray:
    """Each hour's share of crashes in dry weather."""
    local = HOURS.tz_convert(TIMEZONE)
    hour, weekday = local.hour.to_numpy(), local.day_of_week.to_numpy() < 5
    rates = np.select(
        [(hour < 6) | (hour == 23), ~weekday, (hour >= 16) & (hour < 19), (hour >= 7) & (hour < 9)],
        [NIGHT, 0.8, EVENING_PEAK, 1.6],
        1.0,
    )
    return np.asarray(rates / rates.sum())


def crashes(roads: gpd.GeoDataFrame, climate: Climate, rng: np.random.Generator) -> pd.DataFrame:
    """A crash file as an agency keeps it: local times, position errors, some rows unlocated."""
    count = int(CRASHES * SNOW)  # Drawn at the highest rate, then thinned by the weather.
    road = rng.choice(len(roads), count, p=road_rates(roads))
    hour = rng.choice(len(HOURS), count, p=hour_rates())
    lines = roads.geometry.to_numpy()[road]
    x, y = shapely.get_coordinates(
        shapely.line_interpolate_point(lines, rng.random(count), normalized=True)
    ).T
    falling = climate.at(hour, x, y)["precipitation_type"]
    kept = rng.random(count) * SNOW < np.select(
        [falling == "snow", falling == "rain"], [SNOW, RAIN], 1
    )

    x, y = (np.array([x, y]) + rng.normal(0, 4, (2, count)))[:, kept]
    points = gpd.GeoSeries.from_xy(x, y, crs=roads.crs).to_crs(4326)
    located = rng.random(len(points)) > 0.01
    times = HOURS[hour[kept]] + pd.to_timedelta(rng.integers(60, size=len(points)), unit="min")
    harm = rng.random(len(points)) * 60 / roads["speed_limit_kmh"].to_numpy()[road[kept]]
    table = pd.DataFrame(
        {
            "time": times.tz_convert(TIMEZONE).strftime("%Y-%m-%d %H:%M"),
            "lon": points.x.round(6).where(located),
            "lat": points.y.round(6).where(located),
            "severity": np.select(
                [harm < 0.006, harm < 0.05, harm < 0.3], ["fatal", "serious", "minor"], "damage"
            ),
        }
    )
    return table.sort_values("time", kind="stable", ignore_index=True)
