"""A simulated mountain town, with planted effects."""

import os
from pathlib import Path

from roadgeo.demo.inputs import write_inputs
from roadgeo.study.progress import Reporter
from roadgeo.study.runner import run
from roadgeo.study.study import Study

__all__ = ["run_demo", "write_inputs"]


def run_demo(folder: str | os.PathLike[str] = "roadgeo-demo", *, quiet: bool = False) -> Study:
    """Write simulated inputs and `study.toml` to a folder, run every model and write the report."""
    reporter = Reporter(quiet=quiet)
    with reporter.step("Simulating a mountain town"):
        settings = write_inputs(Path(folder))
    study = run(settings, quiet=quiet)
    with reporter.step("Writing the report"):
        report = study.report()
    reporter.say(f"Open {report} in a browser, and {study.path} in QGIS.")
    return study
