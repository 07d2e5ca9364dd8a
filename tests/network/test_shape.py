import geopandas as gpd
import numpy as np
import pytest
import shapely

from roadgeo import load_segments
from tests.network.drawing import segments_of


@pytest.mark.parametrize(("radius", "vertices"), [(20, 12), (200, 15), (200, 2000)])
def test_a_half_circle(radius, vertices):
    angle = np.linspace(0, np.pi, vertices)
    arc = segments_of(radius * np.column_stack([np.cos(angle), np.sin(angle)])).iloc[0]
    assert arc["curve_radius_m"] == pytest.approx(radius, rel=0.02)
    assert arc["sinuosity"] == pytest.approx(np.pi / 2, rel=0.01)


def test_a_shaky_hand_makes_no_hairpin():
    shaky = np.column_stack([np.arange(300), np.random.default_rng(0).normal(0, 0.03, 300)])
    assert segments_of(shaky)["curve_radius_m"].item() > 150
    assert segments_of([(0, 0), (50, 0), (100, 0)])["curve_radius_m"].item() == 10_000


@pytest.mark.parametrize(("step", "bearing"), [((0, 1), 0), ((1, 0), 90), ((-1, 0), 270)])
def test_orientation_is_from_true_north_far_from_the_central_meridian(step, bearing):
    line = shapely.LineString([(11.9, 65), (11.9 + step[0] / 100, 65 + step[1] / 100)])
    segments = load_segments(gpd.GeoDataFrame(geometry=[line], crs=4326))
    assert segments["orientation_deg"].item() == pytest.approx(bearing, abs=1e-4)
    assert segments[["lon", "lat"]].iloc[0].tolist() == pytest.approx(line.centroid.coords[0])


def test_distance_to_an_intersection_is_from_the_midpoint():
    tee = segments_of([(0, 0), (100, 0), (400, 0)], [(100, 0), (100, 60)])
    assert sorted(tee["dist_intersection_m"]) == pytest.approx([30, 50, 150], rel=1e-4)
    assert segments_of([(0, 0), (100, 0)])["dist_intersection_m"].isna().all()


def test_travel_time_falls_back_on_the_class():
    lines = [[(0, y), (1000, y)] for y in (0, 100, 200)]
    segments = segments_of(
        *lines, speed_limit_kmh=[72, None, None], road_class=["x", "motorway", "unheard of"]
    )
    assert sorted(segments["travel_time_s"]) == pytest.approx([36, 50, 72], rel=1e-4)
