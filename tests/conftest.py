import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# XGBoost's threads spin while they wait, which starves the other test process.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not DATA.is_dir():
        pytest.skip("the real data is not at ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of a finished demo study. Copy it before changing anything in it."""
    from roadgeo.demo import run_demo

    folder = tmp_path_factory.mktemp("demo")
    run_demo(folder, quiet=True)
    return folder


@pytest.fixture(scope="session")
def finished_village(tmp_path_factory):
    import roadgeo
    from tests.village import write_village

    settings = write_village(tmp_path_factory.mktemp("village"))
    roadgeo.run(settings, quiet=True)
    return settings.parent


@pytest.fixture
def village(finished_village, tmp_path):
    """A folder of one's own with the village's inputs, study.toml and finished study.gpkg."""
    return shutil.copytree(finished_village, tmp_path / "village")
