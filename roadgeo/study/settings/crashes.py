"""The `[crashes]` and `[risk]` sections."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from roadgeo.io.source import Source
from roadgeo.study.settings.scored import Scored


class Crashes(Source):
    """Crash records."""

    tolerance_m: Annotated[float, Field(gt=0, le=1000)] = 30.0
    """A crash farther than this from every road is left unmatched."""
    shift_m: tuple[float, float] | dict[str, tuple[float, float]] = (0.0, 0.0)
    """Metres to move the crashes `[east, north]`, or a table of such moves by file name. The run
    says when a file needs one."""
    keep_piles: bool = False
    """Trust every position, even one with so many crashes that it looks like a geocoder's
    default."""
    keep_duplicates: bool = False
    """Count every row as a crash, even one that clearly repeats another's time and place."""
    omitted_classes: list[str] | None = None
    """Road classes that the records leave out, such as `["motorway", "motorway_link"]`; `[]` for
    none. Default: major classes with next to no records, unless `where` picks a kind of crash."""
    area: Source | None = None
    """Polygons of the area that the records cover. Default: found from where crashes are."""


class Risk(Scored):
    """The crash risk model."""

    method: Literal["roadgeo", "published"] = "roadgeo"
    """`"published"` uses the sampler, features and XGBoost settings of Esri's Utah study."""
    holidays: str | list[date] | None = None
    """A country, such as `"BR"`, a region, such as `"CA-AB"`, or a list of dates; `[]` for none.
    Default: the country of the study's time zone."""
    threshold: PositiveFloat | None = None
    """Expected crashes in a segment-hour at which precision and recall are given. Default: the
    value that 1% of the test period's segment-hours reach."""
    reasons: NonNegativeInt = 20
    """How many of each hour's riskiest segments get a row in `risk_reasons`."""
