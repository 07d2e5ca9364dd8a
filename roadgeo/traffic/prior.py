"""What a time slot is expected to look like, from everything but its own readings."""

import numpy as np

from roadgeo.traffic.links import Links

_NEXT_SLOT, _NEIGHBOUR, _OTHER_DAYS = 0.5, 0.1, 0.05  # What a reading there is worth here.


def borrowed(counts: np.ndarray, links: Links, strength: float) -> np.ndarray:
    """The prior mean of each cell's weights.

    `counts` are readings by link, kind of day, slot and state. A cell borrows from the slots
    before and after it, from the links up- and downstream, and from the other kind of day.
    Behind these stands the link's mixture at other times, tilted by the network's daily pattern.
    """
    overall = _shrunk(counts.sum(axis=(0, 1, 2), dtype=float), np.ones(1), 1)
    by_clock = _shrunk(counts.sum(axis=(0, 1), dtype=float), overall, strength)
    by_slot = _shrunk(counts.sum(axis=0, dtype=float), by_clock, strength)
    elsewhen = (counts.sum(axis=(1, 2), keepdims=True) - counts).clip(0)
    base = _shrunk(elsewhen, overall.astype(np.float32), 4 * strength)
    del elsewhen
    base *= by_slot / overall
    base /= base.sum(axis=-1, keepdims=True)
    near = _OTHER_DAYS * (counts.sum(axis=1, keepdims=True) - counts)
    if counts.shape[2] > 1:
        near += _NEXT_SLOT * np.roll(counts, 1, axis=2)
        near += _NEXT_SLOT * np.roll(counts, -1, axis=2)
    for other in (links.upstream, links.downstream):
        near[other >= 0] += _NEIGHBOUR * counts[other[other >= 0]]
    return _shrunk(near, base, strength)


def _shrunk(counts: np.ndarray, towards: np.ndarray, strength: float) -> np.ndarray:
    total = counts + strength * towards
    total /= total.sum(axis=-1, keepdims=True)
    return total
