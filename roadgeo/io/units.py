"""Units as files and users write them."""

import re
from functools import cache
from typing import Any

import numpy as np

# Spellings that pint does not know, or takes for something else (coulomb, farad, kilotonne).
_SPELLINGS = {
    "degC": ("c", "°c", "ºc", "\ufffdc", "deg c", "degc", "celsius"),
    "degF": ("f", "°f", "ºf", "\ufffdf", "deg f", "degf", "fahrenheit"),
    "kelvin": ("k", "°k"),
    "km/h": ("kmh", "kph", "km/h", "km/hr"),
    "knot": ("kt", "kts", "kn"),
    "m/s": ("mps", "m s-1"),
    "kJ/m**2": ("kj/m²", "kj/m2", "kj/m\ufffd"),
    "percent": ("%", "pct"),
    "degree": ("°", "deg"),
}
_PINT_NAMES = {word: unit for unit, words in _SPELLINGS.items() for word in words}


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@cache
def conversion(unit: str, target: str | None) -> tuple[float, float] | None:
    """The scale and offset from `unit`, such as `"0.1 mm"`, to `target`; None if there is none."""
    parts = (
        re.fullmatch(r"(\d*\.?\d+)?s?\s*\*?\s*(.*)", unit.strip()) if unit[:1].isdigit() else None
    )
    factor, name = (float(parts[1]), parts[2]) if parts else (1.0, unit.strip())
    name = _PINT_NAMES.get(name.casefold(), name)
    name = re.sub(r"(?<=m)2$", "**2", name)
    if name in (target, ""):
        return factor, 0.0
    if len(name) > 40 or re.search(r"\d\d|\d\W*(\*\*|\^)", name):
        return None
    # Hourly amounts are often given as rates, and sunshine as the energy of an hour.
    for spelling in (name, name.lower(), f"({name}) * hour", f"({name}) / hour"):
        if "hour" in spelling.removeprefix(name) and target not in ("mm", "W/m**2"):
            break
        try:
            zero, one = _registry().Quantity(np.array([0.0, 1.0]), spelling).m_as(target or "")
        except Exception:  # pint's parser raises errors of many types.
            continue
        return float(f"{(one - zero) * factor:.12g}"), float(zero)
    return None


def convert(values: Any, unit: str, target: str | None) -> Any:
    """Values in `unit` as values in `target`, free of floating-point dust."""
    if (found := conversion(unit, target)) is None:
        raise ValueError(f"{unit!r} cannot be converted to {target}")
    return values if found == (1, 0) else np.round(values * found[0] + found[1], 9)
