"""The check that a study's inputs are about the same place and time."""

from typing import Any

from roadgeo.errors import InputError

# How far, in degrees, an input may lie from the roads: a station can be a good way off.
_REACH = {"weather": 3.0, "crashes": 0.02, "traffic": 0.02}


def check_overlap(extents: dict[str, dict[str, Any]], files: dict[str, str]) -> None:
    """Stop if an input misses the roads, or the crashes miss the weather's period."""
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
    weather, crashes = (extents.get(stage, {}).get("period") for stage in ("weather", "crashes"))
    if weather and crashes and (weather[1] < crashes[0] or crashes[1] < weather[0]):
        raise InputError(
            f"{files['crashes']} runs from {crashes[0][:10]} to {crashes[1][:10]}, but "
            f"{files['weather']} from {weather[0][:10]} to {weather[1][:10]}. They do not overlap "
            "in time. Check `path` and `time_format`, or leave [weather] out."
        )


def _meet(one: list[float], other: list[float], reach: float) -> bool:
    return all(one[i] <= other[i + 2] + reach and other[i] <= one[i + 2] + reach for i in (0, 1))
