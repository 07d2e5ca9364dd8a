"""Ids that depend on where a thing is and on nothing else, and the ids of the input's roads."""

import numpy as np
import pandas as pd

from roadgeo.network.paths import Paths

SEPARATOR = ";"
_ID_BITS = 49  # 15 digits, which a spreadsheet also keeps.


def place_keys(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """One integer for each position, to 1e-7 degrees: about a centimetre."""
    # Rounding a little off one half keeps decimal coordinates away from the boundary.
    east, north = (np.floor(each * 1e7 + 0.5123).astype(np.int64) for each in (lon, lat))
    return east * 2**32 + north


def node_ids(places: np.ndarray) -> np.ndarray:
    return _distinct(_mix(places.view(np.uint64)))


def line_ids(paths: Paths, places: np.ndarray, oneway: np.ndarray, level: np.ndarray) -> np.ndarray:
    """A digest of each line's vertices. The direction of drawing counts only if it is one-way."""
    mixed, line = _mix(places.view(np.uint64)), paths.line[paths.steps]
    weight = np.where(oneway[line], 3, 1).astype(np.uint64)
    steps = _mix(mixed[paths.steps] * weight + mixed[paths.steps + 1])
    digests = np.add.reduceat(steps, paths.first - np.arange(len(paths.first)))
    order = np.lexsort((level, np.abs(level)))  # Of two decks, the ground keeps the plain id.
    return _distinct(digests[order])[np.argsort(order)]


def source_links(segments: pd.DataFrame) -> pd.DataFrame:
    """Every pair of an input road's `source_id` and a `segment_id` that stands for it."""
    whole = segments[["source_id", "segment_id"]].dropna().astype({"source_id": "str"})
    shared = whole[whole["source_id"].str.contains(SEPARATOR)]
    parts = shared.assign(source_id=shared["source_id"].str.split(SEPARATOR)).explode("source_id")
    return pd.concat([whole, parts], ignore_index=True).astype({"source_id": "str"})


def gather_ids(owner: np.ndarray, source_ids: pd.Series, count: int) -> pd.Series:
    """For each of `count` owners, its distinct source ids as one text."""
    pairs = pd.DataFrame({"owner": owner, "id": source_ids.array}).dropna().drop_duplicates()
    several = pairs["owner"].duplicated(keep=False)
    gathered: dict[int, set[str]] = {}
    for each, text in zip(*(pairs[name][several].tolist() for name in pairs), strict=True):
        gathered.setdefault(each, set()).update(text.split(SEPARATOR))
    joined = pd.Series({k: SEPARATOR.join(sorted(ids)) for k, ids in gathered.items()}, dtype="str")
    single = pairs[~several].set_index("owner")["id"].astype("str")
    return pd.concat([single, joined]).reindex(range(count))


def _mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64. It is spelt out because stored ids must outlive any library's choice of hash."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))


def _distinct(digests: np.ndarray) -> np.ndarray:
    """Short ids. Where digests are equal, the earliest keeps its own."""
    while True:
        ids = (digests >> np.uint64(64 - _ID_BITS)).astype(np.int64)
        repeated = pd.Index(ids).duplicated()
        if not repeated.any():
            return ids
        digests = np.where(repeated, _mix(digests), digests)
