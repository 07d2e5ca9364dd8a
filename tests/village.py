"""A simulated village, small enough that a whole study of it takes a second or two."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

HOURS = pd.date_range("2023-11-01", "2024-01-31 23:00", freq="h", tz="UTC")
SETTINGS = """timezone = "America/Denver"

[roads]
path = "roads.geojson"

[weather]
path = "weather.csv"

[crashes]
path = "crashes.csv"

[risk]
test_from = 2024-01-10
"""


def write_village(folder, settings=SETTINGS):
    """Write the village's files and return the path of its study.toml."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    lon, lat = -111.5 + 0.005 * np.arange(5), 40.5 + 0.004 * np.arange(5)
    lines = [[(x, y) for x in lon] for y in lat] + [[(x, y) for y in lat] for x in lon]
    roads = gpd.GeoDataFrame(
        {"name": [f"Road {n}" for n in range(10)]}, geometry=shapely.linestrings(lines), crs=4326
    )
    roads.to_file(folder / "roads.geojson")

    weather = [
        pd.DataFrame(
            {"station": name, "time": HOURS, "lon": x, "lat": y}
            | {
                "temperature_c": 5 * np.sin(np.arange(len(HOURS)) / 40)
                + rng.normal(size=len(HOURS))
            }
            | {"precipitation_mm": np.clip(3 * np.sin(np.arange(len(HOURS)) / 13) - 2, 0, None)}
        )
        for name, x, y in [("A", -111.51, 40.49), ("B", -111.47, 40.5), ("C", -111.49, 40.53)]
    ]
    pd.concat(weather).to_csv(folder / "weather.csv", index=False, float_format="%.2f")

    on = rng.choice(roads.geometry.to_numpy(), 500, p=np.arange(1, 11) / 55)
    points = shapely.line_interpolate_point(on, rng.random(500), normalized=True)
    times = HOURS[0] + pd.to_timedelta(np.sort(rng.integers(len(HOURS) * 60, size=500)), "min")
    crashes = {"time": times, "lon": shapely.get_x(points), "lat": shapely.get_y(points)}
    pd.DataFrame(crashes).to_csv(folder / "crashes.csv", index=False, float_format="%.6f")
    (folder / "study.toml").write_text(settings)
    return folder / "study.toml"
