"""Crash risk, closure advice, friction and incidents for every road segment and hour."""

from roadgeo.lazy import loader

__version__ = "0.1.0"

_HOMES = {
    "RoadgeoError": "errors",
    "Source": "io.source",
    "Study": "study.study",
    "load_segments": "study.segments",
    "run": "study.runner",
    "run_demo": "demo",
}
__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
