"""Crash risk, closure advice, friction and incidents for every road segment and hour."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `roadgeo --help` imports nothing heavy.
_HOMES = {
    "RoadgeoError": "roadgeo.errors",
    "Source": "roadgeo.io.source",
    "Study": "roadgeo.study.study",
    "load_segments": "roadgeo.study.segments",
    "run": "roadgeo.study.runner",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'roadgeo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
