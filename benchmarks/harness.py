"""Timing a job beside its peer."""

import os
import subprocess
import sys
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
    peak_gb: float | None = None
    """Our own peak memory, for a job that ran in a process of its own."""


def timed(job: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The best wall-clock time of `repeats` calls, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        began = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - began)
    return best, result


@dataclass(frozen=True)
class Process:
    seconds: float
    peak_gb: float
    output: str


def python(*arguments: object) -> Process:
    """Run Python in a new process, so that its start and its imports count too."""
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command, output)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Process(time.perf_counter() - began, peak / 1e9, output)


def roadgeo(*arguments: object) -> Process:
    return python("-m", "roadgeo", *arguments)


def recipe(name: str, data: Path, folder: Path) -> Path:
    """Run a data recipe on a folder of real data, and return the `study.toml` that it wrote."""
    python(Path(__file__).parents[1] / "data_recipes" / f"{name}.py", data, "-o", folder)
    return folder / "study.toml"
