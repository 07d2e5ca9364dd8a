"""Which segments lie around each segment, and what they say about it."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from roadgeo.crashes.roads import plane_km

_RANKS = {"motorway": 7, "trunk": 6, "primary": 5, "secondary": 4, "tertiary": 3}
_AT_JUNCTIONS = ("rank", "flow", "aadt", "betweenness", "speed_limit_kmh", "lanes", "length_m")


class Neighbours:
    """Square matrices with a 1 for each neighbour of a row's segment, never for itself.

    `ends` has the roads that meet it at its start and at its end. `rings` has those that it
    touches, those within two steps, the nearest of the same street, and the nearest of any.
    """

    def __init__(self, segments: pd.DataFrame) -> None:
        self._segments, self._xy = segments, plane_km(segments)
        count = len(segments)
        known = segments.reindex(columns=["from_node", "to_node", "name", "source_id"])
        nodes = pd.factorize(pd.concat([known["from_node"], known["to_node"]]))[0]
        start, end = (
            sparse.csr_array(
                (at >= 0, (np.arange(count), np.maximum(at, 0))), (count, nodes.max() + 2), "f4"
            )
            for at in nodes.reshape(2, count)
        )
        self.ends = [_others(side @ (start + end).T) for side in (start, end)]
        touching = _others(self.ends[0] + self.ends[1])
        names = known["name"].astype("str").fillna(known["source_id"].astype("str"))
        self._street = pd.factorize(names)[0]
        alone = np.where(self._street < 0, -1 - np.arange(count), self._street)
        self.rings = {
            "junctions": touching,
            "block": _others(touching @ touching),
            "street": _nearest(np.column_stack([self._xy, 100.0 * alone]), 16),
            "area": _nearest(self._xy, 24),
        }

    def setting(self) -> pd.DataFrame:
        """Features of each segment's surroundings, such as the busiest road that it meets."""
        segments = self._segments
        length = segments["length_m"].to_numpy(float)
        known = segments.reindex(columns=_AT_JUNCTIONS).assign(rank=class_rank(segments))
        columns = {"rank": known["rank"].to_numpy()}
        for name, column in known.astype(float).fillna(0).items():
            own = column.to_numpy(np.float32)
            met = [side.multiply(own).tocsr().max(axis=1).toarray() for side in self.ends]
            columns |= {f"met_most:{name}": np.maximum(*met), f"met_least:{name}": np.minimum(*met)}
            if name in ("rank", "flow", "aadt"):
                street = self.rings["street"]
                columns[f"met_share:{name}"] = own / (np.maximum(*met) + 1e-5)
                columns[f"street:{name}"] = street @ own / np.maximum(street.sum(axis=1), 1)
        columns |= {
            "met_most:count": np.maximum(*(side.sum(axis=1) for side in self.ends)),
            "street:length_m": np.bincount(self._street + 1, length)[self._street + 1],
            "block_size_m": self.rings["area"] @ length / 24,
            "spacing_m": 1000 * np.minimum(KDTree(self._xy).query(self._xy, [4])[0][:, 0], 50),
            "east_km": self._xy[:, 0],
            "north_km": self._xy[:, 1],
        }
        table = pd.DataFrame(columns, dtype=np.float32)
        return table.loc[:, table.min() < table.max()]


def class_rank(segments: pd.DataFrame) -> np.ndarray:
    """OpenStreetMap's road classes in order of importance. Any other class is 1."""
    classes = segments.reindex(columns=["road_class"])["road_class"].astype("str")
    links = {f"{name}_link": rank - 1.5 for name, rank in _RANKS.items()}
    return classes.map(_RANKS | links).astype(float).fillna(1).to_numpy(np.float32)


def _others(links: sparse.csr_array) -> sparse.csr_array:
    pairs = links.tocoo()
    kept = (pairs.row != pairs.col) & (pairs.data > 0)
    ones = np.ones(kept.sum(), np.float32)
    return sparse.csr_array((ones, (pairs.row[kept], pairs.col[kept])), links.shape)


def _nearest(points: np.ndarray, count: int) -> sparse.csr_array:
    found = KDTree(points).query(points, count + 1, distance_upper_bound=50, workers=-1)[1]
    kept = (found < len(points)) & (found != np.arange(len(points))[:, None])
    starts = np.append(0, np.cumsum(kept.sum(axis=1)))
    ones = np.ones(starts[-1], np.float32)
    return sparse.csr_array((ones, found[kept], starts), (len(points), len(points)))
