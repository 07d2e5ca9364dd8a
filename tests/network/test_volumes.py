import numpy as np
import pandas as pd
import pytest

from roadgeo.network.volumes import daily_volumes


def test_without_counts_volume_follows_class_and_flow():
    classes = ["primary", "primary", "residential", "residential", None]
    roads = pd.DataFrame({"road_class": classes, "flow": [0.1, 0.02, 0.001, 0, None], "aadt": 0})
    volumes = daily_volumes(roads.assign(speed_limit_kmh=100))
    assert volumes[0] > volumes[1] > volumes[2] > volumes[3] > 0
    assert volumes[4] > volumes[1]


def test_counts_are_kept_and_teach_the_other_roads_of_their_class():
    rng = np.random.default_rng(0)
    roads = pd.DataFrame({"road_class": ["A", "B"] * 500, "flow": rng.lognormal(-6, 0.5, 1000)})
    truth = np.where(roads["road_class"] == "A", 40_000, 900) * (roads["flow"] * 400) ** 0.5
    volumes = daily_volumes(roads.assign(aadt=truth[:800], speed_limit_kmh=None))
    assert volumes[:800].tolist() == truth[:800].tolist()
    assert volumes[800:] == pytest.approx(truth[800:], rel=0.2)
