import numpy as np
import pandas as pd
import pytest

from roadgeo.weather import to_hourly
from roadgeo.weather.hourly import fill_hours, hourly_totals
from tests.weather.planted import START, hours


def rows(minutes, **columns):
    return pd.DataFrame(
        {"station": "a", "time": START + pd.to_timedelta(list(minutes), "min"), **columns}
    )


def test_each_hour_takes_the_last_reading_up_to_it_and_rain_is_not_summed():
    given = rows(
        [10, 30, 51, 60, 70],
        precipitation_mm=[1, 2, 3, None, 9],
        state=["wet", "ice", None, None, "dry"],
    )
    found = to_hourly(given[::-1])
    assert found["time"].tolist() == list(hours(3)[1:])
    assert found[["precipitation_mm", "state"]].to_numpy().tolist() == [[3, "ice"], [9, "dry"]]


def test_hourly_reports_just_past_the_hour_count_for_that_hour():
    assert to_hourly(rows([5, 65, 125], x=1))["time"].tolist() == list(hours(3))
    assert to_hourly(rows([53, 113], x=1))["time"].tolist() == list(hours(3)[1:])


@pytest.mark.parametrize(
    ("minutes", "amounts", "given", "expected"),
    [
        (range(15, 135, 15), [1, 1, 1, 1, 0, 0, 2, 0], "step", [1, 2, 3, 4, 3, 2, 3, 2]),
        ([180, 360, 540], [3, 6, 0], "step", [1, 2, 0]),
        ([60, 120, 180, 900], [1, 2, 3, 4], "step", [1, 2, 3, 4]),
        (range(0, 420, 60), [50, 51, 50.9, 51, 53, 0, 2], "total", [np.nan, 1, 0, 0, 2, 0, 2]),
    ],
)
def test_other_ways_of_reporting_rain_become_hourly_totals(minutes, amounts, given, expected):
    np.testing.assert_allclose(
        hourly_totals(rows(minutes, precipitation_mm=amounts), given), expected
    )


def test_a_forecasts_short_steps_are_filled_and_its_long_gaps_are_not():
    given = rows(
        [0, 180, 900],
        temperature_c=[0.0, 3.0, 9.0],
        precipitation_mm=[0.0, 2.0, 5.0],
        wind_direction_deg=[350.0, 10.0, 90.0],
    )
    filled = fill_hours(given)
    assert filled["time"].tolist() == list(hours(16)[[0, 1, 2, 3, 15]])
    assert filled["temperature_c"].tolist() == pytest.approx([0, 1, 2, 3, 9])
    assert filled["precipitation_mm"].tolist() == [0, 2, 2, 2, 5]
    assert filled["wind_direction_deg"].tolist() == [350, 10, 10, 10, 90]
