"""Roads differ in when their crashes happen: one is a morning road, another a night road."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special

_PARTS = 6
_PRIOR_CRASHES = 80


def part_of_week(clock: pd.DataFrame) -> np.ndarray:
    """0 for night, 1 for a day off, and 2 to 5 for a working day's peaks, midday and evening."""
    hour = clock["hour"].to_numpy()
    by_day = np.where(clock["working"], 2 + np.digitize(hour, [10, 16, 19]), 1)
    return np.where((hour >= 21) | (hour < 6), 0, by_day)


def fit_dayparts(
    rows: np.ndarray, parts: np.ndarray, days: np.ndarray, rings: Iterable[sparse.csr_array]
) -> tuple[np.ndarray, np.ndarray]:
    """Log multipliers for each part: by segment, and by crash with that crash left out.

    A segment's own crashes and those of each ring of neighbours get the weights that best predict
    the part of the week of a crash left out. Weights are zero if roads do not differ.
    """
    rings = list(rings)
    # Several records of one crash would vouch for each other.
    single = ~pd.DataFrame({"row": rows, "part": parts, "day": days}).duplicated().to_numpy()
    counts = np.zeros((rings[0].shape[0], _PARTS), np.float32)
    np.add.at(counts, (rows[single], parts[single]), 1)
    usual = (counts.sum(axis=0) + 1) / (counts.sum() + _PARTS)

    def lift(seen: np.ndarray) -> np.ndarray:
        total = seen.sum(axis=1, keepdims=True)
        return np.log((seen / usual + _PRIOR_CRASHES) / (total + _PRIOR_CRASHES))

    def balanced(logs: np.ndarray) -> np.ndarray:
        return logs - np.log(np.exp(logs) @ usual)[:, None]

    by_segment = np.stack([lift(counts), *(lift(ring @ counts) for ring in rings)], axis=2)
    own = np.eye(_PARTS, dtype=np.float32)[parts]
    by_crash = by_segment[rows]
    by_crash[:, :, 0] = lift(counts[rows] - own)
    some = np.flatnonzero(single)[:: 1 + single.sum() // 50_000]
    x, y = by_crash[some].astype(float), own[some]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chance = special.log_softmax(x @ weights + np.log(usual), axis=1)
        slope = np.tensordot(np.exp(chance) - y, x, 2)
        return 5 * weights @ weights - (y * chance).sum(), slope + 10 * weights

    start = np.zeros(x.shape[2])
    weights = optimize.minimize(loss, start, jac=True, bounds=[(0, 3)] * len(start), tol=1e-7).x
    return balanced(by_segment @ weights).astype(np.float32), balanced(by_crash @ weights)
