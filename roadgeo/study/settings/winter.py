"""The `[closure]`, `[friction]` and `[surface]` sections."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from roadgeo.io.source import Source
from roadgeo.study.settings.scored import Scored

Share = Annotated[float, Field(gt=0, le=1)]


class Closure(Scored):
    """Closure advice and its rules."""

    log: Source | None = None
    """Real closures: `start`, `end`, and perhaps `station`, or `lon` and `lat`. They calibrate and
    score the advice. Keep only those caused by weather, with `where`."""
    method: Literal["default", "published"] = "default"
    """`published` is the Pehuenche study's HMM on raw readings, for comparison at the stations."""
    inputs: list[str] | None = None
    """The weather columns that the model and its rules may use. Default: all."""
    threshold: Share | None = None
    """The `p_closed` at which the advice turns to closed. Default: 0.5, or chosen from the log."""
    support: Share = 0.01
    """The least share of all hours that have a rule's conditions and are closed."""
    confidence: Share = 0.7
    """The least share that is closed, of the hours that have a rule's conditions."""
    lift: NonNegativeFloat = 3.0
    """The least ratio of a rule's confidence to the share of all hours that are closed."""
    max_conditions: Annotated[int, Field(ge=1, le=5)] = 3
    """The most conditions in a rule."""
    prune: bool = True
    """Drop rules that add nothing to a shorter one."""
    cuts: dict[str, dict[Literal[">=", "<="], list[float]]] = Field(default_factory=dict)
    """Thresholds for rules in place of the usual ones: `{ wind_gust_ms = { ">=" = [18, 28] } }`."""


class Friction(Scored):
    """The friction model."""

    method: Literal["default", "published"] = "default"
    """`published` is the E18 study's recipe, for comparison at the stations."""
    rules: Annotated[int, Field(ge=1, le=50)] = 5
    """Fuzzy rules in each ANFIS."""
    select: PositiveInt | None = None
    """How many inputs each ANFIS keeps, by Pearson correlation. Default: 6; published: 4."""
    epochs: PositiveInt | None = None
    """Rounds of hybrid training. Default: 20; published: 200."""


class Surface(Scored):
    """Road surface temperature and frost. They are also estimated for `[closure]` or
    `[friction]`."""
