"""A small study on disk, for the tests of screening, routes and standby sites."""

import numpy as np
import pandas as pd
import tomli_w

import roadgeo
from tests.network.streets import grid


def streets():
    """Main Street has many crashes but little risk for each vehicle; Row 2 has the most risk."""
    roads = grid(7)
    roads["name"] = roads["name"].replace({"Row 1": "Main Street", "Column 0": "Rue de l'Été"})
    roads["aadt"] = np.where(roads["name"] == "Main Street", 40_000, 1_000)
    roads["speed_limit_kmh"] = np.where(roads["name"] == "Row 2", 60, 50)
    return roads[["name", "aadt", "speed_limit_kmh", "geometry"]]


def crashes(seed=0):
    roads, rng = streets(), np.random.default_rng(seed)
    rates = roads["name"].map({"Main Street": 40, "Row 2": 25}).fillna(5)
    lines = roads.geometry.repeat(rng.poisson(rates))
    points = lines.interpolate(rng.uniform(0.05, 0.95, len(lines)), normalized=True).to_crs(4326)
    times = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 26_280, len(lines)), "h")
    table = {
        "time": times.strftime("%Y-%m-%dT%H:30Z"),
        "lon": points.x.array,
        "lat": points.y.array,
    }
    return pd.DataFrame(table).assign(severity=rng.choice(["serious", "damage"], len(lines)))


def run(folder, records=None, **sections):
    folder.mkdir(exist_ok=True)
    streets().to_parquet(folder / "roads.parquet")
    (crashes() if records is None else records).to_csv(folder / "crashes.csv", index=False)
    inputs = {"roads": {"path": "roads.parquet"}, "crashes": {"path": "crashes.csv"}}
    (folder / "study.toml").write_text(tomli_w.dumps({"timezone": "UTC"} | inputs | sections))
    return roadgeo.run(folder / "study.toml", quiet=True)
