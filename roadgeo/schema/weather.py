"""Station readings, and the weather on segments."""

from roadgeo.schema.column import Column, Layer
from roadgeo.schema.common import ELEVATION, LAT, LON, TIME

STATION = Column("station", "Station", "The station's id.", "text", aliases=("station_id",))

AIR = (
    Column("temperature_c", "Air temperature", "At `time`.", unit="degC", bounds=(-70, 60)),
    Column("dew_point_c", "Dew point", "At `time`.", unit="degC", bounds=(-80, 40)),
    Column("humidity_pct", "Humidity", "Relative humidity.", unit="percent", bounds=(0, 100)),
    Column("precipitation_mm", "Precipitation", "Water in an hour.", unit="mm", bounds=(0, 200)),
    Column("snow_depth_cm", "Snow depth", "Snow on the ground.", unit="cm", bounds=(0, 1200)),
    Column("wind_speed_ms", "Wind speed", "Mean wind.", unit="m/s", bounds=(0, 75)),
    Column("wind_gust_ms", "Wind gust", "Strongest gust.", unit="m/s", bounds=(0, 110)),
    Column("wind_direction_deg", "Wind direction", "From north.", unit="degree", bounds=(0, 360)),
    Column("visibility_m", "Visibility", "Horizontal range.", unit="m", bounds=(0, 200_000)),
    Column("radiation_wm2", "Sunshine", "Global radiation.", unit="W/m**2", bounds=(0, 1600)),
    Column(
        "precipitation_type",
        "Precipitation type",
        "What falls.",
        "category",
        categories=("none", "rain", "snow", "freezing_rain", "hail"),
    ),
)
ROAD_SENSORS = (
    Column("surface_temperature_c", "Road temperature", "Surface.", unit="degC", bounds=(-60, 80)),
    Column(
        "surface_state",
        "Road surface",
        "What covers the road.",
        "category",
        categories=("dry", "moist", "wet", "slush", "snow", "frost", "ice"),
    ),
    Column("ice_layer_mm", "Ice layer", "Ice on the road.", unit="mm", bounds=(0, 100)),
    Column(
        "snow_layer_mm", "Snow layer", "Snow on the road, as water.", unit="mm", bounds=(0, 500)
    ),
    Column("water_layer_mm", "Water layer", "Water on the road.", unit="mm", bounds=(0, 100)),
    Column("snow_height_mm", "Snow height", "Snow on the road.", unit="mm", bounds=(0, 5000)),
    Column("chemical_gm2", "De-icer", "De-icer on the road.", unit="g/m**2", bounds=(0, 1000)),
    Column("friction", "Friction", "Grip, from 0 to 1.", bounds=(0, 1), aliases=("grip",)),
)

INPUTS = (STATION, *AIR, *ROAD_SENSORS)
HOURLY = AIR
LAYERS = (
    Layer("stations", "Weather stations", "station", (STATION, LON, LAT, ELEVATION)),
    Layer("observations", "Station readings", "station and time", (STATION, TIME, *INPUTS[1:])),
)
