import os

import _download
import _openstreetmap
import _portals
import _stations
import osmium
import pandas as pd
import pytest
import shapely
from _download import ATTEMPTS, Downloader, begins_with, end_of

from roadgeo.errors import InputError
from tests.data_recipes.publishers import Answer

FIELDS = ["crash_record_id", "crash_date", "latitude", "longitude"]


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def web(server, tmp_path):
    return Downloader(tmp_path, _download.SERVICES, pause=0)


def collisions(web, **options):
    url = f"{web.services['dft']}/collision-2023.csv"
    return web.file("collisions.csv", url, check=begins_with("collision_index"), **options)


def socrata(web):
    return _portals.socrata_year(web, f"{web.services['chicago']}/resource/85ca-t3if", FIELDS, 2023)


def arcgis(web, server):
    url = f"{web.services['udot']}/Utah_Crash_Locations/FeatureServer/0"
    return _portals.arcgis_layer(web, "crashes", url, ["crash_id"], server.town.boundary)


def ids_of_2023(server):
    return server.town.crashes.query("time.dt.year == 2023").index.tolist()


@pytest.mark.parametrize(
    "fault",
    [
        Answer("ERROR: server over capacity, please try later", 503),
        Answer("", 429),
        Answer("<html>Down for maintenance</html>"),
        lambda body: Answer(body, cut_short=True),
    ],
)
def test_a_passing_fault_is_retried(server, web, fault):
    server.faults["dft"] = [fault, fault]
    assert len(pd.read_csv(collisions(web))) == len(ids_of_2023(server))
    assert len(server.asked) == 3


def test_waits_grow_and_heed_retry_after(server, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(_download.time, "sleep", waits.append)
    server.faults["dft"] = [Answer("", 503), Answer("", 503), Answer("", 429, {"Retry-After": 30})]
    collisions(Downloader(tmp_path, _download.SERVICES))
    assert waits == [1, 2, 1, 4, 1, 30, 1]


def test_a_lasting_fault_is_an_error_and_leaves_no_file(server, web, tmp_path):
    server.faults["dft"] = [lambda body: Answer(body, cut_short=True)] * ATTEMPTS
    with pytest.raises(InputError, match=f"failed {ATTEMPTS} times"):
        collisions(web)
    assert not list(tmp_path.iterdir())


def test_a_refusal_is_not_retried(server, web):
    server.faults["dft"] = [Answer("Token required", 403)]
    with pytest.raises(InputError, match=r"403.*Token required"):
        collisions(web)
    assert len(server.asked) == 1


def test_a_download_is_reused_unless_it_was_made_before_its_data_was_complete(server, web):
    file = collisions(web, final=end_of(2023))
    collisions(web, final=end_of(2023))
    assert len(server.asked) == 1
    os.utime(file, (0, end_of(2023).timestamp() - 3600))
    collisions(web, final=end_of(2023))
    assert len(server.asked) == 2
    collisions(Downloader(web.folder, web.services, pause=0, refresh=True))
    assert len(server.asked) == 3


def test_socrata_is_paged_to_the_end(server, web, monkeypatch):
    monkeypatch.setattr(_portals, "SOCRATA_PAGE", 100)
    server.faults["offset=200"] = [Answer("", 202), Answer("<html>")]
    assert socrata(web)["crash_record_id"].astype(int).tolist() == ids_of_2023(server)


def test_arcgis_is_paged_past_its_cap_and_its_errors(server, web):
    server.faults["resultOffset=150"] = [{"error": {"code": 500, "message": "Timed out"}}]
    assert arcgis(web, server)["crash_id"].tolist() == ids_of_2023(server)


def test_an_arcgis_refusal_in_a_normal_answer_is_an_error(server, web):
    server.faults["udot"] = [{"error": {"code": 400, "message": "", "details": ["Invalid field"]}}]
    with pytest.raises(InputError, match="Invalid field"):
        arcgis(web, server)


def test_a_table_that_changed_meanwhile_is_fetched_again(server, web):
    server.faults["returnCountOnly"] = [{"count": 200}]
    assert arcgis(web, server)["crash_id"].tolist() == ids_of_2023(server)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda body: {"features": []},
        lambda body: {"features": [body["features"][0], *body["features"][:-1]]},
    ],
)
def test_missing_or_repeated_rows_are_an_error(server, web, tmp_path, spoil):
    server.faults["resultOffset=150"] = [spoil, spoil]
    with pytest.raises(InputError, match=f"counts {len(ids_of_2023(server))} rows"):
        arcgis(web, server)
    assert not list(tmp_path.iterdir())


def test_roads_come_from_the_smallest_extract_checked_and_clipped(server, web):
    server.faults["county-1"] = [lambda body: body[:-1] + b"?"]
    objects = osmium.FileProcessor(_openstreetmap.roads(web, server.town.boundary))
    tags = [dict(each.tags) for each in objects]
    assert {each["name"] for each in tags if "name" in each} == {*server.town.streets} - {
        "Column 8"
    }
    assert {"highway": "traffic_signals"} in tags
    assert sum("county-1" in address for address in server.asked) == 2


def test_stations_that_are_far_or_silent_are_left_out_and_not_asked_for_again(server, web):
    _, stations = _stations.noaa(web, server.town.boundary, [2023], 12)
    assert stations["station"].tolist() == ["AAA", "BBB"]
    asked = len(server.asked)
    _stations.noaa(web, server.town.boundary, [2023], 12)
    assert len(server.asked) == asked


def test_the_stations_of_a_large_area_are_spread_over_it(server, web):
    town = server.town
    town.stations = {"MID": (0, 50), "MID2": (0.01, 50), "WEST": (-0.9, 50), "EAST": (0.9, 50)}
    _, stations = _stations.airports(web, shapely.box(-1, 49, 1, 51), [2023], 3, ["UT"])
    assert set(stations["station"]) == {"MID", "WEST", "EAST"}
