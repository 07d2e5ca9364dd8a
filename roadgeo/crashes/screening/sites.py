"""The estimates that segments and intersections share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from roadgeo.crashes.screening.bayes import empirical_bayes, severity_shares
from roadgeo.crashes.screening.similar import overdispersion, predict_from_others
from roadgeo.errors import InputError
from roadgeo.schema.crashes import SEVERITY


@dataclass(frozen=True)
class Placed:
    """Each crash's `site` (-1 for none), `share` along its segment, and `severity` code or -1."""

    site: np.ndarray
    share: np.ndarray
    severity: np.ndarray

    @classmethod
    def on(cls, segments: pd.DataFrame, crashes: pd.DataFrame, covered: np.ndarray) -> Self:
        """The crashes on covered segments, whose rows are the sites, in a fixed order."""
        crashes = crashes.dropna(subset="segment_id")
        rows = pd.Index(segments["segment_id"]).get_indexer(crashes["segment_id"].astype("int64"))
        if (rows < 0).any():
            raise InputError(f"{(rows < 0).sum():,} crashes name a segment that is not there.")
        given = crashes.reindex(columns=["along_m", "severity"])
        share = given["along_m"].astype(float) / segments.length.to_numpy()[rows]
        severity = pd.Index(SEVERITY.categories).get_indexer(given["severity"].astype("str"))
        columns = rows, share.fillna(0.5).clip(0, 1).to_numpy(), severity
        order = np.lexsort(columns)
        return cls(*(column[order[covered[rows[order]]]] for column in columns))

    def at(self, sites: np.ndarray) -> Self:
        return replace(self, site=sites)

    def count(self, size: int, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.site + 1, weights, size + 1)[1:]

    def by_severity(self, size: int) -> np.ndarray:
        codes = range(len(SEVERITY.categories))
        return np.column_stack([self.count(size, self.severity == code) for code in codes])


@dataclass(frozen=True)
class Sites:
    """Sites with their stable `ids`, road classes, measures of size, and other features."""

    ids: np.ndarray
    kinds: pd.Series
    sizes: pd.DataFrame
    features: pd.DataFrame
    screened: np.ndarray

    def estimates(self, crashes: Placed, weights: np.ndarray | None, seed: int) -> pd.DataFrame:
        counts, usable = crashes.count(len(self.ids)), self.screened
        predicted = predict_from_others(
            counts, self.sizes, self.features, ids=self.ids, usable=usable, seed=seed
        )
        spread = np.where(usable, overdispersion(counts, predicted, usable), np.nan)
        table = empirical_bayes(counts, predicted, spread)
        table = table.fillna({"expected": table["predicted"], "excess": 0})
        if weights is None:
            return table.assign(mean_weight=1.0)
        mixes, kinds = crashes.by_severity(len(counts)), pd.factorize(self.kinds)[0]
        usual, own = (shares @ weights for shares in severity_shares(mixes, kinds))
        return table.assign(
            mean_weight=own,
            weighted_observed=mixes @ weights + (counts - mixes.sum(axis=1)) * usual,
            weighted_expected=table["expected"] * own,
            weighted_excess=table["expected"] * own - predicted * usual,
        )


def later_counts(later: Placed | None, size: int) -> pd.api.extensions.ExtensionArray:
    return pd.array([None] * size if later is None else later.count(size), "Int64")
