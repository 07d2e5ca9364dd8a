"""Every detector on one data set."""

from __future__ import annotations

import pandas as pd
from sklearn.base import clone

from roadgeo.traffic.detector import METHODS, IncidentDetector
from roadgeo.traffic.readings import KEYS
from roadgeo.traffic.scoring import Labels, evaluate


def compare_detectors(
    detector: IncidentDetector,
    training: pd.DataFrame,
    test: pd.DataFrame,
    incidents: pd.DataFrame,
    segments: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """A row of measures for a fitted detector, and for every other method with its defaults.

    The others are fitted to the same `training` readings without the log. If the detector
    learned from a log, `"combined_without_log"` shows what that gained.
    """
    scores = detector.score(test)
    labels = Labels.of(scores, incidents)
    found = {str(detector.method): evaluate(scores["score"].to_numpy(), labels)}
    for name, other in _rivals(detector, training, segments).items():
        theirs = scores[KEYS].merge(other.score(test), how="left", on=KEYS)
        found.setdefault(name, evaluate(theirs["score"].to_numpy(), labels))
    return pd.DataFrame(found).T.rename_axis("model")


def _rivals(
    detector: IncidentDetector, training: pd.DataFrame, segments: pd.DataFrame | None
) -> dict[str, IncidentDetector]:
    blank = clone(detector).set_params(topics=None)
    rivals = {}
    for method in METHODS:
        if method != detector.method:
            rivals[str(method)] = (
                clone(blank).set_params(method=method).fit_usual(training, segments)
            )
    if detector.method == "combined" and detector.known_incidents_:
        rivals["combined_without_log"] = clone(detector).fit_usual(training, segments)
    return rivals
