"""Station readings from ordinary tables and from the publishers' own files."""

from dataclasses import replace

from roadgeo.io.reader import read_table
from roadgeo.io.source import Source
from roadgeo.io.table import Table
from roadgeo.io.weather_formats.present_weather import from_texts
from roadgeo.schema import weather

# Sensors overshoot these limits a little, and mean the limit.
_SLACK = {"humidity_pct": (0, 105), "radiation_wm2": (-30, 1600), "snow_depth_cm": (-5, 1200)}
_FIELDS = (
    "time",
    "lon",
    "lat",
    "elevation_m",
    *(replace(each, bounds=_SLACK.get(each.name, each.bounds)) for each in weather.INPUTS),
)


def read_weather(source: Source, timezone: str | None = None) -> Table:
    """Rows of `time`, and of whatever else the files have, in our vocabulary."""
    table = read_table(
        source,
        _FIELDS,
        required=["time"],
        timezone=timezone,
        series="station",
        own_columns=True,
        parsers={"precipitation_type": from_texts},
    )
    for column in weather.AIR:
        if column.name in _SLACK and column.name in table.frame:
            table.frame[column.name] = table.frame[column.name].clip(*column.bounds or ())
    return table
