"""Many lines as flat arrays of vertices, so that walking along them needs no Python loop."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from roadgeo.network.projection import ELLIPSOID, lon_lat


@dataclass(frozen=True)
class Paths:
    """The vertices `xy` of lines 0, 1, 2, ... in order, with the `line` that each is on."""

    xy: np.ndarray
    line: np.ndarray

    @classmethod
    def of(cls, lines: Any) -> Paths:
        return cls(*shapely.get_coordinates(np.asarray(lines), return_index=True))

    def lines(self) -> np.ndarray:
        return shapely.linestrings(self.xy, indices=self.line)

    @cached_property
    def first(self) -> np.ndarray:
        """Each line's first vertex."""
        return np.flatnonzero(np.diff(self.line, prepend=-1))

    @cached_property
    def last(self) -> np.ndarray:
        return np.append(self.first[1:], len(self.line)) - 1

    @cached_property
    def steps(self) -> np.ndarray:
        """The vertices from which a line goes on to the next."""
        return np.flatnonzero(self.line[1:] == self.line[:-1])

    @cached_property
    def along(self) -> np.ndarray:
        """Distance to each vertex, as if the lines lay in a row one metre apart."""
        gaps = np.hypot(*np.diff(self.xy, axis=0).T)
        gaps[self.last[:-1]] = 1
        return np.concatenate([[0], np.cumsum(gaps)])

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.along[self.last] - self.along[self.first]

    def ground_lengths(self, crs: Any) -> np.ndarray:
        """Each line's length on the ellipsoid."""
        gaps = ELLIPSOID.line_lengths(*lon_lat(self.xy, crs))
        return np.bincount(self.line[self.steps], gaps[self.steps])

    def step_at(self, line: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """The vertex that starts the step at a distance along a line."""
        after = np.searchsorted(self.along, self.along[self.first[line]] + distance, side="right")
        return np.clip(after - 1, self.first[line], self.last[line] - 1)

    def point_at(self, line: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """The point at a distance along a line, or the end if the line is shorter."""
        place = self.along[self.first[line]] + np.clip(distance, 0, self.lengths[line])
        return np.column_stack([np.interp(place, self.along, axis) for axis in self.xy.T])

    def between(self, line: np.ndarray, start: np.ndarray, end: np.ndarray) -> Paths:
        """The stretches of lines between two distances along them."""
        dust = 1e-4  # A vertex this near a cut would repeat it.
        before, final = self.step_at(line, start + dust), self.step_at(line, end - dust)
        piece, position = enumerate_within(np.maximum(final - before, 0) + 2)
        pieces = Paths(self.xy[before[piece] + position], piece)
        pieces.xy[pieces.first] = self.point_at(line, start)
        pieces.xy[pieces.last] = self.point_at(line, end)
        return pieces


def enumerate_within(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes, each member's group and its position in that group."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


def neighbour_counts(start: np.ndarray, end: np.ndarray, vertices: int) -> np.ndarray:
    """How many different vertices each vertex is joined to by the steps from `start` to `end`."""
    pairs = np.sort((np.minimum(start, end) * vertices + np.maximum(start, end))[start != end])
    distinct = pairs[np.diff(pairs, prepend=-1) != 0]
    return np.bincount(np.concatenate(np.divmod(distinct, vertices)), minlength=vertices)
