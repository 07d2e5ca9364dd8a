"""The `roads` stage: the `segments` layer."""

import pandas as pd

from roadgeo.io.osm_tags import CREDIT
from roadgeo.network.projection import lon_lat
from roadgeo.study.context import Context
from roadgeo.study.road_layers import made_columns
from roadgeo.study.segments import RoadInputs, build_segments, read_roads

_NOT_FEATURES = ("segment_id", "from_node", "to_node", "lon", "lat")


def read(context: Context) -> RoadInputs:
    assert context.settings.roads is not None
    inputs = read_roads(context.settings.roads)
    if inputs.uses_osm:
        context.credits.append(CREDIT)
    lines = inputs.lines.frame.geometry
    context.covers(*lon_lat(lines.bounds.to_numpy().reshape(-1, 2), lines.crs))
    return inputs


def run(context: Context, inputs: RoadInputs) -> None:
    section = context.settings.roads
    assert section is not None
    segments = context.accept(build_segments(inputs, section, context.settings.seed))
    context.store.write("segments", segments)
    features = [
        name
        for name in made_columns(section)
        if name not in _NOT_FEATURES and pd.api.types.is_numeric_dtype(segments[name])
    ]
    context.store.write_document("segment_features", features)
