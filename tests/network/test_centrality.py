import os
import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numba
import numpy as np
import pytest
from scipy.stats import spearmanr

import roadgeo
from roadgeo import load_segments
from roadgeo.network import to_networkx
from roadgeo.network.centrality import Searches, centrality
from tests.network.drawing import segments_of, town


@pytest.fixture(scope="module")
def small():
    return load_segments(town(7, seed=3), radii_m=[250])


@pytest.fixture(scope="module")
def large():
    return load_segments(town(48))


def by_segment(segments, edge_values):
    return segments["segment_id"].map({key: value for (*_, key), value in edge_values.items()})


def walked(graph, weight, worth, cutoff=None):
    """Each edge's total `worth` of the shortest paths, by listing them all."""
    load = {key: 0 for *_, key in graph.edges(keys=True)}
    for source, (_, paths) in nx.all_pairs_dijkstra(graph, cutoff, weight):
        for target, path in paths.items():
            for u, v in nx.utils.pairwise(path):
                load[min(graph[u][v], key=lambda k: graph[u][v][k][weight])] += worth(
                    source, target
                )
    return load


@pytest.mark.parametrize("ties", [False, True])
def test_betweenness_and_closeness_equal_networkx(small, ties):
    segments = small.assign(length_m=(small["length_m"] / 100).round().clip(1)) if ties else small
    graph = to_networkx(segments, directed=False)
    simple = nx.Graph()
    for u, v, key, length in sorted(graph.edges(keys=True, data="length"), key=lambda e: -e[3]):
        simple.add_edge(u, v, length=length, key=key)
    segments = segments[segments["segment_id"].isin([k for *_, k in simple.edges(data="key")])]
    found = centrality(segments)
    expected = nx.edge_betweenness_centrality(simple, weight="length")
    expected = {(simple.edges[edge]["key"],): value for edge, value in expected.items()}
    assert found["betweenness"].to_numpy() == pytest.approx(by_segment(segments, expected))
    close = nx.closeness_centrality(simple, distance="length")
    ends = segments["from_node"].map(close) + segments["to_node"].map(close)
    assert found["closeness"].to_numpy() == pytest.approx(ends / 2 * 1000)


def test_betweenness_within_a_radius_counts_short_paths(small):
    load = walked(to_networkx(small, directed=False), "length", lambda *_: 0.5, cutoff=250)
    assert small["betweenness_250m"].to_numpy() == pytest.approx(small["segment_id"].map(load))


def test_flow_follows_the_fastest_legal_routes(small):
    mass = dict(to_networkx(small, directed=False).degree(weight="length"))
    total = sum(mass.values())
    load = walked(to_networkx(small), "travel_time_s", lambda s, t: mass[s] * mass[t] / total**2)
    assert small["flow"].to_numpy() == pytest.approx(small["segment_id"].map(load))


def test_a_long_road_of_equal_twin_lines_does_not_overflow():
    steps = [[(x, 0), (x + 50, 0)] for x in range(0, 55_000, 50)]
    segments = segments_of(
        *steps, *(step[::-1] for step in steps), oneway=[True] * 2200, source_id=range(2200)
    )
    assert segments["betweenness"].max() == pytest.approx(0.25, rel=0.01)


def test_the_sample_ranks_as_the_exact_answer_does(large):
    exact = centrality(large, radii_m=[2000], exact=True)
    assert not np.allclose(large["betweenness"], exact["betweenness"])
    for name in exact:
        assert spearmanr(large[name], exact[name]).statistic > 0.98
        assert large[name].sum() == pytest.approx(exact[name].sum(), rel=0.02)


def test_the_seed_alone_decides_the_sample(large, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 5)
    assert centrality(large)["flow"].equals(large["flow"])
    assert not centrality(large, seed=1)["flow"].equals(large["flow"])


def test_sampled_betweenness_of_porto_alegre(data):
    segments = load_segments(data / "porto-alegre" / "poa.osm.pbf")
    exact = Searches(segments, exact=True).network_wide()["betweenness"]
    assert spearmanr(segments["betweenness"], exact).statistic > 0.95


def test_a_second_process_compiles_nothing_though_the_package_takes_no_cache(tmp_path):
    # A file in the cache folder's place stops even an administrator from writing there.
    shutil.copy(Path(roadgeo.__file__).parent / "network" / "brandes.py", tmp_path)
    (tmp_path / "__pycache__").touch()
    script = (
        "import numpy as np; from brandes import accumulate as kernel\n"
        "i, x = np.zeros(2, np.uint32), np.zeros(1)\n"
        "kernel(i, i, i, x, x, np.zeros(1, int), x, 1.0, 1.0, 1, x, x)\n"
        "print(len(kernel.stats.cache_misses))"
    )
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | home
    command = [sys.executable, "-c", script]
    misses = [int(subprocess.check_output(command, cwd=tmp_path, env=env)) for _ in range(2)]
    assert misses == [1, 0]
