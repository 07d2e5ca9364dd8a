"""Putting readings and logged incidents on roads."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pyproj import Transformer

from roadgeo.errors import InputError
from roadgeo.network import source_links
from roadgeo.schema.traffic import COMPASS, SPEED
from roadgeo.traffic.links import directions, turn_deg
from roadgeo.traffic.matching import MAX_GAP_S, Matcher
from roadgeo.traffic.readings import check_times, numbers, seconds, step_end
from roadgeo.traffic.states import FEATURES

if TYPE_CHECKING:
    import geopandas as gpd

MATCHED = "matched"
STATUSES = (
    MATCHED,
    "without a time",
    "with an unknown road id",
    "without a road id or position",
    "too far from a road that runs their way",
    "without a speed",
    "first in a trace, so without a speed",
    "with an impossible speed",
)
_INCIDENT_REACH_M = 200


class Locator:
    """Places readings by `source_id`, by `lon` and `lat`, or as traces of a `vehicle`.

    Parameters
    ----------
    segments
        The segment table.
    whole_roads
        Treat the segments that share a `source_id` as one road, which its longest segment stands
        for. Readings by id need this; `for_readings` decides.
    max_distance_m
        How far from its road a position may lie.
    step_minutes
        A trace is decoded step by step, so that no later fix changes an earlier step.
    """

    def __init__(
        self,
        segments: gpd.GeoDataFrame,
        *,
        whole_roads: bool = False,
        max_distance_m: float = 50,
        step_minutes: float = 5,
    ) -> None:
        self.segments = segments.reset_index(drop=True)
        self.whole_roads, self.max_distance_m = whole_roads, max_distance_m
        self.step_minutes = step_minutes
        ids = self.segments["segment_id"]
        by_length = self.segments.sort_values(["length_m", "segment_id"])
        longest = by_length.groupby("source_id")["segment_id"].last()
        road = self.segments["source_id"].map(longest) if whole_roads else ids
        self._road = road.fillna(ids).to_numpy(np.int64)

    @classmethod
    def for_readings(
        cls, segments: gpd.GeoDataFrame, readings: pd.DataFrame, **options: float
    ) -> Locator:
        named = (
            "source_id" in readings
            and readings["source_id"].isin(source_links(segments)["source_id"]).any()
        )
        return cls(segments, whole_roads=bool(named), **options)

    @cached_property
    def roads(self) -> pd.DataFrame:
        """The segment table with a row for each road, from its first node to its last."""
        table = pd.DataFrame(self.segments).assign(road=self._road)
        roads = table[table["segment_id"] == table["road"]].set_index("road")
        bearing = table["length_m"] * np.exp(1j * np.radians(table["orientation_deg"]))
        roads["orientation_deg"] = (
            np.degrees(np.angle(bearing.groupby(self._road).sum().loc[roads.index])) % 360
        )
        roads["length_m"] = table.groupby("road")["length_m"].sum()
        for end, other in (("from_node", "to_node"), ("to_node", "from_node")):
            ours, theirs = (pd.MultiIndex.from_frame(table[["road", n]]) for n in (end, other))
            outer = table[~ours.isin(theirs)].groupby("road")[end].first()
            roads.loc[outer.index, end] = outer
        kept = ["segment_id", "name", "oneway", "length_m", "orientation_deg"]
        return roads[[*kept, "from_node", "to_node"]].reset_index(drop=True)

    def locate(self, readings: pd.DataFrame) -> pd.DataFrame:
        """The readings with `segment_id`, `direction`, `speed_kmh` and a `status`.

        The index is that of `readings`, repeated where an id names several roads. Only matched
        rows have a segment. Speed comes from `travel_time_s`, or from the way between fixes.
        """
        check_times(readings)
        if "source_id" not in readings and not {"lon", "lat"} <= set(readings):
            raise InputError("Readings need a source_id, or lon and lat.")
        if not {"speed_kmh", "travel_time_s", "vehicle"} & set(readings):
            raise InputError("Readings need speed_kmh or travel_time_s, or a vehicle for each fix.")
        given = _complete(readings)
        found = self._by_id(given)
        rest = given[~given.index.isin(found.index) & given["time"].notna()]
        rest = rest[rest["lon"].notna() & rest["lat"].notna()]
        if len(rest):
            traced = rest["vehicle"].notna()
            places = self._by_position(rest[~traced], self._matcher)
            found = pd.concat([found, places, self._by_trace(rest[traced])])
        rows = given.join(found)
        timed = 3.6 * rows["road_length_m"] / rows["travel_time_s"]
        speed = rows["speed_kmh"].astype(float).fillna(timed).fillna(rows.get("driven_kmh", np.nan))
        status = _status(rows, speed)
        features = {name: rows[name] for name in FEATURES if name in readings}
        table = pd.DataFrame(
            {
                "segment_id": rows["road"].astype("Int64").where(status == MATCHED),
                "direction": directions(rows["backward"].isin([True]).to_numpy()),
                "time": rows["time"],
            }
            | features
            | {"speed_kmh": speed.astype(np.float32), "status": status}
        )
        return table.set_axis(readings.index[rows.index])

    def locate_incidents(self, log: pd.DataFrame, monitored: pd.Series) -> pd.DataFrame:
        """The log with `segment_id` and `direction`, which is null where the log gives none.

        A position goes to the nearest of the `monitored` roads, within 200 m.
        """
        given = _complete(log)
        found = self._by_id(given)
        rest = given[~given.index.isin(found.index) & given["lon"].notna() & given["lat"].notna()]
        if len(rest):
            watched = self.segments[np.isin(self._road, monitored.unique())]
            found = pd.concat([found, self._by_position(rest, Matcher(watched, _INCIDENT_REACH_M))])
        rows = given.join(found)
        stated = rows["direction"].notna() | rows["heading_deg"].notna()
        direction = pd.Series(directions(rows["backward"].isin([True]).to_numpy()))
        return log.iloc[rows.index].assign(
            segment_id=rows["road"].astype("Int64").array,
            direction=direction.where(stated.to_numpy()).array,
        )

    def road_of(self, segment_id: int) -> int:
        """The segment that stands for a segment's road."""
        roads = self._road[self.segments["segment_id"] == segment_id]
        if not len(roads):
            raise InputError(f"There is no segment {segment_id}.")
        return int(roads[0])

    def on_segments(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of roads, with each row repeated for every segment of its road."""
        members = pd.DataFrame({"road": self._road, "segment_id": self.segments["segment_id"]})
        roads = table.rename(columns={"segment_id": "road"}).astype({"road": np.int64})
        return roads.merge(members, on="road")[list(table.columns)]

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.segments, self.max_distance_m)

    @cached_property
    def _names(self) -> pd.DataFrame:
        """For each road id, the roads that it names and its whole length."""
        table = pd.DataFrame(self.segments[["segment_id", "length_m"]]).assign(road=self._road)
        names = source_links(self.segments).merge(table, on="segment_id")
        names["road_length_m"] = names.groupby("source_id")["length_m"].transform("sum")
        roads = self.roads.set_index("segment_id")[["orientation_deg", "oneway"]]
        names = names.drop_duplicates(["source_id", "road"]).join(roads, on="road")
        return names.set_index("source_id").drop(columns=["segment_id", "length_m"])

    def _by_id(self, given: pd.DataFrame) -> pd.DataFrame:
        rows = given[["source_id", "direction", "heading_deg"]].dropna(subset="source_id")
        rows = rows.join(self._names, on="source_id", how="inner")
        against = (turn_deg(rows["heading_deg"], rows["orientation_deg"]) > 90) & ~rows["oneway"]
        backward = against.where(rows["direction"].isna(), rows["direction"] == "backward")
        return rows[["road", "road_length_m"]].assign(backward=backward)

    def _by_position(self, given: pd.DataFrame, matcher: Matcher) -> pd.DataFrame:
        place = given.groupby(["lon", "lat", "heading_deg"], dropna=False).ngroup().to_numpy()
        distinct = given.iloc[np.unique(place, return_index=True)[1]]
        arcs = matcher.nearest(self._project(distinct), distinct["heading_deg"].to_numpy())
        found = self._on_roads(arcs[place], given.index, matcher)
        stated = given["direction"].reindex(found.index)
        return found.assign(backward=found["backward"].where(stated.isna(), stated == "backward"))

    def _by_trace(self, given: pd.DataFrame) -> pd.DataFrame:
        fixes = given.sort_values(["vehicle", "time", "lon", "lat"])
        gap = np.diff(seconds(fixes["time"]), prepend=-np.inf)
        new_trace = (fixes["vehicle"] != fixes["vehicle"].shift()).to_numpy() | (gap > MAX_GAP_S)
        step = np.diff(seconds(step_end(fixes["time"], self.step_minutes)), prepend=-np.inf)
        # A trace that goes on into a new step starts again there, from a copy of its last fix.
        carried = ~new_trace & (step > 0)
        rows = np.arange(len(fixes)).repeat(1 + carried)
        copied = np.diff(rows, append=-1) == 0
        rows[copied] -= 1
        heading = fixes["heading_deg"].mask(fixes["speed_kmh"] < 5)  # A standing GPS spins.
        arcs, driven = self._matcher.follow(
            self._project(fixes)[rows], heading.to_numpy()[rows], copied | new_trace[rows]
        )
        speed = pd.Series(3.6 * driven[~copied] / np.where(gap > 0, gap, np.nan), fixes.index)
        found = self._on_roads(arcs[~copied], fixes.index, self._matcher)
        return found.join(speed.rename("driven_kmh"))

    def _on_roads(self, arcs: np.ndarray, index: pd.Index, matcher: Matcher) -> pd.DataFrame:
        on = arcs >= 0
        road = self._road[matcher.segments.index[arcs[on] // 2]]
        length = self.roads.set_index("segment_id")["length_m"].reindex(road).to_numpy()
        columns = {"road": road, "road_length_m": length, "backward": arcs[on] % 2 == 1}
        return pd.DataFrame(columns, index[on])

    def _project(self, given: pd.DataFrame) -> np.ndarray:
        transformer = Transformer.from_crs(4326, self.segments.crs, always_xy=True)
        return np.column_stack(transformer.transform(*given[["lon", "lat"]].to_numpy().T))


def _complete(frame: pd.DataFrame) -> pd.DataFrame:
    """Every input column, with compass directions as headings and rows numbered from 0."""
    positive = [*FEATURES, "travel_time_s"]
    kinds = dict.fromkeys(["source_id", "vehicle", "direction"], "str")
    kinds |= dict.fromkeys(["lon", "lat", "heading_deg"], "float64")
    blank = pd.array([None], "str").repeat(len(frame))
    absent = {name: blank for name, kind in kinds.items() if kind == "str" and name not in frame}
    given = pd.DataFrame(frame).assign(**absent).reindex(columns=["time", *kinds, *positive])
    given = given.astype(kinds).reset_index(drop=True)
    compass = given["direction"].dropna().map(COMPASS).astype(float)
    return given.assign(
        **{name: numbers(given[name]) for name in positive},
        heading_deg=given["heading_deg"].fillna(compass),
        direction=given["direction"].where(given["direction"].isin(["forward", "backward"])),
    )


def _status(rows: pd.DataFrame, speed: pd.Series) -> pd.Categorical:
    lost, placed = rows["road"].isna(), rows["lon"].notna() & rows["lat"].notna()
    assert SPEED.bounds
    faults = [
        rows["time"].isna(),
        lost & ~placed & rows["source_id"].notna(),
        lost & ~placed,
        lost,
        speed.isna() & ~(placed & rows["vehicle"].notna()),
        speed.isna(),
        speed > SPEED.bounds[1],
    ]
    return pd.Categorical.from_codes(np.select(faults, range(1, len(STATUSES)), 0), STATUSES)
