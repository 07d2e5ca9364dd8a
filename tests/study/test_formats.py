"""A study stored by any release opens whole. The fixtures hold simulated data."""

import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import roadgeo
from roadgeo.io.store import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures" / f"format-{request.param}.gpkg.xz"
    (tmp_path / "old.gpkg").write_bytes(lzma.decompress(fixture.read_bytes()))
    return roadgeo.Study(tmp_path / "old.gpkg")


def test_every_layer_and_model_opens(stored):
    sizes = {layer: len(stored.read(layer)) for layer in stored.layers}
    for layer in ("segments", "observations", "crashes", "station_closure", "traffic_scores"):
        assert sizes[layer] > 0
    for stage in ("kriging", "surface", "closure", "friction", "risk", "traffic"):
        assert stored.model(stage).summary()
    assert "Summit Pass Road" in stored.report().read_text(encoding="utf-8")


def test_its_models_predict_what_they_did(stored):
    before = stored.read("segment_hours")
    stored.predict(before["time"].min(), before["time"].nunique(), quiet=True)
    after = stored.read("segment_hours")[before.columns]
    pd.testing.assert_frame_equal(after, before, rtol=1e-3, atol=1e-3)
    pairwise = stored.expected_crashes(before["segment_id"], before["time"])
    np.testing.assert_allclose(pairwise, before["expected_crashes"], rtol=1e-3)
