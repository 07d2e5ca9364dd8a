"""Roads as they come, and the `segments` layer."""

from roadgeo.schema.column import Column, Layer
from roadgeo.schema.common import ELEVATION, LAT, LON, SEGMENT_ID

SOURCE_ID = Column("source_id", "Road id", "The road's id in the input.", "text")
NAME = Column("name", "Road", "The road's name.", "text", aliases=("street_name", "road_name"))

INPUTS = (
    SOURCE_ID,
    NAME,
    Column("road_class", "Road class", "Functional class.", "text", aliases=("highway",)),
    Column("oneway", "One way", "Traffic runs only along the geometry.", "flag"),
    Column("speed_limit_kmh", "Speed limit", "Posted limit.", unit="km/h", bounds=(1, 200)),
    Column("lanes", "Lanes", "Lanes, both directions together.", bounds=(1, 30)),
    Column("width_m", "Width", "Width of the carriageway.", unit="m", bounds=(0.5, 150)),
    Column("surface", "Surface", "Paving material.", "text"),
    Column("aadt", "Daily traffic", "Vehicles on an average day.", bounds=(0, 1e6)),
)
HOURLY: tuple[Column, ...] = ()
LAYERS = (
    Layer(
        "segments",
        "Road segments",
        "road piece between junctions",
        (SEGMENT_ID, *INPUTS, LON, LAT, ELEVATION),
    ),
)
