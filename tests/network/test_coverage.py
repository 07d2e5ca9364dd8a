from itertools import combinations

import geopandas as gpd
import networkx as nx
import numpy as np
import pytest

from roadgeo.errors import InputError, SettingsError
from roadgeo.network import coverage
from roadgeo.network.coverage import choose_sites
from tests.network.streets import CRS, ORIGIN, grid, halves, table, tangle


def places(**points):
    xy = ORIGIN + np.array(list(points.values()))
    shapes = gpd.points_from_xy(*xy.T, crs=CRS).to_crs(4326)
    return gpd.GeoDataFrame({"name": list(points)}, geometry=shapes)


@pytest.mark.parametrize("seed", range(15))
def test_sites_cover_as_much_as_the_best_of_all_combinations(seed):
    segments, rng = tangle(seed, nodes=22, segments=40), np.random.default_rng(seed)
    demand, closed = rng.lognormal(0, 1, 40), rng.random(40) < 0.1
    graph = halves(segments, segments["travel_time_s"].to_numpy(), closed)
    reach = []
    for node in {*segments["from_node"], *segments["to_node"]}:
        seconds = nx.single_source_dijkstra_path_length(graph, node)
        reach.append([seconds.get(("middle", row), np.inf) <= 150 for row in range(40)])
    best = max(demand @ np.any(rows, axis=0) for rows in combinations(reach, 3))
    sites, cover = choose_sites(segments, demand, 3, 2.5, closed=closed)
    assert sites["covered_crashes"].sum() == pytest.approx(best)
    assert demand @ cover["covered"] == pytest.approx(best)
    assert sites["site"].tolist() == [1, 2, 3]
    assert sites["covered_crashes"].is_monotonic_decreasing


def test_a_swap_mends_what_the_greedy_choice_gets_wrong():
    road = table([[(x, 0), (x + 840, 0)] for x in range(0, 3360, 840)])
    sites, _ = choose_sites(road, np.array([2, 3, 3, 2]), 2, 1)
    assert sites["covered_pct"].sum() == pytest.approx(100)


def test_where_any_site_covers_everything_the_nearest_to_the_demand_wins():
    segments = grid(5)
    sites, cover = choose_sites(segments, np.ones(len(segments)), 1, 60)
    assert sites["name"].tolist() == ["Column 2 & Row 2"]
    assert sites["mean_drive_min"][0] == pytest.approx(cover["drive_min"].mean())
    assert cover["drive_min"].max() == pytest.approx(700 / 14 / 60)


def test_existing_sites_stay_and_new_ones_come_from_the_candidates():
    segments = grid(7)
    sites, _ = choose_sites(
        segments,
        np.ones(len(segments)),
        1,
        0.7,
        existing=places(Old=(210, 190)),
        candidates=places(Beside=(400, 200), Across=(1000, 1000), Corner=(1200, 0)),
    )
    assert dict(zip(sites["name"], sites["existing"], strict=True)) == {
        "Old": True,
        "Across": False,
    }


def test_existing_sites_alone_can_be_scored_and_unreachable_roads_have_no_site():
    segments = table([[(0, 0), (140, 0)], [(0, 500), (140, 500)]])
    sites, cover = choose_sites(segments, np.array([1, 3]), 0, 5, existing=places(Old=(0, 0)))
    assert sites["covered_pct"].tolist() == [25]
    assert cover["site"].isna().tolist() == cover["drive_min"].isna().tolist() == [False, True]


def test_a_given_site_starts_from_its_own_place_on_a_long_road():
    segments = table([[(0, 0), (8400, 0)], [(8400, 0), (10_080, 0)], [(0, 0), (-1680, 0)]])
    depot = places(Depot=(3360, 50)).drop(columns="name")
    sites, cover = choose_sites(segments, np.ones(3), 0, 5, existing=depot)
    assert cover["drive_min"].tolist() == pytest.approx([1, 7, 5])
    assert sites["name"].tolist() == ["unnamed residential"]
    _, cover = choose_sites(segments.assign(oneway=True), np.ones(3), 0, 5, existing=depot)
    assert cover["drive_min"].tolist() == pytest.approx([1, 7, np.nan], nan_ok=True)


def test_sampling_a_large_network_loses_little(monkeypatch):
    segments, rng = grid(30), np.random.default_rng(0)
    demand = rng.gamma(0.3, 1, len(segments))
    every = choose_sites(segments, demand, 4, 1.5)[0]["covered_pct"].sum()
    for name, size in (
        ("_FIRST_CANDIDATES", 60),
        ("_NEARBY_CANDIDATES", 60),
        ("_DEMAND_POINTS", 900),
    ):
        monkeypatch.setattr(coverage, name, size)
    assert choose_sites(segments, demand, 4, 1.5)[0]["covered_pct"].sum() > 0.96 * every


def test_mistakes_are_refused():
    segments = grid(2)
    with pytest.raises(InputError, match="'Far' is not within"):
        choose_sites(segments, np.ones(4), 1, 5, candidates=places(Far=(9000, 0)))
    with pytest.raises(SettingsError, match="at least one site"):
        choose_sites(segments, np.ones(4), 0, 5)
    with pytest.raises(InputError, match="No site reaches"):
        choose_sites(segments, np.ones(4), 1, 0.01)
