"""The simulated town: its terrain, roads and landmarks. None of it exists."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio
import shapely

CRS = "EPSG:32612"
TIMEZONE = "America/Denver"
CENTRE = np.array([470_000.0, 4_480_000.0])
PASS_ROAD, HIGHWAY = "Summit Pass Road", "Valley Highway"

_BLOCK, _HALF = 380.0, 7
_STREETS = (
    *("Alder", "Aspen", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Main"),
    *("Juniper", "Larch", "Maple", "Oak", "Pine", "Spruce", "Willow"),
)
_KINDS = {  # Speed limit, lanes and daily traffic.
    "trunk": (90, 4, 16_000),
    "primary": (70, 2, 6_000),
    "secondary": (50, 2, 7_000),
    "tertiary": (60, 2, 1_800),
    "residential": (40, 2, 600),
}


def elevation(x: Any, y: Any) -> Any:
    """A valley that runs east to west, with a high ridge and its pass to the north."""
    east, north = (x - CENTRE[0]) / 1000, (y - CENTRE[1]) / 1000
    ridge = (1500 - 600 * np.exp(-((east - 1.5) ** 2) / 6)) * np.exp(-((north - 9) ** 2) / 14)
    hills = 520 * np.exp(-((north + 7.5) ** 2) / 10) * (1 + 0.3 * np.sin(east * 0.8))
    return 1450 + ridge + hills + 9 * east + 18 * np.sin(east * 1.7) * np.cos(north * 1.3)


def roads(rng: np.random.Generator) -> gpd.GeoDataFrame:
    """A street grid, a highway that bridges two country roads, and a winding road over the pass."""
    steps = np.arange(-_HALF, _HALF + 1) * _BLOCK
    grid = np.stack(np.meshgrid(steps * 1.25, steps * 0.85, indexing="ij"), axis=-1)
    grid += rng.normal(0, 22, grid.shape) + 90 * np.sin(grid[..., ::-1] / 1300)
    rows: list[dict[str, Any]] = []

    def add(name: str, kind: str, points: Any, *, oneway: bool = False) -> None:
        limit, lanes, traffic = _KINDS[kind]
        rows.append(
            {"source_id": f"R{len(rows) + 1:04}", "name": name, "road_class": kind}
            | {"oneway": oneway, "speed_limit_kmh": limit, "lanes": lanes}
            | {"aadt": int(round(traffic * rng.lognormal(0, 0.2), -1))}
            | {"geometry": shapely.linestrings(np.round(np.asarray(points) + CENTRE, 2))}
        )

    for at, tree in enumerate(_STREETS):
        kind = "secondary" if at in (2, _HALF, 12) else "residential"
        for name, line in ((f"{tree} Street", grid[:, at]), (f"Avenue {at + 1}", grid[at])):
            oneway = name in ("Avenue 7", "Avenue 9")
            for block in pairwise(line[::-1] if name == "Avenue 9" else line):
                add(name, kind, block, oneway=oneway)

    def wind(name: str, kind: str, stops: list[Any], sway: float, bends: int) -> None:
        for start, end in pairwise(np.array(stop, dtype=float) for stop in stops):
            along = np.linspace(0, 1, 14 * bends + 1)[:, None]
            across = (end - start)[::-1] * [-1, 1] / np.hypot(*(end - start))
            swing = np.sin(along * np.pi * bends) * np.sin(along * np.pi) ** 0.5
            line = start + along * (end - start) + across * swing * sway * rng.uniform(0.3, 1.3)
            line[-1] = end
            for first in range(0, len(line) - 1, 14):
                add(name, kind, line[first : first + 15])

    highway = [(x, -3300 + 420 * np.sin(x / 3500)) for x in range(-11_000, 11_001, 1100)]
    wind(HIGHWAY, "trunk", highway, 25, 1)
    summit = [(500, 3700), (-500, 4900), (900, 6100), (300, 7500), (1500, 9000), (2500, 10_400)]
    wind(PASS_ROAD, "primary", [grid[_HALF, -1], *summit, (1700, 12_000)], 330, 6)
    for junction, column in ((8, 2), (10, _HALF), (12, 12)):
        wind(f"Avenue {column + 1}", "secondary", [grid[column, 0], highway[junction]], 30, 1)
    wind("Main Street", "primary", [grid[0, _HALF], (-5600, -700), highway[3]], 140, 3)
    wind("Main Street", "primary", [grid[-1, _HALF], (5900, 100), highway[17]], 140, 3)
    canyon = [grid[2, -1], (-4300, 3600), (-6400, 4300), (-8300, 5900)]
    wind("Canyon Road", "tertiary", canyon, 260, 5)
    wind("Bench Road", "tertiary", [grid[-1, 12], (5200, 3300), (3000, 4500), summit[0]], 170, 4)
    lake = [grid[4, 0], (-1700, -4700), (-200, -6600), (2300, -5900), (1700, -4300), grid[10, 0]]
    wind("Lake Road", "tertiary", lake, 150, 4)
    return gpd.GeoDataFrame(rows, crs=CRS)


def schools() -> gpd.GeoDataFrame:
    places = CENTRE + np.array([(-1900, 1000), (1500, -1200), (2300, 1500)])
    names = ["West School", "South School", "East School"]
    return gpd.GeoDataFrame({"name": names}, geometry=shapely.points(places), crs=CRS)


def write_dem(path: Path) -> None:
    cell, west, north = 50, CENTRE[0] - 12_000, CENTRE[1] + 13_000
    x, y = np.meshgrid(west + cell * (np.arange(480) + 0.5), north - cell * (np.arange(440) + 0.5))
    profile = {"width": 480, "height": 440, "count": 1, "dtype": "float32", "compress": "deflate"}
    place = rasterio.Affine(cell, 0, west, 0, -cell, north)
    with rasterio.open(path, "w", driver="GTiff", crs=CRS, transform=place, **profile) as raster:
        raster.write(elevation(x, y).round(1).astype("float32"), 1)
