"""The `[weather]` and `[kriging]` sections."""

from roadgeo.io.source import Section, Source


class Weather(Source):
    """Station readings."""


class Kriging(Section):
    """How readings are spread to segments."""
