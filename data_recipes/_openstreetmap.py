"""A place's boundary from Nominatim, and its roads from a Geofabrik extract."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import osmium
import shapely
from _download import Downloader, Flawed, load_json, say
from shapely.geometry import shape

from roadgeo.errors import InputError


def boundary(web: Downloader, place: str) -> shapely.Geometry:
    """The best match of a name that is an area."""
    query = {"q": place, "format": "geojson", "polygon_geojson": 1, "limit": 10}
    file = web.file("place.json", f"{web.services['nominatim']}/search", query, check=load_json)
    for feature in load_json(file)["features"]:
        if feature["geometry"]["type"].endswith("Polygon"):
            say(f"Area: {feature['properties']['display_name']}")
            return shapely.make_valid(shape(feature["geometry"]))
    raise InputError(f"OpenStreetMap has no area named {place!r}. Give its corners with --box.")


def roads(web: Downloader, area: shapely.Geometry) -> Path:
    """An OpenStreetMap file of the highways that have a point in the area."""
    url = _smallest_extract(web, area)

    def check(part: Path) -> None:
        stated = web.answer(f"{url}.md5", None, lambda content: content[:32].decode())
        with part.open("rb") as file:
            if hashlib.file_digest(file, "md5").hexdigest() != stated:
                raise Flawed("the extract does not match its checksum")

    extract = web.file(url.rpartition("/")[2], url, check=check)
    request = [extract.name, extract.stat().st_mtime, area.wkb_hex]
    return web.cached("roads.osm.pbf", request, lambda part: _clip(extract, area, part))


def _smallest_extract(web: Downloader, area: shapely.Geometry) -> str:
    index = web.file("regions.json", f"{web.services['geofabrik']}/index-v1.json", check=load_json)
    regions = [
        (shapely.make_valid(shape(each["geometry"])), each["properties"]["urls"]["pbf"])
        for each in load_json(index)["features"]
    ]
    # Regions have coarse outlines, so a sliver may lie outside the right one.
    holding = [(r.area, url) for r, url in regions if (r & area).area >= 0.995 * area.area]
    if not holding:
        raise InputError("No Geofabrik extract holds the whole area. Choose a smaller one.")
    return str(min(holding)[1])


def _clip(extract: Path, area: shapely.Geometry, target: Path) -> None:
    west, south, east, north = area.bounds
    shapely.prepare(area)
    ways = (
        osmium.FileProcessor(extract, osmium.osm.NODE | osmium.osm.WAY)
        .with_locations()
        .with_filter(osmium.filter.EntityFilter(osmium.osm.WAY))
        .with_filter(osmium.filter.KeyFilter("highway"))
    )
    with osmium.BackReferenceWriter(target, extract, overwrite=True, remove_tags=False) as writer:
        for way in cast(Iterable[osmium.osm.Way], ways):
            points = ((node.lon, node.lat) for node in way.nodes if node.location.valid())
            if any(
                west <= x <= east and south <= y <= north and shapely.intersects_xy(area, x, y)
                for x, y in points
            ):
                writer.add_way(way)
