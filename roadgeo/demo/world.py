"""What the parts of the simulation share."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from roadgeo.demo import climate, town
from roadgeo.demo.climate import Climate


@dataclass(frozen=True)
class World:
    """The truth behind the demo's files. `readings` has every station and hour, without faults."""

    seed: int
    roads: gpd.GeoDataFrame
    climate: Climate
    stations: gpd.GeoDataFrame
    readings: pd.DataFrame

    @property
    def storm_day(self) -> pd.Timestamp:
        """The local midnight before the test period's heaviest snow that spares the town."""
        later = self.readings[self.readings["time"] > climate.TEST_FROM]
        snow = later["precipitation_mm"].where(later["precipitation_type"] == "snow", 0)
        fallen = snow.set_axis([later["time"], later["station"]]).unstack().rolling(24).sum()
        worst = (fallen["Summit"] - 3 * fallen["Town Hall"]).iloc[:-96].idxmax()
        return (worst - pd.Timedelta(hours=24)).tz_convert(town.TIMEZONE).normalize()

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own, so that changing one part leaves the others as they are."""
        return np.random.default_rng([self.seed, *purpose.encode()])


def simulate_world(seed: int = 0) -> World:
    rng = np.random.default_rng(seed)
    roads, weather, stations = town.roads(rng), Climate(rng), climate.stations()
    return World(seed, roads, weather, stations, climate.readings(weather, stations, rng))
