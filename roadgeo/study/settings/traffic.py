"""The `[traffic]` section."""

from roadgeo.io.source import Source
from roadgeo.study.settings.scored import Scored


class Traffic(Source, Scored):
    """Speeds and incident detection."""
