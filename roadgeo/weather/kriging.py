"""Textbook kriging on projected coordinates, for one set of values or for many hours."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pykrige import OrdinaryKriging
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist

from roadgeo.errors import InputError, SettingsError, suggest
from roadgeo.model import Model
from roadgeo.weather.points import numbers
from roadgeo.weather.system import System
from roadgeo.weather.variogram import binned, pair_semivariances

if TYPE_CHECKING:
    from roadgeo.figures import Figure

_MODELS = {
    name: OrdinaryKriging.variogram_dict[name] for name in ("spherical", "exponential", "gaussian")
}
_TILE = 2048


class Kriging(Model):
    """Ordinary kriging, or kriging with external drift, with one variogram.

    Parameters
    ----------
    variogram
        `"spherical"`, `"exponential"` or `"gaussian"`, as PyKrige defines them.
    partial_sill, range, nugget
        Those left out are fitted to the empirical variogram, with gstat's bins and weights.
    drift
        Columns that the mean depends on linearly.
    """

    def __init__(
        self,
        variogram: str = "spherical",
        partial_sill: float | None = None,
        range: float | None = None,
        nugget: float | None = None,
        drift: Sequence[str] = (),
    ) -> None:
        self.variogram, self.partial_sill, self.range = variogram, partial_sill, range
        self.nugget, self.drift = nugget, drift

    def fit(self, points: pd.DataFrame, values: Any) -> Self:
        """`points` has `x`, `y` and the drift. Points that share a position are averaged.

        `values` is a column's name, a value for each point, or an array of (hours, points). NaN
        marks a missing value.
        """
        if self.variogram not in _MODELS:
            raise SettingsError(
                f"There is no variogram {self.variogram!r}. {suggest(self.variogram, _MODELS)}"
            )
        table = _columns(points, ["x", "y", *self.drift])
        given = (
            _columns(points, [values], gaps=True)[:, 0]
            if isinstance(values, str)
            else np.asarray(values, float)
        )
        if given.shape[-1] != len(points) or np.isnan(given).all():
            raise InputError(f"Kriging needs values at its {len(points)} points.")
        merged = (
            pd.DataFrame(np.c_[table, np.atleast_2d(given).T])
            .groupby([0, 1], sort=False, as_index=False)
            .mean()
        )
        self.points_, values_ = np.hsplit(merged.to_numpy(), [table.shape[1]])
        self.values_ = values_.T.reshape(*given.shape[:-1], -1)
        terms = self._terms(self.points_)
        if np.linalg.matrix_rank(terms) < terms.shape[1]:
            raise InputError("The drift cannot be told from a constant at these points.")
        distance, semivariance = pair_semivariances(
            self.points_[:, :2], _residuals(np.atleast_2d(self.values_), terms)
        )
        reach = np.hypot(*np.ptp(self.points_[:, :2], axis=0))
        self.empirical_ = binned(
            distance, reach / 3 if len(terms) >= 30 else reach, semivariance=semivariance
        )
        self.parameters_ = self._parameters(reach or 1.0)
        return self

    def predict(self, places: pd.DataFrame, *, variance: bool = False) -> Any:
        """Estimates in the shape of the values, and with `variance` the kriging variances too.

        An hour with too few values to settle the drift is NaN.
        """
        system, usable = self._system()
        table = _columns(places, ["x", "y", *self.drift])
        results = [np.empty((len(usable), len(table))) for _ in range(1 + variance)]
        rows = slice(None) if usable.all() else usable
        for tile, basis in self._bases(table):
            results[0][rows, tile] = system.dual[0] @ basis
            if variance:
                results[1][rows, tile] = system.variance(basis, 0.0) * self._sill
        shaped = [self._shaped(each, usable) for each in results]
        return tuple(shaped) if variance else shaped[0]

    def cross_validate(self) -> tuple[np.ndarray, np.ndarray]:
        """The estimate and variance at each distinct point from all the others."""
        system, usable = self._system()
        estimate, variance = np.empty((2, len(usable), system.size))
        errors = system.dual[0, :, : system.size] * system.left_out_variance
        estimate[usable] = np.atleast_2d(self.values_)[usable] - errors
        variance[usable] = system.left_out_variance * self._sill
        return self._shaped(estimate, usable), self._shaped(variance, usable)

    def semivariance(self, distance: np.ndarray) -> np.ndarray:
        return np.where(distance > 0, _MODELS[self.variogram](self.parameters_, distance), 0)

    def summary(self) -> dict[str, Any]:
        names = ("Partial sill", "Range", "Nugget")
        return {"Points": len(self.points_), "Variogram": self.variogram} | dict(
            zip(names, self.parameters_, strict=True)
        )

    def plot(self, kind: str = "variogram") -> Figure:
        from roadgeo.figures import draw
        from roadgeo.weather.plots import fitted_variogram

        return draw({"variogram": fitted_variogram}, kind, self)

    @property
    def _sill(self) -> float:
        return self.parameters_[0] + self.parameters_[2]

    def _parameters(self, reach: float) -> list[float]:
        given = np.array([self.partial_sill, self.range, self.nugget], dtype=float)
        if (given < 0).any() or given[1] == 0 or given[0] + given[2] == 0:
            raise SettingsError(
                "A variogram needs a positive range and sill, and no negative nugget."
            )
        free, bins = np.isnan(given), self.empirical_
        top = bins["semivariance"].max() if bins["semivariance"].max() > 0 else 1e-12
        units, shares = np.array([top, reach, top]), np.array([0.8, 0.25, 0.1])

        def filled(guess: np.ndarray) -> np.ndarray:
            shares[free] = guess
            return np.where(free, shares * units, given)

        def misfit(guess: np.ndarray) -> np.ndarray:
            model = _MODELS[self.variogram](filled(guess), bins["distance"].to_numpy())
            return (
                (model - bins["semivariance"])
                / top
                * bins["pairs"] ** 0.5
                * reach
                / bins["distance"]
            ).to_numpy()

        guess = shares[free]
        if free.any() and len(bins) > free.sum():
            guess = least_squares(misfit, guess, bounds=(np.array([1e-6, 1e-3, 0])[free], 100)).x
        return [float(each) for each in filled(guess)]

    def _terms(self, table: np.ndarray) -> np.ndarray:
        own = self.points_[:, 2:]
        scale = np.where(own.std(axis=0) > 0, own.std(axis=0), 1)
        return np.c_[np.ones(len(table)), (table[:, 2:] - own.mean(axis=0)) / scale]

    def _bases(self, table: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """The negative of a variogram serves as a covariance, as the mean is unknown anyway."""
        for start in range(0, len(table), _TILE):
            part = table[start : start + _TILE]
            near = self.semivariance(cdist(self.points_[:, :2], part[:, :2])) / -self._sill
            yield slice(start, start + _TILE), np.vstack([near, self._terms(part).T])

    def _system(self) -> tuple[System, np.ndarray]:
        values, terms = np.atleast_2d(self.values_), self._terms(self.points_)
        usable = np.linalg.matrix_rank(~np.isnan(values)[..., None] * terms) == terms.shape[1]
        if not usable.any():
            raise InputError("There are too few values to settle the drift.")
        matrix = np.hstack([basis[: len(terms)] for _, basis in self._bases(self.points_)])
        return System(matrix, terms, values[usable][None]), usable

    def _shaped(self, result: np.ndarray, usable: np.ndarray) -> np.ndarray:
        result[~usable] = np.nan
        return result if self.values_.ndim > 1 else result[0]


def _columns(table: pd.DataFrame, names: Sequence[str], *, gaps: bool = False) -> np.ndarray:
    for name in names:
        if name not in table:
            raise InputError(f"There is no column {name!r}. {suggest(name, map(str, table))}")
        if not gaps and not np.isfinite(numbers(table, name)).all():
            raise InputError(f"The column {name!r} has gaps.")
    return np.column_stack([numbers(table, name) for name in names])


def _residuals(values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Each hour's values less their least-squares drift."""
    design = ~np.isnan(values)[..., None] * terms
    return values - (np.linalg.pinv(design) @ np.nan_to_num(values)[..., None])[..., 0] @ terms.T
