"""The topic model on 50 million simulated readings, beside vectorised NumPy EM."""

import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Comparison, timed
from roadgeo.traffic import TopicModel, em
from roadgeo.traffic.states import GaussianStates

SEGMENTS, TIMES, STATES = 100_000, 500, 8


def simulate(segments: int) -> pd.DataFrame:
    """Five-minute speeds with 5% noise, rush hours of each road's own depth, and some jams."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-03-04", periods=TIMES, freq="5min", tz="UTC")
    free, depth = rng.uniform(30, 120, segments), rng.beta(1, 3, segments)
    speeds = np.empty((TIMES, segments), np.float32)
    for row, hour in enumerate(times.hour + times.minute / 60):
        rush = np.exp(-((hour - 8) ** 2)) + np.exp(-((hour - 17) ** 2))
        jam = np.where(rng.random(segments) < 0.01, 0.3, 1)
        speeds[row] = free * (1 - depth * rush) * jam * rng.lognormal(0, 0.05, segments)
    columns = {"segment_id": np.tile(np.arange(segments), TIMES), "time": times.repeat(segments)}
    return pd.DataFrame(columns | {"speed_kmh": speeds.ravel()}, copy=False)


def numpy_iteration(
    cells: np.ndarray, values: np.ndarray, states: GaussianStates, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One EM iteration over the readings, in pieces that fit the cache: new means and weights."""
    mean, sd = states.mean, states.sd
    counts, moments = np.zeros_like(weights.T), np.zeros((3, STATES))
    for start in range(0, len(cells), 2**14):
        cell, x = cells[start : start + 2**14], values[start : start + 2**14]
        share = np.exp(-0.5 * ((x - mean) / sd) ** 2) / sd * weights[cell].T
        share /= share.sum(axis=0)
        moments += np.stack([np.ones_like(x), x, x * x]) @ share.T
        for state in range(STATES):
            np.add.at(counts[state], cell, share[state])
    return moments[1] / moments[0], (counts / counts.sum(axis=0)).T


def measure(segments: int) -> Comparison:
    readings = simulate(segments)
    seconds, model = timed(partial(TopicModel(STATES).fit, readings))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9

    cells, bins = model.binned(readings, model.links_.find(readings))
    del readings
    data = em.Histograms.count(cells, bins)
    weights = model.weights_.reshape(-1, STATES)[data.cells].astype(float)
    ours, fit = timed(lambda: next(em.iterate(data, model.states_, weights)), repeats=3)
    rows, values = np.searchsorted(data.cells, cells), GaussianStates.centres(bins[:, 0])
    theirs, (means, expected) = timed(lambda: numpy_iteration(rows, values, model.states_, weights))
    same = np.allclose(fit.states.mean[:, 0], means) and np.allclose(fit.weights, expected)
    return Comparison(
        job=f"EM iteration, {len(cells):,} readings on {segments:,} segments",
        peer="NumPy over the readings",
        ours=ours,
        theirs=theirs,
        target=20,
        check=f"same means and weights; the whole fit ({seconds:.0f} s) stays within 4 GB",
        agrees=bool(same and gigabytes < 4),
        peak_gb=gigabytes,
    )


def run(data: Path, segments: int = SEGMENTS) -> Iterator[Comparison]:
    """In a process of its own, so that the peak memory is this job's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool.submit(measure, segments).result()
