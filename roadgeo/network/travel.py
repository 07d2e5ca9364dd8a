"""Free-flow travel times."""

import pandas as pd

_USUAL_KMH = {
    "motorway": 100,
    "trunk": 80,
    "primary": 60,
    "secondary": 50,
    "tertiary": 50,
    "residential": 30,
    "living_street": 15,
    "service": 20,
    "track": 20,
}
_OTHER_KMH = 50
_ENOUGH_LIMITS = 10


def travel_time_s(segments: pd.DataFrame) -> pd.Series:
    """Seconds at the limit, or else at the median limit of the class, or else at a usual speed."""
    limit, road_class = segments["speed_limit_kmh"], segments["road_class"].str.lower()
    by_class = limit.groupby(road_class)
    median = by_class.transform("median").where(by_class.transform("count") >= _ENOUGH_LIMITS)
    speed = limit.fillna(median).fillna(road_class.map(_USUAL_KMH)).fillna(_OTHER_KMH)
    return segments["length_m"] / speed.astype(float) * 3.6
