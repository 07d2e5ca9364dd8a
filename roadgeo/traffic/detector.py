"""Incident detection: scores, alarms at a chosen false-alarm rate, and incidents."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from roadgeo.errors import InputError, SettingsError, suggest
from roadgeo.model import Model
from roadgeo.traffic.baselines import RobustZ, windowed_divergence
from roadgeo.traffic.incidents import merge_alarms
from roadgeo.traffic.learning import learn_weights
from roadgeo.traffic.links import Links
from roadgeo.traffic.readings import KEYS, folds, pool, reading_interval, seconds, usable
from roadgeo.traffic.scoring import Labels
from roadgeo.traffic.signals import WEIGHTS, Signals, balanced_weights, blank_memory
from roadgeo.traffic.topics import TopicModel

if TYPE_CHECKING:
    from roadgeo.figures import Figure

Method = Literal["combined", "weighted_kl", "kl", "z_score"]
METHODS: tuple[Method, ...] = ("combined", "weighted_kl", "kl", "z_score")
PUBLISHED = ("weighted_kl", "kl")

_ENOUGH_STEPS = 2_000_000  # Held-out scores that fix any threshold well.


class IncidentDetector(Model):
    """Scores readings against what is usual for their road and time, using only the past.

    Parameters
    ----------
    method
        `"combined"` weighs slowness, its suddenness and the roads up- and downstream. `"kl"` and
        `"weighted_kl"` are the published divergences, and `"z_score"` is the baseline.
    false_alarm_rate
        The share of ordinary readings that may raise an alarm.
    timezone
        The local clock.
    topics
        An unfitted `TopicModel`, whose clock is replaced by `timezone`. Default: the published
        model for the published methods, else the default one.
    step_minutes
        A road's readings within a step are averaged, and timed at its end.
    window_s
        The published methods average over this window, or over a step if that is longer.

    Attributes
    ----------
    topics_
        The fitted topic model.
    weights_
        The weight of each signal in the score.
    threshold_
        The score above which a reading is an alarm.
    """

    def __init__(
        self,
        method: Method = "combined",
        *,
        false_alarm_rate: float = 0.005,
        timezone: str = "UTC",
        topics: TopicModel | None = None,
        step_minutes: float = 1,
        window_s: float = 300,
    ) -> None:
        self.method, self.false_alarm_rate, self.timezone = method, false_alarm_rate, timezone
        self.topics, self.step_minutes, self.window_s = topics, step_minutes, window_s

    def fit(
        self,
        readings: pd.DataFrame,
        segments: pd.DataFrame | None = None,
        incidents: pd.DataFrame | None = None,
    ) -> Self:
        """Learn usual traffic, and the threshold from days that are held out in turn.

        `readings` and `segments` are as for `TopicModel.fit`. A log of `incidents`, as described
        in `roadgeo.traffic.scoring`, is kept out of usual traffic and reweighs the signals.
        """
        parts = list(self._held_out(self._fit_usual(readings, segments, incidents), incidents))
        steps, signals = (pd.concat(each, ignore_index=True) for each in zip(*parts, strict=True))
        labels = None if incidents is None else Labels.of(steps, incidents)
        ordinary = signals[labels.negative] if labels and labels.negative.any() else signals
        if labels:
            self.known_incidents_ = labels.positives["incident"].nunique()
        if self.method == "combined":
            weights = balanced_weights(ordinary)
            weights = learn_weights(signals, labels, weights) if labels else weights
            self.weights_ = weights.drop(self.signals_.unused)
        self.threshold_ = float(np.quantile(self._weigh(ordinary), 1 - self.false_alarm_rate))
        return self

    def fit_usual(self, readings: pd.DataFrame, segments: pd.DataFrame | None = None) -> Self:
        """Learn usual traffic alone, which ranks readings but raises no alarm."""
        self._fit_usual(readings, segments, None)
        return self

    def score(self, readings: pd.DataFrame) -> pd.DataFrame:
        """`score` and `alarm` for each segment, direction and time step, in order of time.

        Roads that had no readings to learn from are left out. `Monitor` gives the same rows
        batch by batch.
        """
        return self.advance(readings, pool(readings, self.step_minutes), self.blank_memory())

    def incidents(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Alarms merged into incidents, each with its place, `start`, `end` and `peak` score."""
        return merge_alarms(scores, self.topics_.links_, self.interval_s_)

    def blank_memory(self) -> np.ndarray:
        return blank_memory(len(self.topics_.links_))

    def advance(
        self, readings: pd.DataFrame, steps: pd.DataFrame, memory: np.ndarray
    ) -> pd.DataFrame:
        """Score the pooled `steps` of some readings, and bring `memory` up to date with them."""
        steps, signals = self._signals(readings, steps, memory)
        score, usual = self._weigh(signals), self.topics_.predict(steps).astype(np.float32)
        alarm = score > self.threshold_
        if self.method == "combined":
            alarm &= steps["speed_kmh"].to_numpy() < usual
        return steps[[*KEYS, "speed_kmh"]].assign(usual_speed_kmh=usual, score=score, alarm=alarm)

    def summary(self) -> dict[str, Any]:
        return self.topics_.summary() | {
            "Minutes between readings": self.interval_s_ / 60,
            "Logged incidents learned from": self.known_incidents_,
            "Weights": self.weights_.to_frame("weight"),
            f"Threshold for {self.false_alarm_rate:.2%} false alarms": self.threshold_,
        }

    def plot(self, kind: str = "states", *arguments: Any, **options: Any) -> Figure:
        """`"time_space"`, which takes the scores; `"weights"`; or a plot of the topic model."""
        from roadgeo.figures import draw
        from roadgeo.traffic.plots import DETECTOR_PLOTS

        return draw(DETECTOR_PLOTS, kind, self, *arguments, **options)

    def _unfitted_topics(self) -> TopicModel:
        if self.method not in METHODS:
            raise SettingsError(f"No method {self.method!r}. {suggest(self.method, METHODS)}")
        if not 0 < self.false_alarm_rate < 1:
            raise SettingsError("false_alarm_rate is a share between 0 and 1, such as 0.01.")
        if min(self.step_minutes, self.window_s) <= 0:
            raise SettingsError("step_minutes and window_s must be positive.")
        topics = self.topics or default_topics(self.method)
        if self.method == "combined" and topics.family != "gaussian":
            raise SettingsError('Poisson states go with method "weighted_kl" or "kl".')
        return clone(topics).set_params(timezone=self.timezone)

    def _fit_usual(
        self, readings: pd.DataFrame, segments: pd.DataFrame | None, log: pd.DataFrame | None
    ) -> pd.DataFrame:
        """Returns the rows that were learned from: single readings as published, else steps."""
        topics = self._unfitted_topics()
        steps = pool(readings, self.step_minutes)
        if steps.empty:
            raise InputError(
                "There is no reading with a segment, a time and a speed to learn from."
            )
        links = Links(steps, segments)
        self.interval_s_ = reading_interval(links.find(steps), seconds(steps["time"]))
        rows = usable(readings) if self.method in PUBLISHED else steps
        self._learn(topics, rows, links, log)
        self.weights_ = pd.Series(WEIGHTS if self.method == "combined" else {self.method: 1.0})
        self.threshold_, self.known_incidents_ = np.inf, 0
        return rows

    def _learn(
        self, topics: TopicModel, rows: pd.DataFrame, links: Links, log: pd.DataFrame | None
    ) -> None:
        if log is not None:
            ordinary = np.ones(len(rows), bool)
            ordinary[Labels.of(rows, log).positives["row"]] = False
            rows = rows[ordinary] if ordinary.any() else rows
        self.topics_ = topics.fit(rows, links=links)
        self.signals_ = Signals(self.topics_, self.interval_s_)
        self.z_ = RobustZ(rows, links, self.timezone) if self.method == "z_score" else None

    def _held_out(
        self, rows: pd.DataFrame, log: pd.DataFrame | None
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Steps and their signals, each from a model that saw nothing of their day."""
        fold, count = folds(rows["time"], self.timezone), 0
        chosen = {"states": len(self.topics_.states_.mean), "prior": self.topics_.prior_}
        for number in range(fold.max() + 1 if fold.any() else 0):
            other, held = copy(self), rows[fold == number]
            topics = clone(self.topics_).set_params(features=None, **chosen)
            kept = [name for name in (*KEYS, *self.topics_.features_) if name in rows]
            other._learn(topics, rows.loc[fold != number, kept], self.topics_.links_, log)
            steps, signals = other._signals(
                held, pool(held, self.step_minutes), self.blank_memory()
            )
            yield steps, signals
            count += len(steps)
            if count >= _ENOUGH_STEPS and log is None:
                return
        if not count:
            raise InputError(
                "Too few readings to set an alarm threshold: some road needs readings on two "
                "different days of the training period, or in two hours of a short one."
            )

    def _signals(
        self, readings: pd.DataFrame, steps: pd.DataFrame, memory: np.ndarray
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The steps on roads that the model knows, and their signals."""
        link = self.topics_.links_.find(steps)
        known = (link >= 0) & ~np.isnan(self.topics_.typical_[link, 0])
        steps, link = steps[known].reset_index(drop=True), link[known]
        if self.method == "combined":
            return steps, self.signals_.measure(steps, link, memory)
        if self.z_ is not None:
            values = self.z_.score(steps, link)
        else:
            window_s, weighted = max(self.window_s, 60 * self.step_minutes), self.method != "kl"
            values = windowed_divergence(
                self.topics_, usable(readings), steps, window_s, weighted=weighted
            )
        return steps, pd.DataFrame({self.method: values})

    def _weigh(self, signals: pd.DataFrame) -> np.ndarray:
        terms = (float(weight) * signals[name] for name, weight in self.weights_.items())
        return np.asarray(sum(terms), np.float32)


def default_topics(method: str) -> TopicModel:
    return TopicModel.published() if method in PUBLISHED else TopicModel()
