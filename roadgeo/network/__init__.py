"""Road segments, their features and their graph."""

from roadgeo.lazy import loader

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
__getattr__ = loader(__name__, _HOMES)
