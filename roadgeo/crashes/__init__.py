"""Crash records, and the risk of a crash for each segment and hour."""

from roadgeo.lazy import loader

_HOMES = {
    "match_crashes": "matching",
    "find_shift": "records",
    "feed_coverage": "coverage",
    "covered_segments": "coverage",
    "SegmentRates": "rates",
    "RiskModel": "risk",
    "PublishedRiskModel": "published",
    "evaluate": "evaluation",
}
__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES)
