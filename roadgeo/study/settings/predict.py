"""The `[predict]` section."""

from datetime import date, datetime

from pydantic import PositiveInt

from roadgeo.io.source import Section


class Predict(Section):
    """The hours that `segment_hours` holds."""

    start: datetime | date | None = None
    """The first hour; local unless it names an offset. Default: the last hours with weather."""
    hours: PositiveInt = 24
    """How many hours."""
