import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from roadgeo.errors import InputError
from roadgeo.winter.series import Timeline, arrays, fading, level, recent
from tests.winter.storms import record


@given(st.integers(0, 99), st.integers(1, 40), st.floats(0, 0.9))
def test_recent_is_a_weighted_mean_of_what_is_there(seed, hours, missing):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((hours, 3)) < missing, np.nan, rng.normal(size=(hours, 3)))
    weights = fading(6)
    sums, held = (lfilter(weights, 1, x, axis=0) for x in (np.nan_to_num(values), values == values))
    expected = sums / np.where(held > 0, held, np.nan)
    np.testing.assert_allclose(recent(values, weights), expected, atol=1e-5)


def test_one_shower_after_an_outage_is_not_a_day_of_snow():
    values = np.append(np.full(30, np.nan), 3.0)
    assert recent(values, level(24), least=1 / 3)[-1] == pytest.approx(3 / 8)


def test_a_stray_time_does_not_stretch_the_timeline():
    table = record(2)
    table.loc[0, "time"] = pd.Timestamp("1900-01-01", tz="UTC")
    line = Timeline(table)
    assert line.at[-1] < 200
    assert line.lengths.tolist() == [1, 47]


def test_impossible_values_and_unknown_categories_are_null():
    table = pd.DataFrame({"temperature_c": [999, -3, None], "surface_state": ["ice", "?", None]})
    found = arrays(table, ["temperature_c", "surface_state", "friction"])
    np.testing.assert_array_equal(found["temperature_c"], [np.nan, -3, np.nan])
    assert found["surface_state"].tolist() == [6, -1, -1]


@pytest.mark.parametrize("table", [record(1).head(0), record(1).drop(columns="time")])
def test_no_readings_is_a_clear_error(table):
    with pytest.raises(InputError):
        Timeline(table)
