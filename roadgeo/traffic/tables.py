"""A fitted topic model, as tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from roadgeo.schema.traffic import BANDS, DAYS

if TYPE_CHECKING:
    from roadgeo.traffic.topics import TopicModel

_BAND_LIMITS = (0.35, 0.6, 0.85)  # Shares of the free speed.
_Z = 1.96


def band(share_of_free_speed: np.ndarray) -> np.ndarray:
    return np.array(BANDS)[np.digitize(share_of_free_speed, _BAND_LIMITS)]


def states(model: TopicModel) -> pd.DataFrame:
    """Means and spreads are those on a road of the network's median free speed and flow."""
    fitted, typical = model.states_, np.nanmedian(model.typical_, axis=0)
    values: dict[str, np.ndarray] = {}
    for at, name in enumerate(model.features_):
        mean, sd = fitted.mean[:, at], fitted.sd[:, at]
        low, centre, high = (fitted.decode(name, mean + z * sd, typical[at]) for z in (-1, 0, 1))
        values |= {f"mean_{name}": centre, f"spread_{name}": (high - low) / 2}
    bands = pd.Series(band(values["mean_speed_kmh"] / max(typical[0], 1)))
    numbered = bands + "_" + (bands.groupby(bands).cumcount() + 1).astype(str)
    counts = _by_link(model).sum(axis=0)
    names = {"state": numbered.where(bands.duplicated(keep=False), bands), "band": bands}
    return pd.DataFrame(names | {"share": counts / counts.sum()} | values)


def mixtures(model: TopicModel) -> pd.DataFrame:
    """Arcsine intervals with continuity correction, on a slot's readings plus its prior's."""
    link, kind, slot = cells = np.nonzero(model.readings_)
    columns = {
        "days": pd.Categorical.from_codes(kind, DAYS if model.weekends else ["all"]),
        "hour": slot * float(model.slot_hours),
        "readings": model.readings_[cells],
        "usual_speed_kmh": model.usual_speeds[cells],
    }
    worth = (model.readings_[cells] + model.prior_).astype(np.float32)
    for name, weight in zip(states(model)["state"], model.weights_[cells].T, strict=True):
        columns[f"weight_{name}"] = weight
        for end, side in (("low", -1), ("high", 1)):
            angle = np.arcsin(np.sqrt((weight + side / (2 * worth)).clip(0, 1)))
            angle += side * _Z / (2 * np.sqrt(worth))
            columns[f"{end}_{name}"] = np.sin(angle.clip(0, np.pi / 2)) ** 2
    return model.links_.keys(link).assign(**columns)


def usual(model: TopicModel) -> pd.DataFrame:
    free, counts = model.typical_[:, 0], _by_link(model)
    read = model.readings_.sum(axis=(1, 2))
    bands = band(
        model.states_.decode("speed_kmh", model.states_.mean[:, 0], free[:, None])
        / free[:, None].clip(1)
    )
    shares = {f"share_{b}": (counts * (bands == b)).sum(axis=1) / read.clip(1) for b in BANDS}
    speeds = np.where(model.readings_ > 0, model.usual_speeds, np.inf).reshape(len(free), -1)
    slowest = speeds.min(axis=1)
    table = model.links_.keys().assign(
        readings=read,
        free_speed_kmh=free,
        **shares,
        slowest_speed_kmh=slowest,
        slowest_hour=speeds.argmin(axis=1) % model.calendar[1] * float(model.slot_hours),
        slowest_band=band(slowest / free.clip(1)),
    )
    return table[read > 0].reset_index(drop=True)


def _by_link(model: TopicModel) -> np.ndarray:
    """Readings by link and state."""
    return np.einsum("lds,ldsk->lk", model.readings_.astype(np.float32), model.weights_)
