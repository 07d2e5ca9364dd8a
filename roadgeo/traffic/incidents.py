"""Merging alarms into incidents."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roadgeo.traffic.links import Links
from roadgeo.traffic.readings import KEYS, seconds


def merge_alarms(scores: pd.DataFrame, links: Links, interval_s: float) -> pd.DataFrame:
    """One row for each group of alarms that are close in time, on the same or adjoining links."""
    alarms = scores[scores["alarm"]].sort_values(KEYS[::-1], ignore_index=True)
    alarms = alarms.assign(link=links.find(alarms))
    alarms = alarms[alarms["link"] >= 0].reset_index(drop=True)
    group = _groups(alarms, links, max(2.5 * interval_s, 900))
    grouped = alarms.groupby(group)
    peak = alarms.loc[grouped["score"].idxmax()].reset_index(drop=True)
    start = grouped["time"].min().array
    end = grouped["time"].max().array + pd.Timedelta(seconds=round(interval_s))
    table = peak[["segment_id", "direction"]].assign(
        start=start,
        end=end,
        duration_min=(end - start).total_seconds() / 60,
        peak=peak["score"],
        peak_time=peak["time"],
        speed_kmh=peak["speed_kmh"],
        usual_speed_kmh=peak["usual_speed_kmh"],
        roads=grouped["link"].nunique().array,
    )
    table = table.sort_values(["start", "segment_id", "direction"], ignore_index=True)
    table.insert(0, "incident_id", np.arange(1, len(table) + 1))
    return table


def _groups(alarms: pd.DataFrame, links: Links, gap_s: float) -> np.ndarray:
    link, size = alarms["link"].to_numpy(np.int64), len(alarms)
    table = pd.DataFrame({"moment": seconds(alarms["time"]), "link": link, "row": range(size)})
    joins = [
        pd.merge_asof(
            table.assign(link=other), table, on="moment", by="link", tolerance=gap_s, **how
        )
        for other, how in (
            (link, {"allow_exact_matches": False}),
            (links.upstream[link], {"direction": "nearest"}),
            (links.downstream[link], {"direction": "nearest"}),
        )
    ]
    pairs = pd.concat(joins)[["row_x", "row_y"]].dropna().to_numpy(int).T
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(size, size))
    return connected_components(graph, directed=False)[1]
