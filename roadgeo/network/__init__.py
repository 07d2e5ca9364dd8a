"""Road segments, their features and their graph."""

from importlib import import_module
from typing import Any

# Names load on first use: Numba and networkx are slow to import.
_HOMES = {
    "Spot": "routing",
    "choose_sites": "coverage",
    "daily_volumes": "volumes",
    "find_routes": "routing",
    "nearest_spot": "routing",
    "distance_to": "nearness",
    "join_values": "joins",
    "source_links": "ids",
    "to_networkx": "export",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
