"""Each column's name, unit, bounds and description, stated once.

A topic module lists its `INPUTS` (what readers look for), its `LAYERS` and its `HOURLY` columns
of `segment_hours`.
"""

import re
from dataclasses import replace

from roadgeo.schema import common, crashes, planning, roads, traffic, weather, winter
from roadgeo.schema.column import Column, Layer

__all__ = ["INPUTS", "LAYERS", "Column", "Layer", "describe"]

_TOPICS = (roads, weather, crashes, planning, winter, traffic, common)

SEGMENT_HOURS = Layer(
    "segment_hours",
    "Hourly results",
    "segment and hour",
    (common.SEGMENT_ID, common.TIME, *(c for topic in _TOPICS for c in topic.HOURLY)),
)
INPUTS: dict[str, Column] = {c.name: c for topic in _TOPICS for c in topic.INPUTS}
LAYERS: dict[str, Layer] = {
    layer.name: layer
    for layer in (*(layer for topic in _TOPICS for layer in topic.LAYERS), SEGMENT_HOURS)
}


def describe(name: str, layer: str | None = None) -> Column | None:
    """The column of that name, in `layer` or else anywhere; None for a user's own column."""
    if layer is None:
        columns = [*INPUTS.values(), *(c for each in LAYERS.values() for c in each.columns)]
    else:
        columns = list(LAYERS[layer].columns) if layer in LAYERS else []
    for column in columns:
        if column.name == name:
            return column
    for family in (column for column in columns if "{}" in column.name):
        if found := re.fullmatch(family.name.replace("{}", "(.+)"), name):
            words = found[1].replace("_", " ")
            return replace(
                family,
                name=name,
                label=family.label.format(words),
                description=family.description.format(words),
            )
    return None
