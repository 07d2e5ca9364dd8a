"""Every map's subject, classes, colours and words, once for QGIS, figures and the web map."""

from dataclasses import dataclass

from roadgeo.handoff.scales import (
    COLD,
    DANGER,
    HEAT,
    ROAD,
    VIOLET,
    WARM,
    WATER,
    Breaks,
    Look,
    Scale,
    Steps,
    Tail,
    kinds,
    rising,
)


@dataclass(frozen=True)
class Theme:
    """A map of one column. Its title is a QGIS layer's name, and `stage` is whose result it is."""

    name: str
    stage: str
    title: str
    layer: str
    column: str
    scale: Scale
    tip: tuple[str, ...] = ()
    """Further columns to show on pointing at a feature."""
    clock: tuple[str, ...] = ()
    """For an animated map, its time column, or those of a start and an end."""
    label: str | None = None
    """The column to write beside each point."""
    per_km_year: bool = False
    """Show an hour's count on a segment as a rate, so that long and short ones compare."""


GROUPS = {
    "Crash risk": ("risk",),
    "Safety planning": ("screening", "standby", "route"),
    "Winter": ("closure", "friction", "surface"),
    "Traffic": ("traffic",),
    "Weather": ("kriging", "weather"),
    "Crashes": ("crashes",),
    "Roads": ("roads",),
}

_NOW, _SPELL = ("time",), ("start", "end")
_POINTS = (2, 3, 4, 5, 5)
_LEVELS = ("Low: {}", "Moderate: {}", "Raised: {}", "High: {}", "Very high: {}")
_RISK = Tail(rising(HEAT, *_LEVELS), (0.55, 0.82, 0.95, 0.99))
_CHANCES = (0.05, 0.2, 0.5, 0.8)
_EXCESS = ("observed", "predicted", "expected", "rank")
_TEMPERATURE = Steps(WARM, negative=COLD)
_GRIP = (0.15, 0.3, 0.45, 0.6)
_GRIP_WORDS = ("Good: {}", "Reduced: {}", "Poor: {}", "Bad: {}", "Very bad: {}")


def _hourly(name: str, stage: str, title: str, column: str, scale: Scale, *tip: str) -> Theme:
    return Theme(name, stage, title, "segment_hours", column, scale, tip, _NOW)


# Within a stage, the first theme that a study can show is the one that stands for the stage.
# fmt: off
THEMES = (
    Theme(
        "risk", "risk", "Hourly crash risk (as crashes per km a year)",
        "segment_hours", "expected_crashes", _RISK, ("expected_crashes",), _NOW, per_km_year=True,
    ),
    Theme(
        "yearly_risk", "risk", "Crash risk over a year (per km)", "segment_risk",
        "crashes_per_km_year", _RISK, ("crashes_per_year", "in_coverage"),
    ),
    Theme(
        "reasons", "risk", "The hour's riskiest segments, and why", "risk_reasons", "rank",
        Breaks((3, 10), rising(HEAT[:1:-1], "Top 3", "4th to 10th", "Others", weights=(5, 4, 3))),
        ("reasons", "expected_crashes"), _NOW,
    ),
    Theme(
        "screening", "screening", "Segments: crashes above similar roads", "screening", "excess",
        Tail(rising(HEAT)), _EXCESS,
    ),
    Theme(
        "intersections", "screening", "Intersections: crashes above similar sites",
        "intersections", "excess",
        Tail(rising(HEAT, weights=(0, 1, 2, 3, 4)), (0.5, 0.8, 0.93, 0.98)), _EXCESS,
    ),
    Theme(
        "corridors", "screening", "High-injury corridors", "corridors", "rank",
        Breaks((5, 20), rising(HEAT[:1:-1], "Top 5", "6th to 20th", "Others", weights=(5, 4, 3))),
        ("from_road", "to_road", "length_m", "observed", "severe"),
    ),
    Theme(
        "signs", "screening", "Candidates for warning signs", "signs", "kind",
        kinds({
            "curve": ("#6B0029", 3, "Sharp curve"),
            "glare": ("#E69F00", 3, "Low sun ahead"),
            "weather": ("#3A9BD5", 3, "Risky in bad weather"),
        }),
        ("reason", "rank", "observed"),
    ),
    Theme(
        "standby", "standby", "Drive time from a standby site", "standby_cover", "drive_min",
        Steps(("#a6dcc8", *WATER[2:])), ("site",),
    ),
    Theme(
        "standby_sites", "standby", "Standby sites: share of crashes covered", "standby_sites",
        "covered_pct", Breaks((10, 25), rising(HEAT[1:4], weights=(3, 4, 5))),
        ("covered_crashes", "mean_drive_min"), label="site",
    ),
    Theme(
        "routes", "route", "Routes", "routes", "kind",
        kinds({
            "fastest": ("#D55E00", 3, "Fastest"),
            "trade-off": ("#E69F00", 4, "In between"),
            "safest": ("#0072B2", 5, "Safest"),
        }),
        ("via", "travel_time_min", "crashes_per_million"),
    ),
    _hourly(
        "closure", "closure", "Chance of closure", "p_closed",
        Breaks(_CHANCES, rising(DANGER), percent=True), "advice", "closure_reason",
    ),
    _hourly(
        "advice", "closure", "Closure advice", "advice",
        kinds({"open": (DANGER[0], 2, "Keep open"), "closed": (DANGER[3], 5, "Close")}),
        "p_closed", "closure_reason",
    ),
    Theme(
        "closures", "closure", "Advised closures, by length", "closures", "length_m",
        Breaks((1000, 10000), rising(HEAT[2:], weights=(3, 4, 5))),
        ("reason", "start", "end"), _SPELL,
    ),
    Theme(
        "station_closure", "closure", "Chance of closure at stations", "station_closure",
        "p_closed", Breaks(_CHANCES, rising(DANGER, weights=_POINTS), percent=True),
        ("advice", "reason"), _NOW,
    ),
    _hourly(
        "friction", "friction", "Friction (estimated grip)", "friction",
        Breaks(_GRIP, rising(DANGER, *_GRIP_WORDS)[::-1]),
        "driving_class", "friction_low", "friction_high",
    ),
    Theme(
        "station_friction", "friction", "Estimated friction at stations", "station_friction",
        "predicted_friction", Breaks(_GRIP, rising(DANGER, *_GRIP_WORDS, weights=_POINTS)[::-1]),
        ("friction", "driving_class"), _NOW,
    ),
    _hourly(
        "road_temperature", "surface", "Road surface temperature", "surface_temperature_c",
        _TEMPERATURE, "frost",
    ),
    Theme(
        "station_surface", "surface", "Estimated road temperature at stations", "station_surface",
        "predicted_surface_temperature_c", _TEMPERATURE, ("surface_temperature_c",), _NOW,
    ),
    Theme(
        "incidents", "traffic", "Traffic incidents, by duration", "incidents", "duration_min",
        Breaks((15, 60), rising(HEAT[2:], weights=(3, 4, 5))),
        ("start", "end", "peak", "speed_kmh", "usual_speed_kmh"), _SPELL,
    ),
    Theme(
        "incident_scores", "traffic", "Evidence of an incident (score)", "traffic_scores", "score",
        Tail(rising(DANGER), (0.8, 0.95, 0.99, 0.998)),
        ("speed_kmh", "usual_speed_kmh", "direction"), _NOW,
    ),
    Theme(
        "usual_traffic", "traffic", "Usual traffic at its worst time of day", "traffic_usual",
        "slowest_band",
        kinds({
            "free": (COLD[1], 2, "Free"),
            "slow": (HEAT[1], 3, "Slow"),
            "congested": (HEAT[3], 4, "Congested"),
            "jammed": (HEAT[4], 5, "Jammed"),
        }),
        ("slowest_hour", "slowest_speed_kmh", "free_speed_kmh", "direction"),
    ),
    _hourly(
        "temperature", "kriging", "Air temperature", "temperature_c", _TEMPERATURE,
        "temperature_c_sd",
    ),
    _hourly(
        "precipitation", "kriging", "Precipitation in the hour", "precipitation_mm",
        Breaks(
            (0.05, 1, 2.5, 7.5),
            rising(WATER, "Dry", "Light: {}", "Steady: {}", "Heavy: {}", "Very heavy: {}"),
        ),
        "precipitation_type",
    ),
    _hourly(
        "snow", "kriging", "Snow depth", "snow_depth_cm", Breaks((1, 10, 30, 100), rising(VIOLET))
    ),
    _hourly(
        "wind", "kriging", "Wind speed", "wind_speed_ms", Breaks((3, 6, 10, 15), rising(WATER)),
        "wind_gust_ms",
    ),
    _hourly(
        "visibility", "kriging", "Visibility", "visibility_m",
        Breaks((200, 500, 1000, 5000), rising(VIOLET)[::-1]),
    ),
    Theme(
        "stations", "weather", "Weather stations", "stations", "station",
        kinds({"": ("#0072B2", 3, "Station")}), ("elevation_m",), label="station",
    ),
    Theme(
        "crashes", "crashes", "Recorded crashes", "crashes", "severity",
        kinds({
            "": ("#8C8C8C", 1, "Severity not recorded"),
            "damage": ("#8CC4E6", 1, "Damage only"),
            "minor": ("#E69F00", 1, "Minor injury"),
            "serious": ("#B2182B", 2, "Serious injury"),
            "fatal": ("#000000", 3, "Fatal"),
        }),
        ("time", "status"),
    ),
    Theme(
        "roads", "roads", "Roads", "segments", "road_class",
        kinds({
            "motorway|trunk|motorway_link|trunk_link": ("#9aa2aa", 2, "Motorway or trunk road"),
            "primary|secondary|primary_link|secondary_link": ("#b0b6bc", 1, "Main road"),
            "": (ROAD, 1, "Other road"),
        }),
        ("speed_limit_kmh", "length_m"),
    ),
    Theme(
        "centrality", "roads", "Through routes (betweenness)", "segments", "betweenness",
        Tail(rising(VIOLET, *_LEVELS)), ("road_class",),
    ),
)
# fmt: on

PLAIN = Look("#0072B2", 2)
"""For a layer that has no theme, or nothing yet to show in it."""
