"""How many later crashes fall on the roads that a ranking puts first."""

import numpy as np
import pandas as pd


def top_share(counts: np.ndarray, lengths: np.ndarray, share: float) -> np.ndarray:
    """How much of each segment is in the `share` of length with the most `counts` per metre.

    Segments that tie are taken in equal parts, so the order of the rows does not matter.
    """
    _, level = np.unique(-counts / lengths, return_inverse=True)
    metres = np.bincount(level, lengths)
    return np.clip((share * lengths.sum() - (metres.cumsum() - metres)) / metres, 0, 1)[level]


def captures(screening: pd.DataFrame, lengths: np.ndarray, share: float = 0.05) -> pd.DataFrame:
    """The `value`, `low` and `high` share of later crashes in the top `share` of screened length.

    The rows are the rankings by `expected`, `observed` and `predicted` crashes per kilometre, and
    the `gain` of the first over the second. Intervals are 95%, for chance in the later crashes.
    """
    kept = screening["screened"].to_numpy()
    later = screening["later_crashes"].to_numpy(float)[kept]
    inside = {
        name: top_share(screening[name].to_numpy(float)[kept], lengths[kept], share)
        for name in ("expected", "observed", "predicted")
    }
    inside["gain"] = inside["expected"] - inside["observed"]
    rows = {}
    for name, part in inside.items():
        mean = np.average(part, weights=later)
        margin = 1.96 * np.sqrt(np.average((part - mean) ** 2, weights=later) / later.sum())
        rows[name] = {"value": mean, "low": mean - margin, "high": mean + margin}
    return pd.DataFrame(rows).T
