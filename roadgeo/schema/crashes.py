"""Crash records and crash risk."""

from roadgeo.schema.column import Column, Layer
from roadgeo.schema.common import FILE, LAT, LINE, LON, SEGMENT_ID, TIME

_SEVERITY_WORDS = {
    "fatal": ("k", "killed", "death", "fatality", "fatal injury", "fatal crash"),
    "serious": (
        *("a", "severe", "major", "serious injury", "severe injury", "major injury"),
        *("suspected serious injury", "incapacitating injury"),
    ),
    "minor": (
        *("b", "c", "slight", "injury", "minor injury", "slight injury", "possible injury"),
        *("suspected minor injury", "nonincapacitating injury", "reported, not evident"),
    ),
    "damage": (
        *("o", "pdo", "damage only", "property damage", "property damage only", "no injury"),
        *("no injury/pdo", "no apparent injury", "no indication of injury", "non-injury"),
    ),
}

SEVERITY = Column(
    "severity",
    "Severity",
    "The worst outcome of the crash.",
    "category",
    categories=tuple(_SEVERITY_WORDS),
    aliases=("crash_severity", "most_severe_injury"),
    synonyms={word: ours for ours, words in _SEVERITY_WORDS.items() for word in words},
)
ROAD_NAME = Column(
    "road_name",
    "Reported road",
    "The road that the record names. It decides between roads that cross or meet.",
    "text",
    aliases=("street_name", "on_street_name", "street", "road", "name"),
)
ROAD_LEVEL = Column(
    "road_level",
    "Reported level",
    "0 at grade, above 0 on a bridge, below 0 in a tunnel. It decides between roads that cross.",
    bounds=(-10, 10),
)
STATUS = Column(
    "status",
    "Status",
    "`matched`; `ambiguous`: given to the nearer of roads that pass over one another; `no_time`: "
    "on a segment, but without a date, so no model uses it. Without a segment: `too_far` from any "
    "road; `outside` the box around the roads; `no_position`; `default_position`: at a point "
    "where a geocoder puts what it cannot find; `duplicate`: another row has the same crash.",
    "category",
    categories=(
        *("matched", "ambiguous", "no_time"),
        *("too_far", "outside", "no_position", "default_position", "duplicate"),
    ),
)
EXPECTED = Column("expected_crashes", "Expected crashes", "Crashes expected in the hour.")
IN_COVERAGE = Column(
    "in_coverage",
    "In the crash feed's area",
    "False for a road outside the area that the crash records cover, or of a class that they "
    "omit. Its risk comes from its features alone.",
    "flag",
)

CRASHES = Layer(
    "crashes",
    "Crashes",
    "input row",
    (
        TIME,
        Column("date", "Local date", "The day, also where the time of day is unknown.", "time"),
        SEGMENT_ID,
        STATUS,
        SEVERITY,
        Column("distance_m", "Distance to the road", "From the crash to its segment.", unit="m"),
        Column("along_m", "Place on the road", "From the segment's start to the crash.", unit="m"),
        ROAD_NAME,
        ROAD_LEVEL,
        LON,
        LAT,
        FILE,
        LINE,
    ),
)
SEGMENT_RISK = Layer(
    "segment_risk",
    "Yearly crash risk",
    "segment",
    (
        SEGMENT_ID,
        Column("crashes_per_year", "Expected crashes a year", "At the latest level of crashes."),
        Column(
            "crashes_per_km_year",
            "Expected crashes a year per km",
            "Expected crashes a year, over the segment's length.",
        ),
        IN_COVERAGE,
    ),
)
RISK_REASONS = Layer(
    "risk_reasons",
    "Riskiest roads and why",
    "hour and one of its riskiest segments",
    (
        SEGMENT_ID,
        TIME,
        Column("rank", "Rank", "1 for the hour's most expected crashes.", "integer"),
        EXPECTED,
        Column(
            "reasons",
            "Main reasons",
            "What most sets the risk apart from that of an average road of this length in an "
            "average hour, with multipliers.",
            "text",
        ),
    ),
)

INPUTS = (SEVERITY, ROAD_NAME, ROAD_LEVEL)
HOURLY = (EXPECTED,)
LAYERS = (CRASHES, SEGMENT_RISK, RISK_REASONS)
