"""Closure advice for Snoqualmie Pass (I-90, Washington), against the real closures.

The folder holds `hourly.csv.gz`, the Northwest Avalanche Center's readings with their faults, and
`closures.csv`, the Washington State DOT's log.
"""

from datetime import date
from pathlib import Path
from typing import Any

from _recipe import folders, write_study


def settings(data: Path) -> dict[str, Any]:
    return {
        "title": "Snoqualmie Pass",
        "timezone": "America/Los_Angeles",
        "weather": {
            "path": str(data / "hourly.csv.gz"),
            "credit": "Northwest Avalanche Center",
            "lon": -121.4249,
            "lat": 47.4441,
            "elevation_m": 945,
            # The wind is that of Stevens Pass, 40 km away. The file's closed minutes are not read.
            "columns": {
                "time": "time_utc",
                "temperature_c": "temp_f",
                "humidity_pct": "rh_pct",
                "precipitation_mm": "precip_in",
                "snow_depth_cm": "snow_depth_in",
                "wind_speed_ms": "stevens_wind_mph",
                "wind_gust_ms": "stevens_gust_mph",
            },
            "units": {
                "temperature_c": "degF",
                "precipitation_mm": "inch",
                "snow_depth_cm": "inch",
                "wind_speed_ms": "mph",
                "wind_gust_ms": "mph",
            },
        },
        "closure": {
            "test_from": date(2016, 7, 1),
            "log": {
                "path": str(data / "closures.csv"),
                "credit": "Washington State Department of Transportation",
                "columns": {"start": "start_utc", "end": "end_utc"},
                "where": {"weather_related": 1},
            },
        },
    }


if __name__ == "__main__":
    source, output = folders(__doc__, "snoqualmie")
    write_study(output, settings(source))
