"""The `segment_hours` layer, and the layers that sum it up."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from roadgeo.errors import LimitError, SettingsError
from roadgeo.io.frames import without_dictionaries
from roadgeo.io.limits import GEOPACKAGE_ROWS, PREDICTED_HOURS
from roadgeo.io.moments import to_utc
from roadgeo.io.store import Store
from roadgeo.study.context import Context
from roadgeo.study.predictor import Predictor
from roadgeo.study.settings.predict import Predict


def run(context: Context, inputs: None) -> None:
    section = context.settings.predict or Predict()
    check_size(context.store, section.hours)
    predictor = Predictor(context.store)
    fill(context, predictor, hours_of(context.store, predictor, section.start, section.hours))


def check_size(store: Store, hours: int) -> None:
    """Refuse more rows than a GeoPackage should hold."""
    rows = store.count("segments") * hours
    if rows > GEOPACKAGE_ROWS:
        raise LimitError(
            f"{hours:,} hours make {rows:,} rows of segment_hours, and a study holds at most "
            f"{GEOPACKAGE_ROWS:,}. Ask for fewer hours, or write Parquet with "
            "`roadgeo predict -o FOLDER`."
        )


def hours_of(store: Store, predictor: Predictor, start: Any, hours: int) -> pd.DatetimeIndex:
    """The hours from `start`; without one, the last hours that have weather, or else crashes."""
    if hours < 1:
        raise SettingsError(f"hours must be at least 1, not {hours}.")
    if hours > PREDICTED_HOURS:
        raise LimitError(f"At most {PREDICTED_HOURS:,} hours are predicted at once, not {hours:,}.")
    if start is not None:
        return pd.date_range(to_utc(start, store.timezone).floor("h"), periods=hours, freq="h")
    if predictor.weather_field is not None and len(predictor.weather_field.hours):
        last = predictor.weather_field.hours[-1]
    else:
        last = pd.Timestamp(store.records()["crashes"]["extent"]["period"][1]).floor("h")
    return pd.date_range(end=last, periods=hours, freq="h", unit="us")


def describe(predictor: Predictor, times: pd.DatetimeIndex) -> list[str]:
    sentences = [
        f"{len(predictor.segments):,} segments for {len(times):,} hours from "
        f"{times[0]:%Y-%m-%d %H:%M} UTC."
    ]
    if predictor.weather_field is not None:
        if bare := int((~times.isin(predictor.weather_field.hours)).sum()):
            sentences.append(
                f"{bare:,} of those hours have no weather: their weather columns are null, and "
                "their crash risk is that of usual weather."
            )
    return sentences


def fill(context: Context, predictor: Predictor, times: pd.DatetimeIndex) -> None:
    digests: dict[str, list[pd.DataFrame]] = {name: [] for name in predictor.parts}

    def tables() -> Iterator[pa.Table]:
        tiles = list(predictor.tiles(times))
        for tile in context.track(tiles, "Predicting", len(tiles)):
            block = predictor.block(*tile)
            for name, part in predictor.parts.items():
                if (digest := part.digest(block)) is not None:
                    digests[name].append(digest)
            yield without_dictionaries(predictor.table(block))

    context.store.write_batches("segment_hours", tables())
    for sentence in describe(predictor, times):
        context.note(sentence)
    for name, kept in digests.items():
        if kept:
            rows = pd.concat(kept, ignore_index=True)
            made = predictor.parts[name].layers(rows, context.store, predictor.weather_field)
            for layer, frame in made.items():
                context.store.write(layer, frame)
