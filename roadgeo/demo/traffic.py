"""Simulated speeds and incidents."""

import pandas as pd

from roadgeo.demo.world import World

SETTINGS = ""


def simulate(world: World) -> dict[str, pd.DataFrame]:
    """Tables by file name."""
    return {}
