"""Simulated road sensors and closures."""

import pandas as pd

from roadgeo.demo.world import World

SETTINGS = ""


def simulate(world: World) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """`world.readings` with the road sensors' columns, and further tables by file name."""
    return world.readings, {}
