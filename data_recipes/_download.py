"""Downloads that are cached, retried, and kept only when they are whole."""

import hashlib
import io
import json
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import geopandas as gpd
import pandas as pd
import requests

from roadgeo import __version__
from roadgeo.errors import InputError

T = TypeVar("T")
Query = Mapping[str, Any]

SERVICES = {
    "nominatim": "https://nominatim.openstreetmap.org",
    "geofabrik": "https://download.geofabrik.de",
    "noaa": "https://www.ncei.noaa.gov/oa/global-historical-climatology-network/hourly",
    "mesonet": "https://mesonet.agron.iastate.edu",
    "open-meteo": "https://api.open-meteo.com",
    "dft": "https://data.dft.gov.uk/road-accidents-safety-data",
    "ugrc": "https://services1.arcgis.com/99lidPhWCzftIe9K/ArcGIS/rest/services",
    "udot": "https://services.arcgis.com/pA2nEVnB6tquxgOW/arcgis/rest/services",
    "new-york": "https://data.cityofnewyork.us",
    "chicago": "https://data.cityofchicago.org",
}
ATTEMPTS = 7
LONGEST_WAIT_S = 300
# Socrata answers 202 while a query is still running.
PASSING_STATUSES = (202, 408, 429, 500, 502, 503, 504)


class NotPublished(InputError):
    """The publisher has no such file."""


class Flawed(Exception):
    """An answer that may be right when asked for again, after `wait` seconds."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


def say(sentence: str) -> None:
    """Report progress. Standard output is kept for the path of the result."""
    print(sentence, file=sys.stderr)


def end_of(year: int) -> datetime:
    return datetime(year + 1, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Downloader:
    """Fetches into `folder`, under names that differ for every request.

    A download is used again unless `refresh` is set, or it was made before `final`, the time
    until which its data can still grow.
    """

    folder: Path
    services: Mapping[str, str]
    pause: float = 1
    refresh: bool = False

    def file(
        self,
        name: str,
        url: str,
        query: Query | None = None,
        *,
        check: Callable[[Path], object],
        final: datetime | None = None,
    ) -> Path:
        """A cached file. `check` raises `Flawed` or `ValueError` unless it is sound."""
        return self.cached(
            name, [url, query], lambda p: self.save(p, url, query, check=check), final
        )

    def save(
        self, path: Path, url: str, query: Query | None = None, *, check: Callable[[Path], object]
    ) -> None:
        def fetch() -> None:
            with path.open("wb") as out:
                self._get(url, query, out)
            check(path)

        self._retry(url, fetch)

    def answer(self, url: str, query: Query | None, parse: Callable[[bytes], T]) -> T:
        """A small answer, which is not cached. One that cannot be parsed is asked for again."""

        def fetch() -> T:
            self._get(url, query, out := io.BytesIO())
            return parse(out.getvalue())

        return self._retry(url, fetch)

    def table(
        self,
        name: str,
        request: object,
        *,
        count: Callable[[], int],
        page: Callable[[int], gpd.GeoDataFrame],
        key: str,
        final: datetime | None = None,
    ) -> gpd.GeoDataFrame:
        """Every `page(offset)`, if they hold each `key` once and as many as `count()` says."""

        def fetch(part: Path) -> None:
            for _ in range(2):  # A nightly update can shift rows between pages.
                stated, pages = count(), [page(0)]
                while len(pages[-1]) and (offset := sum(map(len, pages))) <= stated:
                    pages.append(page(offset))
                rows = pd.concat([each for each in pages if len(each)] or pages)
                if len(rows) == rows[key].nunique() == stated:
                    rows.to_parquet(part, index=False)
                    return
            raise InputError(
                f"The publisher counts {stated:,} rows of {name}, but sent {len(rows):,}, of which "
                f"{rows[key].nunique():,} differ. Try again later."
            )

        return gpd.read_parquet(self.cached(f"{name}.parquet", request, fetch, final))

    def cached(
        self,
        name: str,
        request: object,
        fetch: Callable[[Path], None],
        final: datetime | None = None,
    ) -> Path:
        """The file for a request, which `fetch` writes if it is not there."""
        stem, _, suffix = name.partition(".")
        digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:10]
        path = self.folder / f"{stem}-{digest}.{suffix}"
        since = final.timestamp() if final else 0
        if self.refresh or not path.exists() or path.stat().st_mtime < since:
            say(f"Getting {name}")
            self.folder.mkdir(parents=True, exist_ok=True)
            part = path.with_name(f".{path.name}")
            try:
                fetch(part)
                part.replace(path)
            finally:
                part.unlink(missing_ok=True)
        return path

    def _retry(self, url: str, fetch: Callable[[], T]) -> T:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return fetch()
            except InputError:
                raise
            except (Flawed, requests.RequestException, ValueError) as error:
                problem = error
            if attempt < ATTEMPTS:
                wait = max(self.pause * 2**attempt, getattr(problem, "wait", 0))
                say(f"  {str(problem)[:200]}; trying again in {wait:g} s")
                time.sleep(wait)
        raise InputError(
            f"{url} failed {ATTEMPTS} times: {str(problem)[:300]}. Run the recipe again later; "
            "finished downloads are kept."
        )

    def _get(self, url: str, query: Query | None, out: BinaryIO) -> None:
        time.sleep(self.pause)
        headers = {"User-Agent": f"roadgeo/{__version__} (data recipes)"}
        with requests.get(url, query, headers=headers, stream=True, timeout=(20, 300)) as response:
            status = f"HTTP {response.status_code}"
            if response.status_code in PASSING_STATUSES:
                wait = response.headers.get("Retry-After", "")
                raise Flawed(status, min(int(wait), LONGEST_WAIT_S) if wait.isdigit() else 0)
            if response.status_code == 404:
                raise NotPublished(f"{url} is not there ({status}).")
            if response.status_code != 200:
                raise InputError(f"{url} was refused ({status}): {response.text[:300]}")
            for chunk in response.iter_content(1 << 20):
                out.write(chunk)


def begins_with(*starts: str) -> Callable[[Path], None]:
    """A check that a text file is the table asked for, and not an error page."""

    def check(path: Path) -> None:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            first = file.readline(200)
        if not first.lstrip('"').lower().startswith(tuple(each.lower() for each in starts)):
            raise Flawed(f"the answer begins {first[:60]!r}")

    return check


def load_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
