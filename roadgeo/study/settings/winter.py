"""The `[closure]`, `[friction]` and `[surface]` sections."""

from roadgeo.study.settings.scored import Scored


class Closure(Scored):
    """Closure advice and its rules."""


class Friction(Scored):
    """The friction model."""


class Surface(Scored):
    """Road surface temperature."""
