import networkx as nx
import numpy as np
import pytest
import shapely

from roadgeo.errors import InputError
from roadgeo.network.routing import DrivingGraph, NoRoute, Spot, find_routes, nearest_spot
from tests.network.streets import ORIGIN, grid, halves, table, tangle

ENDS = ("middle", 0), ("middle", 1)


@pytest.mark.parametrize("seed", range(25))
def test_no_route_in_networkx_is_better_at_any_exchange_rate(seed):
    segments, rng = tangle(seed), np.random.default_rng(seed)
    risk, seconds = rng.lognormal(-14, 1.5, len(segments)), segments["travel_time_s"].to_numpy()
    closed = rng.random(len(segments)) < 0.1
    asked = segments, risk, Spot(0), Spot(1)
    if not nx.has_path(halves(segments, seconds, closed), *ENDS):
        with pytest.raises(NoRoute):
            find_routes(*asked, closed=closed)
        return
    routes = find_routes(*asked, closed=closed, trade_offs=50)
    ours = np.column_stack([routes["travel_time_min"] * 60, routes["crashes_per_million"] / 1e6])
    for weights in [(1, 0), (0, 1), *((1, rate) for rate in np.geomspace(1e6, 1e10, 9))]:
        graph = halves(segments, np.column_stack([seconds, risk]) @ weights, closed)
        least = nx.dijkstra_path_length(graph, *ENDS)
        assert (ours @ weights).min() == pytest.approx(least, rel=1e-7, abs=0)
    assert routes["travel_time_min"].is_monotonic_increasing
    assert routes["crashes_per_million"].is_monotonic_decreasing
    assert routes.length.to_numpy() == pytest.approx(routes["length_m"])


def test_trade_offs_lie_between_and_are_limited_in_number():
    segments, rng = grid(9), np.random.default_rng(1)
    segments["travel_time_s"] = rng.uniform(5, 40, len(segments))
    asked = segments, 1e-5 / segments["travel_time_s"].to_numpy(), Spot(0, 0), Spot(71, 1)
    routes = find_routes(*asked, trade_offs=2)
    assert routes["kind"].tolist() == ["fastest", "trade-off", "trade-off", "safest"]
    assert (routes[["extra_time_pct", "risk_saved_pct"]].diff().dropna() > 0).all(axis=None)
    assert len(find_routes(*asked, trade_offs=0)) == 2


def test_of_equally_fast_routes_the_fastest_is_the_safer():
    segments = grid(2)
    for risky, other in (("Row 0", "Row 1"), ("Row 1", "Row 0")):
        risk = np.where(segments["name"] == risky, 2e-6, 1e-6)
        routes = find_routes(segments, risk, Spot(0, 0), Spot(1, 1))
        assert routes["via"].str.contains(other).tolist() == [True, True]


def test_going_back_along_a_one_way_road_takes_the_way_round():
    segments = grid(2).assign(oneway=[True, False, False, False])
    ahead, back = (
        find_routes(segments, np.ones(4), Spot(0, a), Spot(0, b)).iloc[0]
        for a, b in ((0.25, 0.75), (0.75, 0.25))
    )
    assert (ahead["length_m"], ahead["segment_ids"]) == (100, "100")
    assert (back["length_m"], back["segment_ids"]) == (700, "100,103,101,102,100")
    assert back.geometry.coords[0] == tuple(ORIGIN + np.array([150, 0]))


def test_a_trip_from_a_junction_may_leave_by_any_road():
    segments = table([[(0, 0), (100, 0)], [(0, 0), (0, 100)]], oneway=True)
    origin, distance = nearest_spot(segments, shapely.Point(ORIGIN + np.array([0.3, -2])))
    assert distance == 2
    assert find_routes(segments, np.ones(2), origin, Spot(1, 1))["length_m"].tolist() == [100, 100]


def test_a_trip_of_no_length_and_a_missing_risk_are_refused():
    with pytest.raises(InputError, match="same place"):
        find_routes(grid(2), np.ones(4), Spot(0, 0), Spot(2, 0))
    with pytest.raises(InputError, match="needs a travel time and a risk"):
        find_routes(grid(2), np.array([1, np.nan, 1, 1]), Spot(0), Spot(1))


def test_the_main_part_leaves_out_islands_and_one_way_dead_ends():
    lines = [[(0, 0), (9, 0)], [(9, 0), (9, 9)], [(9, 9), (0, 9)], [(50, 50), (60, 60)]]
    segments = table(lines, oneway=[False, False, True, False])
    assert DrivingGraph(segments).main_part().tolist() == [True, True, False, False]
