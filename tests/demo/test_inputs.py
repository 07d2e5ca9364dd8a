import pytest

from roadgeo.demo import write_inputs
from roadgeo.errors import StudyError


def test_the_demo_writes_its_study_and_report(demo):
    assert {"study.toml", "study.gpkg", "report.html"} <= {file.name for file in demo.iterdir()}
    assert "simulated" in (demo / "study.toml").read_text().splitlines()[0]


def test_the_simulation_repeats(demo, tmp_path):
    write_inputs(tmp_path)
    for name in ("study.toml", "crashes.csv", "weather.csv", "speeds.csv"):
        assert (tmp_path / name).read_bytes() == (demo / name).read_bytes()


def test_a_folder_with_the_users_files_is_refused(tmp_path):
    (tmp_path / "crashes.csv").write_text("mine")
    with pytest.raises(StudyError, match="empty or new folder"):
        write_inputs(tmp_path)
    assert (tmp_path / "crashes.csv").read_text() == "mine"
