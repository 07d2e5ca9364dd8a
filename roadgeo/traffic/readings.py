"""Checking readings, and pooling them into time steps."""

import numpy as np
import pandas as pd

from roadgeo.errors import InputError
from roadgeo.traffic.links import directions, is_backward
from roadgeo.traffic.states import FEATURES

CHUNK = 2**18
"""Rows worked on at once, where each needs a value for every state."""
KEYS = ["segment_id", "direction", "time"]


def chunks(size: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, max(size, 1), CHUNK)]


def check(readings: pd.DataFrame) -> None:
    for name in ("segment_id", "time", "speed_kmh"):
        if name not in readings:
            raise InputError(f"Readings need segment_id, time and speed_kmh; these lack {name}.")
    check_times(readings)


def check_times(frame: pd.DataFrame, name: str = "time") -> None:
    if name not in frame or not isinstance(frame[name].dtype, pd.DatetimeTZDtype):
        raise InputError(f"`{name}` must be a column of times with a zone, such as UTC.")


def usable(readings: pd.DataFrame) -> pd.DataFrame:
    """The readings that have a segment, a time and a possible speed."""
    check(readings)
    speed = numbers(readings["speed_kmh"])
    kept = readings["segment_id"].notna() & readings["time"].notna() & ~np.isnan(speed)
    return readings if kept.all() else readings[kept]


def numbers(column: pd.Series) -> np.ndarray:
    """Values as floats, with NaN for those that are missing, negative or infinite."""
    values = column.to_numpy(np.float32, na_value=np.nan)
    return np.where((values >= 0) & (values < np.inf), values, np.nan)


def seconds(times: pd.Series) -> np.ndarray:
    """Seconds since 1970."""
    return times.dt.as_unit("us").astype("int64").to_numpy() / 1e6


def step_end(times: pd.Series, step_minutes: float) -> pd.Series:
    return times.dt.tz_convert("UTC").dt.as_unit("us").dt.ceil(pd.Timedelta(minutes=step_minutes))


def folds(times: pd.Series, timezone: str) -> np.ndarray:
    """Local days, dealt out in turn to four folds; hours, with under a day and a half."""
    clock = times.dt.tz_convert(timezone).dt.tz_localize(None)
    unit = "D" if clock.max() - clock.min() >= pd.Timedelta(hours=36) else "h"
    return pd.factorize(clock.dt.floor(unit), sort=True)[0] % 4


def pool(readings: pd.DataFrame, step_minutes: float) -> pd.DataFrame:
    """The mean of each link's readings in each step, timed at its end and in order of time."""
    readings = usable(readings)
    values = {name: numbers(readings[name]) for name in FEATURES if name in readings}
    keys = {
        "time": step_end(readings["time"], step_minutes).array,
        "segment_id": readings["segment_id"].array,
        "direction": directions(is_backward(readings)),
    }
    # Sums of float32 values are exact in float64, so the order of the rows does not matter.
    table = pd.DataFrame(keys | {name: each.astype(float) for name, each in values.items()})
    pooled = table.groupby(list(keys), observed=True).mean().astype(np.float32)
    return pooled.reset_index()[[*KEYS, *values]]


def reading_interval(links: np.ndarray, moments: np.ndarray) -> float:
    """The seconds between a link's readings, which are in order of time, when none is missed."""
    gaps = pd.Series(moments[:CHUNK]).groupby(links[:CHUNK]).diff().dropna()
    return min(float(gaps.quantile(0.25)), 3600.0) if len(gaps) else 300.0
