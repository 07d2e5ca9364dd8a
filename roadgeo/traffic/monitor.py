"""Scoring readings batch by batch, as they arrive."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

from roadgeo.errors import InputError
from roadgeo.traffic.detector import IncidentDetector
from roadgeo.traffic.matching import MAX_GAP_S
from roadgeo.traffic.readings import check_times, pool, step_end

if TYPE_CHECKING:
    from roadgeo.traffic.locate import Locator


class Monitor:
    """Gives the scores of `IncidentDetector.score`, however the readings are cut into batches.

    With a `locator`, batches name roads by id or position, and scores come for every segment.
    `read` turns whatever is given as a batch into a data frame.
    """

    def __init__(
        self,
        detector: IncidentDetector,
        locator: Locator | None = None,
        read: Callable[[Any], pd.DataFrame] | None = None,
    ) -> None:
        self.detector, self.locator, self._read = detector, locator, read
        self._memory = detector.blank_memory()  # As it was before the newest step.
        self._newest: pd.Timestamp | None = None
        self._recent: pd.DataFrame | None = None  # What that step's scores rest on.

    def update(self, batch: Any) -> pd.DataFrame:
        """Scores for the time steps of a batch, which must not go back before the newest step.

        If it adds readings to that step, the step's rows come again and replace the earlier ones.
        """
        batch = self._read(batch) if self._read else batch
        check_times(batch)
        minutes = self.detector.step_minutes
        batch = batch[batch["time"].notna()].assign(time=lambda b: b["time"].dt.tz_convert("UTC"))
        ends = step_end(batch["time"], minutes)
        if self._newest is not None and (ends < self._newest).any():
            raise InputError(
                f"A reading of {batch['time'].min():%Y-%m-%d %H:%M:%S} UTC came after those up to "
                f"{self._newest:%Y-%m-%d %H:%M:%S} were scored. Give batches in order of time."
            )
        rows = pd.concat([self._recent, batch], ignore_index=True) if len(batch) else batch
        readings = self.locator.locate(rows) if self.locator else rows
        steps = pool(readings, minutes)
        if self._newest is not None:
            steps = steps[steps["time"] >= self._newest]
        closed = steps["time"] < ends.max()
        earlier = self.detector.advance(readings, steps[closed], self._memory)
        newest = self.detector.advance(readings, steps[~closed], self._memory.copy())
        scores = pd.concat([earlier, newest])
        if len(batch):
            self._newest = ends.max()
            reach = pd.Timedelta(minutes=2 * minutes, seconds=self.detector.window_s + MAX_GAP_S)
            self._recent = rows[rows["time"] >= self._newest - reach]
            scores = scores[scores["time"] >= ends.min()]
        scores = scores.reset_index(drop=True)
        return self.locator.on_segments(scores) if self.locator else scores
