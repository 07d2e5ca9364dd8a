"""The check that a study's inputs are about the same place and time."""

from datetime import datetime, timedelta
from typing import Any

from roadgeo.errors import InputError

# How far, in degrees, an input may lie from the roads: a station can be a good way off.
_REACH = {"weather": 3.0, "crashes": 0.02, "traffic": 0.02}
# A short record may well fall between the entries of its log.
LOG_SLACK = timedelta(days=90)


def check_overlap(extents: dict[str, dict[str, Any]], files: dict[str, str]) -> None:
    """Stop if an input misses the roads, or crashes or closures miss the weather's period."""
    roads = extents.get("roads", {})
    for stage, reach in _REACH.items():
        extent = extents.get(stage, {})
        if "box" not in roads or "box" not in extent:
            continue
        (lon, lat), (west, south, east, north) = extent["centre"], extent["box"]
        if _meet([lon, lat, lon, lat], roads["box"], reach):
            continue
        places = (
            f"{files[stage]} lies around lon {lon:.3f}, lat {lat:.3f}, but {files['roads']} "
            f"around lon {roads['centre'][0]:.3f}, lat {roads['centre'][1]:.3f}."
        )
        if _meet([lat, lon, lat, lon], roads["box"], reach):
            raise InputError(
                f"{places} Longitude and latitude look swapped in one of them. Put them right "
                f"with columns = {{ lon = ..., lat = ... }} in [{stage}]."
            )
        if not _meet([west, south, east, north], roads["box"], reach):
            raise InputError(f"{places} They do not overlap. Check `path` and `crs` in [{stage}].")
    for stage, slack in (("crashes", timedelta()), ("closure", LOG_SLACK)):
        periods = [(files.get(s), extents.get(s, {}).get("period", ())) for s in (stage, "weather")]
        if all(period for _, period in periods):
            check_periods([(f, *map(datetime.fromisoformat, p)) for f, p in periods], slack)


def check_periods(inputs: list[tuple[Any, ...]], slack: timedelta) -> None:
    """Stop if two inputs, each a name and its first and last time, lie over `slack` apart."""
    (_, first, last), (_, start, end) = inputs
    if last + slack < start or end + slack < first:
        one, other = (f"{name} runs from {a:%Y-%m-%d} to {b:%Y-%m-%d}" for name, a, b in inputs)
        raise InputError(
            f"{one}, but {other}. They do not overlap in time. Check `path` and `time_format`, "
            "or leave one of them out."
        )


def _meet(one: list[float], other: list[float], reach: float) -> bool:
    return all(one[i] <= other[i + 2] + reach and other[i] <= one[i + 2] + reach for i in (0, 1))
