"""A simulated corridor with a daily rush hour, and a street grid for GPS traces."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import Transformer

START = pd.Timestamp("2024-03-04", tz="UTC")  # A Monday.
CUT = START + pd.Timedelta(days=3)
CRS = "EPSG:32632"
ORIGIN = np.array([500_000.0, 5_500_000.0])


def at(day, hour):
    return START + pd.Timedelta(days=day, hours=hour)


def network(lines, **columns):
    """A segment table of lines given in metres from `ORIGIN`."""
    shapes = [shapely.linestrings(np.array(line) + ORIGIN) for line in lines]
    nodes = pd.factorize(pd.Series([tuple(line[end]) for line in lines for end in (0, -1)]))[0]
    steps = np.array([np.subtract(line[-1], line[0]) for line in lines])
    table = {
        "segment_id": np.arange(len(lines)),
        "source_id": [f"R{number}" for number in range(len(lines))],
        "name": "Main Road",
        "oneway": False,
        "length_m": shapely.length(shapes),
        "orientation_deg": np.degrees(np.arctan2(*steps.T)) % 360,
        "from_node": nodes[::2],
        "to_node": nodes[1::2],
    }
    return gpd.GeoDataFrame(table | columns, geometry=shapes, crs=CRS)


def corridor(roads=12):
    return network([[(1000 * i, 0), (1000 * i + 1000, 0)] for i in range(roads)])


def grid(size=6, block=200):
    cells = [(block * i, block * j) for i in range(size) for j in range(size - 1)]
    north = [[(x, y), (x, y + block)] for x, y in cells]
    return network(north + [[(y, x), (y + block, x)] for x, y in cells])


def positions(xy, **columns):
    lon, lat = Transformer.from_crs(CRS, 4326, always_xy=True).transform(*(xy + ORIGIN).T)
    return pd.DataFrame({"lon": lon, "lat": lat} | columns)


def speeds(roads=12, days=4, minutes=5, seed=0):
    """Roads 4 to 6 fall to 40% of their speed from 07:20 to 09:00 on every day."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(START, periods=days * 1440 // minutes, freq=f"{minutes}min")
    table = pd.DataFrame(
        {"segment_id": np.tile(np.arange(roads), len(times)), "time": times.repeat(roads)}
    )
    hour = table["time"].dt.hour + table["time"].dt.minute / 60
    rush = table["segment_id"].between(4, 6) & hour.between(7.33, 9)
    usual = (70 + 4 * table["segment_id"]) * np.where(rush, 0.4, 1)
    return table.assign(speed_kmh=usual * rng.lognormal(0, 0.05, len(table)))


def during(table, roads, start, minutes=40):
    end = start + pd.Timedelta(minutes=minutes)
    return table["segment_id"].isin(np.atleast_1d(roads)) & table["time"].between(start, end)


def scaled(table, roads, start, factor, minutes=40, column="speed_kmh"):
    changed = np.where(during(table, roads, start, minutes), factor, 1)
    return table.assign(**{column: table[column] * changed})


def log_of(*incidents, minutes=40):
    log = pd.DataFrame(incidents, columns=["segment_id", "start"])
    return log.assign(end=log["start"] + pd.Timedelta(minutes=minutes))


def split(table):
    return table[table["time"] < CUT], table[table["time"] >= CUT]
