"""A simulated grid town with planted effects, as plain tables."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

ZONE = "America/Denver"
CRS = 32612
ORIGIN = np.array([450_000.0, 4_500_000.0])
SNOW, PEAK, NIGHT, MAIN_ROAD, BLACK_SPOT, HOLIDAY = 2.5, 2.0, 0.3, 5.0, 12.0, 0.4
SPOT = 7
"""The row of the black spot."""


def segments_of(lines, **columns):
    """A segment table from lists of (east, north) in metres."""
    shapes = [shapely.LineString(np.array(line) + ORIGIN) for line in lines]
    table = gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)
    nodes = pd.factorize(pd.Series([tuple(line[end]) for line in lines for end in (0, -1)]))[0]
    middle = table.interpolate(0.5, normalized=True).to_crs(4326)
    return table.assign(
        segment_id=100 + np.arange(len(table)),
        from_node=nodes[::2],
        to_node=nodes[1::2],
        lon=middle.x,
        lat=middle.y,
        length_m=table.length,
    )


def grid(size=12, block=200):
    """Every fourth street is a main road."""
    steps = [(i, j, axis) for axis in (0, 1) for i in range(size) for j in range(size - 1)]
    lines = [
        [(block * i, block * (j + k))[:: 1 - 2 * axis] for k in (0, 1)] for i, j, axis in steps
    ]
    return segments_of(
        lines,
        name=[f"{'Avenue' if axis else 'Street'} {i}" for i, _, axis in steps],
        road_class=["primary" if i % 4 == 1 else "residential" for i, _, _ in steps],
        orientation_deg=[90.0 * axis for _, _, axis in steps],
        oneway=False,
    )


def points_at(places, **columns):
    """Crashes at (east, north) in metres, by default all at one time."""
    points = gpd.GeoSeries(shapely.points(np.array(places) + ORIGIN), crs=CRS).to_crs(4326)
    noon = pd.Timestamp("2023-05-01 18:00", tz="UTC")
    return pd.DataFrame({"time": noon, "lon": points.x, "lat": points.y} | columns)


def local(text):
    return pd.Timestamp(text, tz=ZONE).tz_convert("UTC")


def hours(start="2021-01-01", end="2024-01-01"):
    return pd.date_range(local(start), local(end), freq="h", inclusive="left")


def weather(times, seed=0):
    """Spells of six hours: snow below freezing, and rain above."""
    rng = np.random.default_rng(seed)
    cold = np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 15) / 365)
    temperature = 8 - 14 * cold + np.resize(rng.normal(0, 3, len(times)).repeat(24), len(times))
    wet = np.resize((rng.random(len(times)) < 0.12).repeat(6), len(times))
    kind = np.where(wet, np.where(temperature < 0, "snow", "rain"), "none")
    return pd.DataFrame(
        {"time": times, "temperature_c": temperature}
        | {"precipitation_mm": 1.5 * wet, "precipitation_type": kind}
    )


def road_rates(segments):
    rates = np.where(segments["road_class"] == "primary", MAIN_ROAD, 1.0)
    rates[SPOT] *= BLACK_SPOT
    return rates / rates.sum()


def hour_rates(hourly):
    wall = pd.DatetimeIndex(hourly["time"]).tz_convert(ZONE)
    peak = (wall.hour >= 16) & (wall.hour < 19) & (wall.day_of_week < 5)
    rates = np.select([wall.hour < 6, peak], [NIGHT, PEAK], 1.0)
    rates *= np.where(wall.strftime("%m-%d").isin(["01-01", "07-04", "12-25"]), HOLIDAY, 1)
    rates *= np.where(hourly["precipitation_type"] == "snow", SNOW, 1)
    return rates / rates.sum()


def crashes(segments, hourly, count, seed=0, *, noise=False):
    """With `noise`, crashes are spread evenly over road and time."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(segments), count, p=None if noise else road_rates(segments))
    at = rng.choice(len(hourly), count, p=None if noise else hour_rates(hourly))
    times = pd.DatetimeIndex(hourly["time"])[at] + pd.to_timedelta(
        rng.integers(60, size=count), "min"
    )
    along = rng.uniform(0.05, 0.95, count)
    points = segments.geometry.iloc[rows].interpolate(along, normalized=True).to_crs(4326)
    return pd.DataFrame(
        {"time": times, "segment_id": pd.array(segments["segment_id"].to_numpy()[rows], "Int64")}
        | {"lon": points.x.to_numpy(), "lat": points.y.to_numpy()}
    )
