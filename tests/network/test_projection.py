import geopandas as gpd
import pyproj
import pytest
import shapely

from roadgeo import RoadgeoError, load_segments


def degrees(*lines):
    return gpd.GeoDataFrame(geometry=[shapely.LineString(line) for line in lines], crs=4326)


def ground_length(frame):
    return sum(map(pyproj.Geod(ellps="WGS84").geometry_length, frame.geometry))


@pytest.mark.parametrize(
    ("given", "chosen"), [(4326, 32612), (3857, 32612), (3566, 32612), (26912, 26912)]
)
def test_degrees_mercator_and_feet_give_true_metres(given, chosen):
    road = degrees([(-111.9, 40.7), (-111.89, 40.71)])
    segments = load_segments(road.to_crs(given))
    assert segments.crs == chosen
    assert segments["length_m"].item() == pytest.approx(ground_length(road))


def test_lengths_are_right_across_many_zones():
    wide = degrees(*([(lon, 50), (lon + 0.1, 50.1)] for lon in (-9, 15, 44)))
    segments = load_segments(wide)
    assert segments["length_m"].sum() == pytest.approx(ground_length(wide))
    assert segments.length.to_numpy() == pytest.approx(segments["length_m"], rel=0.03)


def test_the_180th_meridian():
    fiji = degrees([(179.99, -16.8), (-179.99, -16.8)], [(179.9, -16.8), (179.99, -16.8)])
    segments = load_segments(fiji)
    assert segments.length.item() == pytest.approx(ground_length(fiji), rel=0.002)


def test_a_stray_line_does_not_move_the_projection():
    town = [[(-111.9, 40 + i / 100), (-111.89, 40 + i / 100)] for i in range(200)]
    assert load_segments(degrees(*town, [(-70, 40), (-70.1, 40)])).crs == 32612


def test_a_missing_crs_that_cannot_be_told_is_an_error():
    road = degrees([(9, 47), (9.1, 47)]).to_crs(32632).set_crs(None, allow_override=True)
    with pytest.raises(RoadgeoError, match="crs = "):
        load_segments(road)
    assert load_segments(road, crs="EPSG:32632")["lon"].item() == pytest.approx(9.05)


@pytest.mark.parametrize("crs", ['LOCAL_CS["site",UNIT["metre",1]]', 32632])
def test_coordinates_that_are_nowhere_on_earth(crs):
    with pytest.raises(RoadgeoError, match="no place on Earth"):
        load_segments(gpd.GeoSeries.from_wkt(["LINESTRING (1e9 1e9, 2e9 1e9)"], crs=crs))


def test_swapped_coordinates_are_named():
    with pytest.raises(RoadgeoError, match="swapped"):
        load_segments(degrees([(40.7, -111.9), (40.8, -111.9)]))


def test_the_results_must_be_in_metres():
    with pytest.raises(RoadgeoError, match="not a CRS in metres"):
        load_segments(degrees([(9, 47), (9.1, 47)]), metric_crs=4326)


def test_a_line_that_cannot_be_projected_is_reported():
    town = [[(9, 1 + i / 100), (9.01, 1 + i / 100)] for i in range(200)]
    with pytest.warns(UserWarning, match="1 too far from the others"):
        assert len(load_segments(degrees(*town, [(99, 0), (99.1, 0)]))) == 200
