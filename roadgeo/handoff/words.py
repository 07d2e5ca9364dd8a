"""Columns, numbers and times as a reader sees them."""

import re
from datetime import datetime
from math import isfinite
from zoneinfo import ZoneInfo

from roadgeo.schema import describe

_UNITS = {"degC": "°C", "degree": "°", "percent": "%", "**2": "²"}
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def unit_of(column: str, layer: str | None = None) -> str:
    known = describe(column, layer) or describe(column)
    unit = (known and known.unit) or ""
    for written, shown in _UNITS.items():
        unit = unit.replace(written, shown)
    return unit


def label_of(column: str, layer: str | None = None) -> str:
    """A column's label with its unit. A user's own column keeps its name."""
    known = describe(column, layer) or describe(column)
    if known is None:
        return column
    return f"{known.label} ({unit})" if (unit := unit_of(column, layer)) else known.label


def number(value: float, digits: int = 3) -> str:
    """A few significant digits, or all the whole ones, and no exponent unless it is tiny."""
    if not isfinite(value):
        return ""
    text = f"{value:,.0f}" if abs(value) >= 999.5 else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers, with enough digits to tell them apart."""
    digits = next((n for n in (3, 4, 5) if number(first, n) != number(second, n)), 3)
    return number(first, digits), number(second, digits)


def local_time(moment: str | datetime, timezone: str) -> str:
    """An instant on the study's clock."""
    instant = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    local = instant.astimezone(ZoneInfo(timezone))
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M}"


def printable(text: object) -> str:
    """Text without the control characters that XML, spreadsheets and fonts have no place for."""
    return _CONTROLS.sub("", str(text))


def written(value: object, timezone: str) -> str:
    """Any cell's value."""
    if isinstance(value, datetime):
        return local_time(value, timezone)
    if isinstance(value, float):
        return number(value)
    return "" if value is None else printable(value)
