"""Brandes's accumulation of shortest paths, compiled."""

import numpy as np
from numba import njit

_TIE = 1e-10  # Paths that differ by less than this share are equally short.
_EMPTY = np.iinfo(np.int64).max


@njit(cache=True, nogil=True, error_model="numpy")
def accumulate(
    first: np.ndarray,
    tail: np.ndarray,
    head: np.ndarray,
    cost: np.ndarray,
    mass: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    limit: float,
    quantum: float,
    node_bits: int,
    load: np.ndarray,
    farness: np.ndarray,
) -> None:
    """Add to each arc's `load` the paths from `sources`, and to each node's `farness` their cost.

    Node `v` has the arcs `first[v]` to `first[v + 1]`. A path counts as its source's weight times
    its target's `mass`, times the share of the path that lies before the arc's middle. Over both
    directions those shares add up to one, and in a sample they keep the streets beside a source
    from being overrated (Geisberger, Sanders and Schultes's linear scaling).

    A heap entry is one integer: the distance in units of `quantum`, then the node. No arc may
    cost less than two of those units.
    """
    nodes = len(mass)
    distance = np.full(nodes, np.inf)
    log_paths = np.full(nodes, 0.0)  # The counts themselves overflow on long dual carriageways.
    beyond = np.full(nodes, 0.0)
    settled = np.full(nodes, 0)
    via = np.full(nodes, 0)
    order = np.full(nodes, 0)
    also_via = np.full(len(head), 0)
    heap = np.full(2 * len(head) + 4, _EMPTY)
    mask, scale = (1 << node_bits) - 1, 1 / quantum
    for search in range(len(sources)):
        source = sources[search]
        distance[source], log_paths[source] = 0.0, 0.0
        heap[1], size, reached = source, 1, 0
        while size:
            node = heap[1] & mask
            moved, heap[size] = heap[size], _EMPTY
            size -= 1
            if size:  # The hole sinks to a leaf, which needs no unpredictable branch.
                hole = 1
                while 2 * hole <= size:
                    child = 2 * hole + (heap[2 * hole + 1] < heap[2 * hole])
                    heap[hole], hole = heap[child], child
                while hole > 1 and heap[hole >> 1] > moved:
                    heap[hole], hole = heap[hole >> 1], hole >> 1
                heap[hole] = moved
            if settled[node]:
                continue
            settled[node], order[reached] = 1, node
            reached += 1
            here = distance[node]
            for arc in range(first[node], first[node + 1]):
                other, there = head[arc], here + cost[arc]
                if there > distance[other] * (1 + _TIE) or there > limit:
                    continue
                if there < distance[other] * (1 - _TIE):
                    distance[other], log_paths[other] = there, log_paths[node]
                    via[other], also_via[arc] = arc, -1
                    entry = int(there * scale) << node_bits | other
                    size += 1
                    hole = size
                    while hole > 1 and heap[hole >> 1] > entry:
                        heap[hole], hole = heap[hole >> 1], hole >> 1
                    heap[hole] = entry
                elif not settled[other]:
                    log_paths[other] = np.logaddexp(log_paths[other], log_paths[node])
                    via[other], also_via[arc] = arc, via[other]
        weight = weights[search]
        for position in range(reached - 1, 0, -1):
            node = order[position]
            arc, here = via[node], distance[node]
            passing, tied = beyond[node] + weight * mass[node] / here, also_via[arc] >= 0
            while arc >= 0:
                earlier = tail[arc]
                share = passing * np.exp(log_paths[earlier] - log_paths[node]) if tied else passing
                load[arc] += share * (here - cost[arc] / 2)
                beyond[earlier] += share
                arc = also_via[arc]
            farness[node] += weight * here
            distance[node], beyond[node], settled[node] = np.inf, 0.0, 0
        distance[source], beyond[source], settled[source] = np.inf, 0.0, 0
