"""Crash records, and the risk of a crash for each segment and hour."""

from importlib import import_module
from typing import Any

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


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
