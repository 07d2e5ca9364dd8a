"""The command line that the download recipes share."""

import argparse
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import _openstreetmap
import geopandas as gpd
import shapely
from _download import SERVICES, Downloader, say
from _recipe import write_study

import roadgeo
from roadgeo.errors import InputError, RoadgeoError, suggest


@dataclass(frozen=True)
class Job:
    """What was asked of a recipe."""

    web: Downloader
    folder: Path
    area: shapely.Geometry
    whole: bool
    """The area is all that the crash records cover."""
    years: range
    stations: int
    arguments: argparse.Namespace

    def crashes(self, rows: gpd.GeoDataFrame) -> Path:
        """Write the area's crashes. One without a position counts only for the whole area."""
        kept = rows if self.whole else rows[rows.intersects(self.area)]
        if kept.empty:
            raise InputError(f"None of the publisher's {len(rows):,} crashes lies in the area.")
        say(f"{len(kept):,} of {len(rows):,} crashes are in the area.")
        kept.drop(columns="geometry").to_csv(self.folder / "crashes.csv", index=False)
        return self.folder / "crashes.csv"


def download_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("-o", "--output", type=Path, help="the folder to write into")
    add("--run", action="store_true", help="go on to the finished GeoPackage")
    add("--refresh", action="store_true", help="download again what is cached")
    add("--pause", type=float, default=1, metavar="SECONDS", help="between requests (default: 1)")
    add(
        "--service",
        type=_service,
        action="append",
        default=[],
        metavar="NAME=URL",
        help=f"another address for one of: {', '.join(SERVICES)}",
    )
    return parser


def area_parser(
    description: str | None, *, last_year: int | None = None
) -> argparse.ArgumentParser:
    parser = download_parser(description)
    last = last_year or date.today().year - 1
    add = parser.add_argument
    add("place", nargs="?", help="the name of a city, county or district")
    add("--box", type=float, nargs=4, metavar=("WEST", "SOUTH", "EAST", "NORTH"), help="in degrees")
    add(
        "--years",
        type=_years,
        default=range(last - 2, last + 1),
        metavar="FIRST-LAST",
        help=f"default: {last - 2}-{last}",
    )
    add("--stations", type=int, default=12, help="the most stations of each kind (default: 12)")
    return parser


def downloader(arguments: argparse.Namespace, folder: Path) -> Downloader:
    services = SERVICES | dict(arguments.service)
    return Downloader(folder / "downloads", services, max(arguments.pause, 0), arguments.refresh)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (RoadgeoError, OSError) as error:
        sys.exit(f"Error: {error}")


def make_study(
    parser: argparse.ArgumentParser,
    argv: Sequence[str] | None,
    sections: Callable[[Job], dict[str, Any]],
    *,
    region: str | None = None,
    region_is_default: bool = False,
) -> None:
    """Write the `study.toml` of the `sections` for the area asked for, which lies in `region`."""
    arguments = parser.parse_args(argv)
    named = bool(arguments.place or arguments.box)
    if not named and not region_is_default:
        parser.error("name a place, or give --box")
    if arguments.box:
        west, south, east, north = arguments.box
        if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
            parser.error("--box takes degrees in the order west, south, east, north")
    title = arguments.place or ("Study" if arguments.box else str(region))
    folder = arguments.output or Path(re.sub(r"\W+", "_", title.lower()).strip("_"))
    with plain_errors():
        folder.mkdir(parents=True, exist_ok=True)
        web = downloader(arguments, folder)
        name, box = ", ".join(filter(None, [arguments.place, region])), arguments.box
        try:
            area = shapely.box(*box) if box else _openstreetmap.boundary(web, name)
            job = Job(web, folder, area, not named, arguments.years, arguments.stations, arguments)
            settings = {"title": title} | sections(job)
        except KeyError as error:
            raise InputError(f"A publisher has changed its format: {error} is missing.") from None
        if "crashes" in settings:
            last = {"test_from": date(job.years[-1], 1, 1), "refit": True}
            settings.setdefault("risk", last if len(job.years) > 1 else {})
        path = write_study(folder, _relative(settings, folder))
        if arguments.run:
            print(roadgeo.run(path).path)


def _relative(value: Any, folder: Path) -> Any:
    """Settings in which files of the study's folder are named from there, so that it can move."""
    if isinstance(value, dict):
        return {key: _relative(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_relative(item, folder) for item in value]
    if isinstance(value, Path):
        inside = value.is_relative_to(folder)
        return (value.relative_to(folder) if inside else value.absolute()).as_posix()
    return value


def _service(text: str) -> tuple[str, str]:
    name, _, url = text.partition("=")
    if name not in SERVICES:
        raise argparse.ArgumentTypeError(f"{name!r} is not a service. {suggest(name, SERVICES)}")
    if not url.startswith(("http://", "https://")):
        raise argparse.ArgumentTypeError(f"write it as {name}=https://...")
    return name, url.rstrip("/")


def _years(text: str) -> range:
    found = re.fullmatch(r"(\d{4})(?:-(\d{4}))?", text)
    years = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
    if not years or years[-1] > date.today().year:
        raise argparse.ArgumentTypeError("write past years, like 2023 or 2021-2023")
    return years
