"""An area of Great Britain: OpenStreetMap roads, STATS19 injury crashes and NOAA weather."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import _openstreetmap
import pandas as pd
from _command import Job, area_parser, make_study
from _download import NotPublished, begins_with
from _portals import located
from _stations import noaa, weather_section

from roadgeo.errors import InputError

FIELDS = ["collision_index", "longitude", "latitude", "date", "time", "collision_severity"]
PUBLISHED_FROM_MONTH = 10
"""By this month, the year before has been published."""


def sections(job: Job) -> dict[str, Any]:
    crashes = job.crashes(located(pd.concat([_collisions(job, year) for year in job.years])))
    return {
        "timezone": "Europe/London",
        "roads": {"path": _openstreetmap.roads(job.web, job.area)},
        "weather": weather_section(job.folder, noaa(job.web, job.area, job.years, job.stations)),
        "crashes": {
            "path": crashes,
            "columns": {"time": ["date", "time"], "severity": "collision_severity"},
            "time_format": "day-first",
            "values": {"severity": {"1": "fatal", "2": "serious", "3": "minor"}},
            "credit": "Department for Transport, STATS19 (Open Government Licence)",
        },
    }


def _collisions(job: Job, year: int) -> pd.DataFrame:
    url = f"{job.web.services['dft']}/dft-road-casualty-statistics-collision-{year}.csv"
    check = begins_with("collision_", "accident_", "status")
    try:
        file = job.web.file(f"collisions-{year}.csv", url, check=check)
    except NotPublished:
        raise InputError(
            f"STATS19 has no file for {year}. Only recent, finished years have one; choose them "
            "with --years."
        ) from None
    rows = pd.read_csv(file, dtype=str, encoding="utf-8-sig")
    return rows.rename(columns=lambda name: name.replace("accident_", "collision_"))[FIELDS]


def main(argv: Sequence[str] | None = None) -> None:
    today = date.today()
    last_year = today.year - 1 - (today.month < PUBLISHED_FROM_MONTH)
    make_study(area_parser(__doc__, last_year=last_year), argv, sections, region="United Kingdom")


if __name__ == "__main__":
    main()
