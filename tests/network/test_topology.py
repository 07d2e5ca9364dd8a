import numpy as np
import pytest

from roadgeo.network import source_links
from tests.network.drawing import drawn, junctions, segments_of

ACROSS, UP = [(0, 0), (100, 0), (200, 0)], [(100, -100), (100, 0), (100, 100)]
BENDS = [(0, 0), (100, 10), (200, 0), (300, 10)]


def test_lines_split_at_a_shared_vertex():
    segments = segments_of(ACROSS, UP)
    assert len(segments) == 4
    assert sorted([*segments["from_degree"], *segments["to_degree"]]) == [1] * 4 + [4] * 4


def test_lines_that_merely_cross_stay_apart():
    segments = segments_of([(0, 0), (200, 0)], [(100, -100), (100, 100)])
    assert (len(segments), junctions(segments)) == (2, 4)


@pytest.mark.parametrize(
    "columns", [{"bridge": ["yes", "no"]}, {"tunnel": [False, True]}, {"layer": [1, 0]}]
)
def test_a_bridge_does_not_join_the_road_with_which_it_shares_a_vertex(columns):
    segments = segments_of(ACROSS, UP, **columns)
    assert (len(segments), junctions(segments)) == (2, 4)
    assert sorted(segments["level"].abs()) == [0, 1]


def test_levels_part_lines_that_were_all_cut_at_the_crossing():
    segments = segments_of(ACROSS[:2], ACROSS[1:], UP[:2], UP[1:], level=[1, 1, 0, 0])
    assert drawn(segments) == [ACROSS, UP]


def test_bridges_join_the_roads_at_their_ends():
    segments = segments_of(ACROSS[:2], ACROSS[1:], UP[:2], UP[1:], level=[1, 0, 1, 0])
    assert junctions(segments) == 5


def test_a_column_of_ranks_called_level_parts_nothing():
    segments = segments_of(ACROSS, UP, level=[2, 3])
    assert junctions(segments) == 5
    assert set(segments["level"]) == {0}
    assert set(segments["level_1"]) == {2, 3}


def test_pieces_merge_whichever_way_they_were_drawn():
    assert drawn(segments_of(BENDS[:2], BENDS[2:0:-1], BENDS[2:])) == [BENDS]


@pytest.mark.parametrize(
    "column", [{"road_class": ["a", "b"]}, {"speed_limit_kmh": [50, None]}, {"mine": [1, 2]}]
)
def test_a_change_in_any_column_ends_a_segment(column):
    segments = segments_of(BENDS[:2], BENDS[1:], **column)
    assert (len(segments), junctions(segments)) == (2, 3)


def test_one_way_lines_merge_only_head_to_tail():
    assert len(segments_of(BENDS[:2], BENDS[1:], oneway=[True, True])) == 1
    facing = [BENDS[:2], BENDS[:0:-1]]
    assert drawn(segments_of(*facing, oneway=[True, True])) == facing


def test_opposite_one_way_lines_on_the_same_vertices_stay_two_whole_segments():
    segments = segments_of(BENDS, BENDS[::-1], oneway=[True, True])
    assert drawn(segments) == [BENDS, BENDS[::-1]]
    assert segments["segment_id"].is_unique


def test_a_repeated_line_is_one_segment_with_both_ids():
    with pytest.warns(UserWarning, match="1 on another line"):
        segments = segments_of(BENDS, BENDS[::-1], source_id=["007", "8"])
    assert segments["source_id"].tolist() == ["007;8"]
    assert {"007", "8"} <= set(source_links(segments)["source_id"])


def test_a_shared_stretch_is_counted_once():
    with pytest.warns(UserWarning, match="on another line"):
        segments = segments_of(BENDS[:3], BENDS[1:])
    assert drawn(segments) == [BENDS]


def test_rings_and_lone_roads_are_kept():
    ring = [(0, 0), (100, 0), (100, 100), (0, 100), (0, 0)]
    segments = segments_of(ring[:3], ring[2:], [(900, 0), (950, 0)]).sort_values("length_m")
    assert segments["length_m"].tolist() == pytest.approx([50, 400], rel=1e-4)
    assert (segments["from_node"] == segments["to_node"]).tolist() == [False, True]
    assert segments["sinuosity"].tolist() == pytest.approx([1, 1])


def test_a_maximum_length_cuts_equal_connected_pieces():
    segments = segments_of(
        [(0, 0), (130, 0), (130, 230)],
        source_id=["a"],
        oneway=[True],
        options={"max_length_m": 100},
    )
    assert drawn(segments) == [
        [(0, 0), (90, 0)],
        [(90, 0), (130, 0), (130, 50)],
        [(130, 50), (130, 140)],
        [(130, 140), (130, 230)],
    ]
    assert junctions(segments) == 5
    assert set(segments["source_id"]) == {"a"}


def test_ids_are_the_same_in_every_release_and_crs():
    plain = segments_of(BENDS)
    other = segments_of(BENDS[::-1], name=["Main"], options={"metric_crs": "EPSG:32633"})
    assert plain["segment_id"].tolist() == other["segment_id"].tolist() == [69154998367025]
    assert plain["segment_id"].dtype == np.int64
