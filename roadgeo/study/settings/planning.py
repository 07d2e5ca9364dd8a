"""The `[screening]` and `[standby]` sections."""

from roadgeo.io.source import Section
from roadgeo.study.settings.scored import Scored


class Screening(Scored):
    """Network screening."""


class Standby(Section):
    """Standby sites for emergency vehicles."""
