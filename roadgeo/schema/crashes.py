"""Crash records and crash risk."""

from roadgeo.schema.column import Column, Layer
from roadgeo.schema.common import SEGMENT_ID, TIME

SEVERITY = Column(
    "severity",
    "Severity",
    "The worst outcome of the crash.",
    "category",
    categories=("fatal", "serious", "minor", "damage"),
)

INPUTS = (SEVERITY,)
HOURLY = (Column("expected_crashes", "Expected crashes", "Crashes expected in the hour."),)
LAYERS = (Layer("crashes", "Crashes", "input row", (TIME, SEGMENT_ID, SEVERITY)),)
