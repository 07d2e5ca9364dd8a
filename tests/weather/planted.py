"""Simulated stations in hills, with a temperature whose truth is known everywhere."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-10", tz="UTC")


def hours(count, start=START):
    return pd.date_range(start, periods=count, freq="h")


def places(count, seed=0, span=1.0):
    rng = np.random.default_rng(seed)
    lon, lat = -112 + span * rng.random(count), 40 + span * rng.random(count)
    names = [f"s{n:04}" for n in range(count)]
    return pd.DataFrame(
        {"station": names, "lon": lon, "lat": lat, "elevation_m": rng.uniform(1200, 2600, count)}
    )


def temperature(where, count):
    """Shape (hours, places). Every other day has an inversion in the lowest few hundred metres."""
    waves = np.random.default_rng(99).normal(0, 1.5, (count, 3))
    lon, lat, up = (
        where["lon"].to_numpy(),
        where["lat"].to_numpy(),
        (where["elevation_m"].to_numpy() - 1200) / 1000,
    )
    inversion = 9.0 * (np.arange(count) // 24 % 2)[:, None] * np.exp(-up / 0.35)
    return waves @ [np.ones(len(where)), np.sin(3 * lon), np.cos(3 * lat)] - 6.5 * up - inversion


def table(stations, **variables):
    """Long rows from arrays that broadcast to (hours, stations)."""
    shape = np.broadcast_shapes((1, len(stations)), *(np.shape(v) for v in variables.values()))
    columns = {name: np.broadcast_to(values, shape).ravel() for name, values in variables.items()}
    ids = np.tile(stations["station"].to_numpy(), shape[0])
    return pd.DataFrame({"station": ids, "time": hours(shape[0]).repeat(len(stations)), **columns})


def noisy(stations, count, gaps=0.15, seed=1):
    rng = np.random.default_rng(seed)
    values = temperature(stations, count) + rng.normal(0, 0.4, (count, len(stations)))
    return np.where(rng.random(values.shape) < gaps, np.nan, values)
