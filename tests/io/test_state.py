import io
import json
import zipfile
from functools import cached_property

import numpy as np
import pandas as pd
import pytest

from roadgeo.errors import StudyError
from roadgeo.io.state import Stored, pack, unpack


class Sample(Stored):
    def __init__(self, **attributes):
        vars(self).update(attributes)

    @cached_property
    def engine(self):
        return object()


def test_everything_comes_back():
    hours = pd.date_range("2024", periods=3, freq="h", tz="UTC")
    sample = Sample(
        plain={1: (2.5, None), "a": [True, b"\0"], ("x", 2): hours[0]},
        array=np.arange(6, dtype="float32").reshape(2, 3),
        inner=Sample(series=pd.Series([1.0, np.nan, 3], hours, name="rain"), hours=hours),
        _private=object(),
    )
    assert sample.engine
    back = unpack(pack(sample))
    assert vars(back).keys() == {"plain", "array", "inner"}
    assert back.plain == sample.plain
    np.testing.assert_array_equal(back.array, sample.array, strict=True)
    pd.testing.assert_series_equal(back.inner.series, sample.inner.series, check_freq=False)
    assert back.inner.hours.equals(hours)


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="cannot hold"):
        pack(Sample(function=print))


@pytest.mark.parametrize("state", [{"array": "0"}, {"object": ["Popen", {"dict": []}]}])
def test_no_pickle_and_no_foreign_class_is_loaded(state):
    pickled, content = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("0", pickled.getvalue())
        archive.writestr("state.json", json.dumps(state))
    with pytest.raises(StudyError, match="damaged"):
        unpack(content.getvalue())
