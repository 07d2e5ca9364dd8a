"""Timing a job beside its peer."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Comparison:
    """Seconds for one job. `agrees` is the outcome of the check that `check` puts in words."""

    job: str
    peer: str
    ours: float
    theirs: float
    target: float | None
    """The least `theirs / ours` that is aimed at."""
    check: str
    agrees: bool


def timed(job: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The best wall-clock time of `repeats` calls, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        began = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - began)
    return best, result
