"""Decoding a two-state hidden Markov model, for many sequences at once.

With two states, all that an observation says is its `evidence`: the log of its likelihood in
state 1 over that in state 0. `bounds` holds each sequence's first row, and then the row count.
"""

import numba
import numpy as np

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")


@_kernel
def posteriors(
    evidence: np.ndarray, bounds: np.ndarray, start: np.ndarray, moves: np.ndarray, smooth: bool
) -> np.ndarray:
    """The chance of state 1, given the rows so far or, with `smooth`, the whole sequence."""
    chance = np.empty(len(evidence))
    longest = 0
    for each in range(len(bounds) - 1):
        longest = max(longest, bounds[each + 1] - bounds[each])
    work = np.empty((longest, 4))
    for each in range(len(bounds) - 1):
        first, count = bounds[each], bounds[each + 1] - bounds[each]
        zero, one = start[0], start[1]
        for step in range(count):
            lesser = np.exp(-min(abs(evidence[first + step]), 600.0))
            like0, like1 = (lesser, 1.0) if evidence[first + step] > 0 else (1.0, lesser)
            scale = 1 / (zero * like0 + one * like1)
            zero, one = zero * like0 * scale, one * like1 * scale
            work[step, 0], work[step, 1], work[step, 2], work[step, 3] = zero, one, like0, like1
            chance[first + step] = one
            zero, one = (
                zero * moves[0, 0] + one * moves[1, 0],
                zero * moves[0, 1] + one * moves[1, 1],
            )
        zero, one = 1.0, 1.0
        for step in range(count - 1 if smooth else -1, -1, -1):
            joint = work[step, 1] * one
            chance[first + step] = joint / (work[step, 0] * zero + joint)
            zero, one = zero * work[step, 2], one * work[step, 3]
            scale = 1 / (zero + one)
            zero, one = (
                (moves[0, 0] * zero + moves[0, 1] * one) * scale,
                (moves[1, 0] * zero + moves[1, 1] * one) * scale,
            )
    return chance


@_kernel
def viterbi(
    evidence: np.ndarray, bounds: np.ndarray, log_start: np.ndarray, log_moves: np.ndarray
) -> np.ndarray:
    """The most likely path of each sequence."""
    path = np.empty(len(evidence), np.int8)  # First its two back-pointers, as two bits.
    for each in range(len(bounds) - 1):
        first, last = bounds[each], bounds[each + 1] - 1
        zero, one = log_start[0], log_start[1] + evidence[first]
        for row in range(first + 1, last + 1):
            stay0, fall = zero + log_moves[0, 0], one + log_moves[1, 0]
            rise, stay1 = zero + log_moves[0, 1], one + log_moves[1, 1]
            path[row] = (fall > stay0) + 2 * (stay1 > rise)
            zero, one = max(stay0, fall), max(rise, stay1) + evidence[row]
        state = int(one > zero)
        for row in range(last, first - 1, -1):
            path[row], state = state, (path[row] >> state) & 1
    return path


@_kernel
def prior_odds(ratios: np.ndarray, start: np.ndarray, moves: np.ndarray, memory: int) -> np.ndarray:
    """The odds of state 1 in each hour, from a filter started `memory` hours before it.

    `ratios` is exp(evidence), of shape (hours, places).
    """
    hours, places = ratios.shape
    odds, zero = np.empty((hours, places)), np.empty(places)
    stay0, rise, fall, stay1 = moves[0, 0], moves[0, 1], moves[1, 0], moves[1, 1]
    for hour in range(hours):
        one = odds[hour]
        for place in range(places):
            zero[place], one[place] = start[0], start[1]
        for past in range(max(hour - memory, 0), hour):
            for place in range(places):
                seen = one[place] * ratios[past, place]
                one[place] = zero[place] * rise + seen * stay1
                zero[place] = zero[place] * stay0 + seen * fall
        for place in range(places):
            one[place] /= zero[place]
    return odds
