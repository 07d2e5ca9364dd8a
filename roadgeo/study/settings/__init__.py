"""`study.toml`, validated. Nothing here imports a heavy library."""

import os
import tomllib
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr, model_validator

from roadgeo.errors import SettingsError
from roadgeo.io.source import Section, Timezone
from roadgeo.study.settings.crashes import Crashes, Risk
from roadgeo.study.settings.planning import Screening, Standby
from roadgeo.study.settings.predict import Predict
from roadgeo.study.settings.roads import Roads
from roadgeo.study.settings.traffic import Traffic
from roadgeo.study.settings.weather import Kriging, Weather
from roadgeo.study.settings.winter import Closure, Friction, Surface

UNKNOWN = "UNKNOWN"
"""What `roadgeo init` writes for a value that only the user can give."""

_NEEDS = {
    "kriging": "weather",
    "crashes": "roads",
    "risk": "crashes",
    "screening": "crashes",
    "standby": "risk",
    "closure": "weather",
    "friction": "weather",
    "surface": "weather",
    "traffic": "roads",
    "predict": "roads",
}


class Settings(Section):
    """The whole of a `study.toml`."""

    output: str = "study.gpkg"
    """The study file. Like every path, it is relative to `study.toml`."""
    title: str | None = None
    """A name for the report and the QGIS project."""
    timezone: Timezone | None = None
    """The local clock, and the zone of input times that name none."""
    seed: int = 0
    """Seeds every random choice: the same inputs and seed give the same results."""

    roads: Roads | None = None
    weather: Weather | None = None
    kriging: Kriging | None = None
    crashes: Crashes | None = None
    risk: Risk | None = None
    screening: Screening | None = None
    standby: Standby | None = None
    closure: Closure | None = None
    friction: Friction | None = None
    surface: Surface | None = None
    traffic: Traffic | None = None
    predict: Predict | None = None

    _folder: Path = PrivateAttr(default=Path())

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.roads is None and self.weather is None:
            raise SettingsError("a study needs a [roads] or a [weather] section.")
        for section, needed in _NEEDS.items():
            if getattr(self, section) is not None and getattr(self, needed) is None:
                raise SettingsError(f"[{section}] needs a [{needed}] section.")
        if self.timezone is None and (self.risk or self.traffic):
            raise SettingsError(
                "rush hours follow the local clock, so name it on the first line, such as "
                'timezone = "America/Denver".'
            )
        return self

    @property
    def study_path(self) -> Path:
        return self._folder / Path(self.output).expanduser()

    @property
    def clock(self) -> str:
        """The zone in which local dates and hours are meant."""
        return self.timezone or "UTC"

    @property
    def held_out_from(self) -> date | datetime | None:
        """The earliest `test_from` of the models that use weather.

        What those models build on, such as the kriging, must not learn from later hours either.
        """
        sections = (self.risk, self.closure, self.friction, self.surface)
        return min((s.test_from for s in sections if s and s.test_from), key=str, default=None)


def load_settings(path: str | os.PathLike[str]) -> Settings:
    file = Path(path)
    try:
        given = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot read {file}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(f"{file} is not valid TOML in UTF-8: {error}.") from None
    if unknown := list(_unknown_keys(given)):
        raise SettingsError(f"{file.name}: replace {UNKNOWN} in {', '.join(unknown)}.")
    settings = Settings.parse(given, folder=file.absolute().parent, origin=file.name)
    settings._folder = file.absolute().parent
    return settings


def _unknown_keys(value: Any, place: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _unknown_keys(item, place)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in ("where", "missing"):  # There it may be a word of the user's own files.
                yield from _unknown_keys(item, f"{place}.{key}" if place else key)
    elif value == UNKNOWN:
        yield place
