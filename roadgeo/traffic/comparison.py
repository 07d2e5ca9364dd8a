"""Every detector on one data set."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
from sklearn.base import clone

from roadgeo.traffic.detector import METHODS, IncidentDetector
from roadgeo.traffic.readings import KEYS
from roadgeo.traffic.scoring import Labels, evaluate
from roadgeo.traffic.topics import TopicModel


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
    for name, other in _rivals(detector, training, segments):
        theirs = scores[KEYS].merge(other.score(test), how="left", on=KEYS)
        found[name] = evaluate(theirs["score"].to_numpy(), labels)
    return pd.DataFrame(found).T.rename_axis("model")


def _rivals(
    detector: IncidentDetector, training: pd.DataFrame, segments: pd.DataFrame | None
) -> Iterator[tuple[str, IncidentDetector]]:
    for method in METHODS:
        if method != detector.method:
            # The z-score makes no use of the topic model, so the least one will do.
            topics = TopicModel(1, prior=0) if method == "z_score" else None
            rival = clone(detector).set_params(method=method, topics=topics)
            fit = rival.fit if method == "combined" else rival.fit_usual
            yield method, fit(training, segments)
    if detector.method == "combined" and detector.known_incidents_:
        yield "combined_without_log", clone(detector).fit(training, segments)
