"""The `[crashes]` and `[risk]` sections."""

from roadgeo.io.source import Source
from roadgeo.study.settings.scored import Scored


class Crashes(Source):
    """Crash records."""


class Risk(Scored):
    """The crash risk model."""
