"""The accuracy targets, through the recipes and default settings."""

import pytest

import roadgeo
from benchmarks.accuracy import winter


@pytest.fixture(scope="module")
def lithuania(data, tmp_path_factory):
    path = winter.recipe("lithuania", data / "rwis-lithuania", tmp_path_factory.mktemp("lithuania"))
    return roadgeo.run(path, quiet=True)


def test_snoqualmie(data, tmp_path):
    folder = data / "closures-snoqualmie"
    study = roadgeo.run(winter.recipe("snoqualmie", folder, tmp_path), quiet=True)
    auc, brier = winter.closure(study, folder)[["auc", "brier"]].T.to_dict("records")
    assert auc["without the log"] >= 0.87
    assert auc["with the log"] >= auc["without the log"] - 1e-9
    assert brier["with the log"] < brier["earlier winters' base rate"]


def test_lithuania_beats_the_baselines(lithuania):
    friction = winter.stage_scores(lithuania, "friction").loc["rmse"]
    assert friction["ANFIS"] < friction["mean per surface state"]
    surface = winter.stage_scores(lithuania, "surface").loc["rmse"]
    assert surface["energy balance"] < surface["air temperature plus an hour-of-day offset"]


def test_lithuania_from_weather_alone_is_within_a_twentieth_of_xgboost(lithuania):
    errors = winter.friction_from_weather(lithuania)["rmse"]
    assert errors["ANFIS"] <= 1.05 * errors.drop("ANFIS").min()


def test_lithuanias_main_roads_get_every_model(lithuania):
    hours = lithuania.read("segment_hours")
    assert hours[["surface_temperature_c", "p_closed", "friction"]].notna().mean().min() > 0.95
    assert len(lithuania.read("closures"))
