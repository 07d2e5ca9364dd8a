"""The stages of a run, in order.

Each is the module of its name in this package, imported only when it is needed. It defines:

- `read(context)`, if it has input files: reads and checks them, without the store. Every stage
  reads before any stage runs, so a bad file stops the run before long work.
- `run(context, inputs)`: writes its layers, models and scores. `inputs` is what `read` returned.
- `hourly(store)`, if it adds columns to `segment_hours`: a `roadgeo.study.blocks.Part`, or None.
- `model(store)`, if it fits one: the fitted model, for `Study.model`.
- `PLOTS`, if it has any: for each name a function `(store, **options) -> Figure`, for
  `Study.plot`, and `REPORT_PLOTS`, the names and captions of those that the report shows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from operator import attrgetter
from types import ModuleType

from roadgeo.study.settings import Settings


@dataclass(frozen=True)
class Stage:
    """A stage runs again when its section, its files or a stage that it `uses` has changed."""

    name: str
    title: str
    uses: tuple[str, ...] = ()
    implied: Callable[[Settings], object] = lambda settings: False
    """Whether it runs even without a section of its own."""
    heeds: Callable[[Settings], object] = lambda settings: None
    """What it depends on in other sections."""

    def wanted(self, settings: Settings) -> bool:
        return getattr(settings, self.name) is not None or bool(self.implied(settings))

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.name}")


def _crashes_held_out(settings: Settings) -> object:
    return [section and section.test_from for section in (settings.risk, settings.screening)]


_held_out = attrgetter("held_out_from")
_WEATHER = ("roads", "weather", "kriging")
_MODELS = (*_WEATHER, "surface", "closure", "friction", "risk")

STAGES = {
    stage.name: stage
    for stage in (
        Stage("roads", "Road segments"),
        Stage("weather", "Station readings", ("roads",)),
        Stage(
            "kriging", "Weather on segments", ("roads", "weather"), lambda s: s.weather, _held_out
        ),
        Stage(
            "surface",
            "Road surface temperature",
            _WEATHER,
            lambda s: s.closure or s.friction,
            _held_out,
        ),
        Stage("closure", "Closure advice", (*_WEATHER, "surface")),
        Stage("friction", "Friction", (*_WEATHER, "surface")),
        Stage("crashes", "Crashes", ("roads",), heeds=_crashes_held_out),
        Stage("risk", "Crash risk", (*_WEATHER, "crashes")),
        Stage("screening", "Network screening", ("roads", "crashes", "risk"), lambda s: s.risk),
        Stage("standby", "Standby sites", ("roads", "risk")),
        Stage("traffic", "Traffic incidents", ("roads",)),
        Stage("predict", "Hourly results", _MODELS, lambda s: s.roads and (s.weather or s.risk)),
    )
}
