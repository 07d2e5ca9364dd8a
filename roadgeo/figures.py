"""The look that all plots share. Figures are made without pyplot, so no global state changes."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from roadgeo.errors import SettingsError, suggest

if TYPE_CHECKING:
    from matplotlib.figure import Figure
else:  # For annotations: a run that draws nothing should not wait for matplotlib.
    Figure = Any

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW, GREY = "#CC79A7", "#56B4E9", "#F0E442", "#8C8C8C"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, YELLOW)


def subplots(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (7, 4), **options: Any
) -> tuple[Figure, Any]:
    """A figure of `size` inches and its axes, as from `pyplot.subplots`."""
    import matplotlib.figure

    figure = matplotlib.figure.Figure(figsize=size, layout="constrained")
    vars(figure)["_repr_png_"] = partial(_png, figure)  # Shows it in a notebook.
    axes = figure.subplots(rows, columns, **options)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_prop_cycle(color=COLOURS)
    return figure, axes


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def literal(text: object) -> str:
    """A user's text, kept from being read as matplotlib's math markup."""
    return str(text).replace("$", r"\$")


def draw(plots: Mapping[str, Callable[..., Figure]], kind: str, *args: Any, **more: Any) -> Figure:
    """Draw the plot of that kind, or say which kinds there are."""
    if kind not in plots:
        raise SettingsError(f"There is no plot {kind!r}. {suggest(kind, plots)}")
    return plots[kind](*args, **more)
