"""From steps between neighbouring vertices to runs of them between junctions.

Step `i` has two arms: `2 * i` at its start and `2 * i + 1` at its end.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def trace(
    ends: np.ndarray, degree: np.ndarray, kind: np.ndarray, oneway: np.ndarray, length: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The arm by which each step is entered, in order of travel, and the chain that it is in.

    `ends` holds the two vertices of each step. Steps of one `kind` are chained where no other
    road meets them.
    """
    return follow(_pair_arms(ends, degree, kind, oneway), ends, length)


def follow(
    partner: np.ndarray, ends: np.ndarray, length: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `trace`, given the arm on which each arm carries on, or -1.

    A chain runs the way that most of its length was drawn.
    """
    partner = partner.copy()
    walk, position = _walk(partner)
    if (walk < 0).any():
        _open_rings(partner, np.flatnonzero(walk < 0), ends.ravel())
        walk, position = _walk(partner)
    # Every chain has been walked from both of its ends.
    drawn = np.bincount(walk, np.outer(np.round(length * 100 + 1), [1, -1]).ravel())[walk]
    opposite = walk.reshape(-1, 2)[:, ::-1].ravel()
    arms = np.flatnonzero((drawn > 0) | ((drawn == 0) & (walk < opposite)))
    arms = arms[np.argsort(walk[arms] * (position.max() + 1) + position[arms])]
    return arms, np.cumsum(position[arms] == 0) - 1


def _pair_arms(
    ends: np.ndarray, degree: np.ndarray, kind: np.ndarray, oneway: np.ndarray
) -> np.ndarray:
    """The arm on which each arm carries on, or -1.

    Two opposite one-way lines may share every vertex, so arms pair up within their lane.
    """
    arms = np.flatnonzero(degree[ends.ravel()] == 2)
    vertex, far = ends.ravel()[arms], ends.ravel()[arms ^ 1]
    lesser = np.full(len(degree), len(degree))
    np.minimum.at(lesser, vertex, far)
    from_lesser = (far == lesser[vertex]) == (arms & 1)
    lane = vertex * 3 + oneway[arms // 2] * (1 + from_lesser)
    in_pair = np.bincount(lane)[lane] == 2
    one, other = arms[in_pair][np.argsort(lane[in_pair])].reshape(-1, 2).T
    alike = (kind[one // 2] == kind[other // 2]) & (
        ends.ravel()[one ^ 1] != ends.ravel()[other ^ 1]
    )
    partner = np.full(ends.size, -1)
    partner[one[alike]], partner[other[alike]] = other[alike], one[alike]
    return partner


def _walk(partner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Set out from all unpaired arms at once: each arm's walk (-1 on a ring) and place in it."""
    walk, position = np.full(len(partner), -1), np.zeros(len(partner), int)
    arms = np.flatnonzero(partner < 0)
    walkers, taken = np.arange(len(arms)), 0
    while len(arms):
        walk[arms], position[arms] = walkers, taken
        arms = partner[arms ^ 1]
        arms, walkers, taken = arms[arms >= 0], walkers[arms >= 0], taken + 1
    return walk, position


def _open_rings(partner: np.ndarray, arms: np.ndarray, vertex: np.ndarray) -> None:
    """Unpair the arms at the lowest vertex of each ring that has no junction."""
    arms = arms[np.argsort(vertex[arms], kind="stable")]
    steps = len(partner) // 2
    links = coo_array((np.ones(len(arms)), (arms // 2, partner[arms] // 2)), shape=(steps, steps))
    ring = connected_components(links, directed=False)[1][arms // 2]
    cut = arms[np.unique(ring, return_index=True)[1]]
    partner[np.concatenate([cut, partner[cut]])] = -1
