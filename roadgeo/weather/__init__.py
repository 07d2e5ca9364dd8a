"""Station readings: cleaning them, and spreading them to any place with their uncertainty."""

from roadgeo.lazy import loader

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
__getattr__ = loader(__name__, _HOMES)
