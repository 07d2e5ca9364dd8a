"""The `[screening]` and `[standby]` sections."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from roadgeo.io.source import Section, Source
from roadgeo.study.settings.scored import Scored

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Screening(Scored):
    """Network screening. It also runs, with these defaults, whenever there is a `[risk]`.

    Without a `test_from` of its own it follows the `test_from` and `refit` of `[risk]`.
    """

    weights: dict[Literal["fatal", "serious", "minor", "damage"], Weight] | None = None
    """Weights or costs of each severity, 1 for any left out. Sites are then ranked by weighted
    excess. Default: sites by crashes, and corridors by fatal 3, serious 3, minor 1, damage 0."""
    intersection_m: Positive = 30.0
    """A crash this near to an intersection, along the road, counts for it."""
    window_m: Annotated[Positive, Field(ge=50)] = 800.0
    """Length of the window that slides along each road to find corridors."""
    corridor_pct: Annotated[Positive, Field(le=100)] = 5.0
    """The share of road length that the high-injury corridors may take up."""
    signs: NonNegativeInt = 25
    """The most sign candidates of each kind."""


class Standby(Section):
    """Standby sites for emergency vehicles."""

    sites: Annotated[NonNegativeInt, Field(le=200)] = 3
    """How many sites to choose, besides the existing ones."""
    minutes: Positive = 8.0
    """The drive time within which a crash counts as covered."""
    candidates: Source | None = None
    """Places to choose from, with an optional `name`. Default: every junction."""
    existing: Source | None = None
    """Sites that stay, with an optional `name`."""
    start: datetime | date | None = None
    """Plan for the hours from this local time, in their weather. Default: for a usual year."""
    hours: PositiveInt = 8
    """How many hours from `start`."""
