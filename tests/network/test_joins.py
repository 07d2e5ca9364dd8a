import numpy as np
import pytest
import shapely

from roadgeo import RoadgeoError, load_segments
from tests.network.drawing import placed, points, roads

ROADS = roads([(0, 0), (200, 0)], [(5000, 0), (5200, 0)], name=["a", "b"])


def joined(tmp_path, layer, name="people", lines=ROADS, **keys):
    layer.to_file(tmp_path / "layer.gpkg")
    segments = load_segments(lines, join={name: {"path": tmp_path / "layer.gpkg", **keys}})
    return segments.sort_values("name")[name].tolist()


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("value", [10, np.nan]),
        ("count", [2, 0]),
        ("sum", [40, 0]),
        ("mean", [20, np.nan]),
        ("density", [40 / (np.pi * 0.25), 0]),
    ],
)
def test_points(tmp_path, how, expected):
    homes = points((100, 50), (100, -400), (100, 600), people=[10.0, 30.0, 999.0])
    assert joined(tmp_path, homes, how=how) == pytest.approx(expected, nan_ok=True)


def test_polygons_give_their_value_or_density_and_the_smallest_wins(tmp_path):
    boxes = [shapely.box(-1000, -500, 9000, 500), shapely.box(0, -500, 1000, 500)]
    zones = placed(boxes, people=[500, 200], Zone=["rural", "town"])
    assert joined(tmp_path, zones, how="density") == pytest.approx([200, 50])
    assert joined(tmp_path, zones, "zone") == ["town", "rural"]


def test_a_join_fills_only_the_gaps_of_a_road_column(tmp_path):
    zone = placed([shapely.box(-1000, -500, 9000, 500)], limit=["30 mph"])
    lines = ROADS.assign(speed_limit_kmh=[80, None])
    assert joined(tmp_path, zone, "speed_limit_kmh", lines, column="limit") == [80, 48.28]


def test_distances_to_layers_in_degrees(tmp_path):
    points((50, 30), (5500, 400)).to_crs(4326).to_file(path := tmp_path / "schools.geojson")
    segments = load_segments(ROADS, near={"school": path}, signals=path).sort_values("name")
    assert segments["dist_school_m"].tolist() == pytest.approx([30, 500], abs=0.05)
    assert segments["dist_signal_m"].equals(segments["dist_school_m"])


def test_a_layer_with_swapped_coordinates_is_refused(tmp_path):
    (path := tmp_path / "schools.csv").write_text("lon,lat\n46.93,11.37\n")
    with pytest.raises(RoadgeoError, match=r"schools.csv.*swapped"):
        load_segments(ROADS, near={"school": path})


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("peple", {}, "Did you mean 'people'"),
        ("people", {"how": "sum"}, "needs points"),
        ("Length_m", {"column": "people"}, "twice"),
    ],
)
def test_mistakes_are_named(tmp_path, name, keys, message):
    with pytest.raises(RoadgeoError, match=message):
        joined(tmp_path, placed([shapely.box(0, 0, 9, 9)], people=[1]), name, **keys)


def test_layers_may_be_data_frames():
    homes = points((100, 50), people=[10])
    join = {"people": homes, "homes": {"path": homes, "how": "count"}}
    first = (
        load_segments(ROADS, near={"home": homes.geometry}, signals=homes, join=join)
        .sort_values("name")
        .iloc[0]
    )
    found = first[["dist_home_m", "dist_signal_m", "people", "homes"]].tolist()
    assert found == pytest.approx([50, 50, 10, 1], abs=0.01)


def test_an_empty_layer_gives_an_empty_column():
    nothing = points((0, 0), people=[1]).iloc[:0]
    segments = load_segments(ROADS, near={"home": nothing}, join={"people": nothing})
    assert segments[["dist_home_m", "people"]].isna().all(axis=None)
