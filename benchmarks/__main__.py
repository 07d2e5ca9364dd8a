"""Run the speed benchmarks beside their peers, and print a Markdown table of ratios."""

import argparse
import json
import pkgutil
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks import speed
from benchmarks.harness import DATA, Comparison, python

_MARK = "comparison: "


def main() -> int:
    topics = [module.name for module in pkgutil.iter_modules(speed.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"default: all of {', '.join(topics)}")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of real data")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        for comparison in import_module(f"benchmarks.speed.{arguments.one}").run(arguments.data):
            print(_MARK + json.dumps(asdict(comparison), default=lambda number: number.item()))
        return 0

    print("| Job | Against | roadgeo, s | Peer, s | Ratio | Target | Peak GB | Check |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    agreed = True
    for topic in arguments.topics or topics:  # Each in a process of its own, for its peak memory.
        process = python("-m", "benchmarks", "--one", topic, "--data", arguments.data)
        for line in process.output.splitlines():
            if line.startswith(_MARK):
                comparison = Comparison(**json.loads(line.removeprefix(_MARK)))
                agreed &= comparison.agrees
                print(_row(comparison, process.peak_gb), flush=True)
    return 0 if agreed else 1


def _row(result: Comparison, topic_peak_gb: float) -> str:
    ratio = result.theirs / result.ours
    target = "" if result.target is None else f"{result.target:.3g}"
    cells = [
        result.job,
        result.peer,
        *(f"{n:,.0f}" if n >= 100 else f"{n:.3g}" for n in (result.ours, result.theirs, ratio)),
        f"{target} (missed)" if result.target and ratio < result.target else target,
        f"≤ {topic_peak_gb:.1f}" if result.peak_gb is None else f"{result.peak_gb:.1f}",
        result.check if result.agrees else f"FAILED: {result.check}",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())
