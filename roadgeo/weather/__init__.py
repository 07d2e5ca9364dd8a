"""Station readings: cleaning them, and spreading them to any place with their uncertainty."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Interpolation": "interpolation",
    "Kriging": "kriging",
    "WeatherField": "field",
    "clean": "cleaning",
    "glare": "sun",
    "sun_position": "sun",
    "to_hourly": "hourly",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
