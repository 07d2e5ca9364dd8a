"""Expected crashes for each segment and hour."""

import numpy as np
import pandas as pd

from roadgeo.crashes import conditions
from roadgeo.crashes.calendar import CalendarRates, smooth_level
from roadgeo.crashes.conditions import Arrays, Weather
from roadgeo.crashes.coverage import YEAR_HOURS
from roadgeo.crashes.history import History
from roadgeo.crashes.hourly import UNSETTLED_HOURS, HourlyModel
from roadgeo.crashes.neighbours import class_rank
from roadgeo.crashes.rates import SegmentRates
from roadgeo.crashes.roads import plane_km
from roadgeo.crashes.sampling import CONTROLS, matched_sample
from roadgeo.crashes.situations import Hours, Situations
from roadgeo.crashes.trees import Classifier
from roadgeo.weather.sun import glare

_ROUNDS = 60
_TREES = {
    "max_depth": 3,
    "eta": 0.2,
    "min_child_weight": 30,
    "reg_lambda": 200,
    "gamma": 2,
    "max_bin": 32,
    "base_score": 0.5,
}
_ROADS = ("speed_limit_kmh", "curve_radius_m", "grade_pct", "elevation_m", "dist_signal_m")
_READINGS = ("temperature_c", "wind_speed_ms")
_CONDITIONS = ("wet", "heavy", "snow", "recent_wet", "recent_snow", "frost", "poor_visibility")


class RiskModel(HourlyModel):
    """A calibrated number of crashes for any segment and hour.

    It is the segment's rate (`SegmentRates`), times the network's calendar and weather terms
    (`CalendarRates`), times the odds of an XGBoost classifier over segment-hours that starts from
    those two and learns how roads differ in their response to time, sun and weather.

    `holidays` is a country, a region such as "CA-AB", or dates; by default the zone's country.
    """

    def _learn(
        self,
        segments: pd.DataFrame,
        history: History,
        hours: Hours,
        weather: Weather | None,
        features: list[str],
    ) -> Situations:
        counts = np.bincount(history.rows, minlength=len(segments)).astype(float)
        rates = SegmentRates(seed=self.seed).fit(segments, counts, self.covered_, features=features)
        self._rates, self.road_parts_, self.roads_ = (
            rates,
            rates.parts_,
            _hourly_roads(segments, rates),
        )
        shares = rates.expected_ / rates.expected_[self.covered_].sum()
        timed, seen_share = history.timed_by_hour()
        due = self._learn_calendar(hours, shares, timed, seen_share)

        weights = seen_share * np.exp(self.calendar_.effect(hours.clock) + self.calendar_.drift_)
        typical, gain = self._learn_trees(history, hours, weather, weights)
        level = smooth_level(history.hours, history.by_hour(), due)
        self.level_ = np.log(level / gain)
        self.yearly_ = (shares * level.iloc[-1] * due.mean() * YEAR_HOURS).astype(np.float32)
        return typical

    def _learn_calendar(
        self, hours: Hours, shares: np.ndarray, counts: np.ndarray, seen_share: np.ndarray
    ) -> np.ndarray:
        """Fit the calendar and weather terms, and return what they give the network each hour."""
        zone, month = self.surroundings_.zones.of_segment, hours.clock["month"].to_numpy()
        weight = np.bincount(zone, shares * self.covered_, len(self.surroundings_.zones.rows))
        found = conditions.combined(conditions.present(hours.readings), hours.recent)
        overall = {name: values @ weight for name, values in found.items()}
        self.calendar_ = CalendarRates().fit(hours.times, hours.clock, counts, seen_share, overall)
        self.usual_ = {
            name: conditions.usual_by_month(values @ weight, month).astype(np.float32)
            for name, values in hours.readings.items()
            if name in _READINGS
        }
        calendar = np.exp(self.calendar_.effect(hours.clock))
        effect = self.calendar_.weather_effect(found, month[:, None])
        by_zone = np.broadcast_to(np.exp(effect), (len(month), len(weight)))
        # A pass's crash history already includes its snow, which must not count twice.
        self.climate_ = np.log(calendar @ by_zone / calendar.sum())
        self.log_share_ = (np.log(shares) - self.climate_[zone]).astype(np.float32)
        return calendar * (by_zone @ (weight / np.exp(self.climate_)))

    def _learn_trees(
        self, history: History, hours: Hours, weather: Weather | None, weights: np.ndarray
    ) -> tuple[Situations, float]:
        """Fit the classifier. Returns some controls, and the mean multiplier that it gives."""
        rng, settled = np.random.default_rng(self.seed), len(weights) - UNSETTLED_HOURS
        sample = matched_sample(*history.cases(settled, rng), weights[:settled], rng)
        seen = self.surroundings_.pairs(hours, sample.rows, sample.hours, weather)
        climate = self.climate_[self.surroundings_.zones.of_segment[sample.rows]]
        margin = self._weather_effect(seen) - climate
        features = self._features(seen)
        # Whole days are held out, since one storm's crashes would vouch for each other.
        held = history.day_of_hour[sample.hours] % 5 == 0
        self.classifier_ = Classifier(_TREES | {"seed": self.seed}, _ROUNDS)
        self.classifier_.fit(features, sample.is_crash, margin - np.log(CONTROLS), held)

        controls = sample.crashes + rng.permutation(CONTROLS * sample.crashes)[:30_000]
        typical = self.surroundings_.pairs(
            hours, sample.rows[controls], sample.hours[controls], weather
        )
        odds = np.exp(self.classifier_.margin(self._features(typical)))
        return typical, float(np.average(odds, weights=np.exp(margin[controls])))

    def _describe(self, seen: Situations) -> None:
        super()._describe(seen)
        # A road feature's own effect is in the segment's rate: the hourly trees only vary it.
        hourly = self.effects_[~self.effects_["feature"].isin(self.roads_.columns)]
        self.effects_ = pd.concat([self._rates.effects_, hourly], ignore_index=True)
        self.splits_ = pd.concat([self._rates.splits_, self.splits_], ignore_index=True)
        del self._rates

    def _features(self, seen: Situations) -> Arrays:
        features = {name: values.to_numpy()[seen.rows] for name, values in self.roads_.items()}
        features |= {
            "hour": (seen.clock("hour") - 4) % 24,
            "weekday": seen.clock("weekday"),
            "working": seen.clock("working"),
            **seen.sun,
        }
        if "orientation_deg" in features:
            azimuth, elevation = seen.sun["sun_azimuth_deg"], seen.sun["sun_elevation_deg"]
            heading = features.pop("orientation_deg")
            # Of a two-way road's two directions, the one that faces the sun.
            behind = (np.abs((azimuth - heading) % 360 - 180) < 90) & (features["oneway"] == 0)
            features["glare"] = glare(azimuth, elevation, heading + np.float32(180) * behind)
        for name, usual in self.usual_.items():
            values = seen.readings[name]
            features[name] = np.where(np.isnan(values), usual[seen.clock("month")], values)
        return features | {n: np.fmax(v, 0) for n, v in seen.conditions.items() if n in _CONDITIONS}

    def _weather_effect(self, seen: Situations) -> np.ndarray:
        return self.calendar_.weather_effect(seen.conditions, seen.clock("month"))

    def _level(self, times: pd.DatetimeIndex) -> np.ndarray:
        knots = pd.DatetimeIndex(self.level_.index).as_unit("s").asi8
        return np.interp(times.as_unit("s").asi8, knots, self.level_)

    def _rate(self, seen: Situations) -> np.ndarray:
        hourly = self.calendar_.effect(seen.hours.clock) + self._level(seen.hours.times)
        log_rate = self.classifier_.margin(self._features(seen)) + self._weather_effect(seen)
        return np.exp(log_rate + hourly.astype(np.float32)[seen.at] + self.log_share_[seen.rows])

    def _contributions(self, seen: Situations, *, exact: bool) -> pd.DataFrame:
        parts = {n: v[seen.at] for n, v in self.calendar_.parts(seen.hours.clock).items()}
        parts |= self.calendar_.weather_parts(seen.conditions, seen.clock("month"))
        parts["crash_level"] = self._level(seen.hours.times)[seen.at] - self.level_.iloc[-1]
        trees = self.classifier_.contributions(self._features(seen), exact=exact)
        roads = self.road_parts_.iloc[seen.rows].reset_index(drop=True)
        return pd.concat([roads, pd.DataFrame(parts), trees], axis=1)


def _hourly_roads(segments: pd.DataFrame, rates: SegmentRates) -> pd.DataFrame:
    """The few road features that the hourly trees see. None holds the segment's own crashes."""
    known = segments.reindex(columns=[*_ROADS, "oneway", "orientation_deg"]).astype(float)
    xy = plane_km(segments)
    east, north = (xy - np.average(xy, axis=0, weights=rates.from_features_)).T
    heading, oneway = np.radians(known["orientation_deg"]), known.pop("oneway").fillna(0)
    table = known.assign(
        rank=class_rank(segments),
        usual_rate=rates.prior_ / rates.prior_.mean() * 100 / (segments["length_m"] + 30),
        east_km=east,
        north_km=north,
        centre_km=np.hypot(east, north),
        inbound=-oneway * np.cos(heading - np.arctan2(east, north)),
    )
    table = table.replace([np.inf, -np.inf], np.nan)
    return (
        table.loc[:, table.nunique() > 1]
        .assign(oneway=oneway)
        .astype(np.float32)
        .reset_index(drop=True)
    )
