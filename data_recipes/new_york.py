"""New York City or a borough: OpenStreetMap roads, police crash reports and airport weather."""

from collections.abc import Sequence
from typing import Any

import _openstreetmap
import numpy as np
import pandas as pd
from _command import Job, area_parser, make_study
from _portals import socrata_year
from _stations import airports, weather_section

KILLED, INJURED = "number_of_persons_killed", "number_of_persons_injured"
FIELDS = ["collision_id", "crash_date", "crash_time", "latitude", "longitude", KILLED, INJURED]


def sections(job: Job) -> dict[str, Any]:
    url = f"{job.web.services['new-york']}/resource/h9gi-nx95"
    rows = pd.concat([socrata_year(job.web, url, FIELDS, year) for year in job.years])
    killed, injured = (pd.to_numeric(rows[name]) for name in (KILLED, INJURED))
    # The reports do not tell serious injuries from minor ones.
    outcomes = [killed > 0, injured > 0, injured == 0]
    rows["severity"] = np.select(outcomes, ["fatal", "minor", "damage"], "")
    crashes = job.crashes(rows)
    stations = airports(job.web, job.area, job.years, job.stations, ["NY", "NJ"])
    return {
        "timezone": "America/New_York",
        "roads": {"path": _openstreetmap.roads(job.web, job.area)},
        "weather": weather_section(job.folder, stations),
        "crashes": {
            "path": crashes,
            "columns": {"time": ["crash_date", "crash_time"]},
            "credit": "New York City Police Department, through NYC Open Data",
        },
    }


def main(argv: Sequence[str] | None = None) -> None:
    make_study(area_parser(__doc__), argv, sections, region="New York City", region_is_default=True)


if __name__ == "__main__":
    main()
