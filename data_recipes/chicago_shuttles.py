"""GPS traces of campus shuttles in Chicago, April 2011, with an OpenStreetMap network.

From the map-construction benchmark of Ahmed, Karagiorgou, Pfoser and Wenk (GeoInformatica 19(3),
2015). The fixes have no speed, and there is no incident log.
"""

from pathlib import Path
from zipfile import ZipFile

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from _recipe import folders, write_study

CRS = "EPSG:32616"
CREDIT = "Ahmed, Karagiorgou, Pfoser and Wenk (2015); OpenStreetMap contributors; ODbL"


def prepare(data: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    _roads(data).to_parquet(folder / "roads.parquet")
    _fixes(data).to_parquet(folder / "fixes.parquet")
    settings = {
        "title": "Chicago campus shuttles, April 2011",
        "timezone": "America/Chicago",
        "roads": {"path": "roads.parquet", "credit": CREDIT},
        "traffic": {"path": "fixes.parquet", "crs": CRS, "credit": CREDIT},
    }
    return write_study(folder, settings)


def _roads(data: Path) -> gpd.GeoDataFrame:
    """All as two-way, since the edges' flag is undocumented."""
    with ZipFile(data / "maps_chicago.zip") as archive:
        nodes = pd.read_csv(archive.open("chicago_vertices_osm.txt"), header=None, index_col=0)
        edges = pd.read_csv(archive.open("chicago_edges_osm.txt"), header=None)
    ends = np.stack([nodes.loc[edges[column]].to_numpy() for column in (1, 2)], axis=1)
    return gpd.GeoDataFrame(geometry=shapely.linestrings(ends), crs=CRS)


def _fixes(data: Path) -> pd.DataFrame:
    with ZipFile(data / "tracks_chicago.zip") as archive:
        trips = {
            Path(name).stem: pd.read_csv(archive.open(name), sep=" ", names=["x", "y", "time"])
            for name in archive.namelist()
            if name.startswith("chicago/trips/trip_")
        }
    fixes = pd.concat(trips, names=["vehicle"]).reset_index("vehicle").reset_index(drop=True)
    return fixes.assign(time=pd.to_datetime(fixes["time"], unit="s", utc=True))


if __name__ == "__main__":
    prepare(*folders(__doc__, "chicago_shuttles"))
