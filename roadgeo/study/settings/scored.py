"""The keys of every model that is scored on a later period."""

from datetime import date, datetime

from roadgeo.io.source import Section


class Scored(Section):
    test_from: date | datetime | None = None
    """Nothing from this local date on reaches the model, which is scored there. Default: score on
    the last fifth of the time, then refit on everything."""
    refit: bool = False
    """After scoring from `test_from`, fit the stored model on everything."""
