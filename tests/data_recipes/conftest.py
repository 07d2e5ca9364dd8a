from threading import Thread

import _download
import pytest

from tests.data_recipes.publishers import Publishers
from tests.data_recipes.town import Town


@pytest.fixture
def serve(monkeypatch):
    """Starts the publishers of a town, and makes them the address of every service."""
    servers = []

    def start(lon=-1.55, lat=53.8, timezone="Europe/London"):
        servers.append(server := Publishers(Town(lon, lat, timezone)))
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in _download.SERVICES:
            monkeypatch.setitem(_download.SERVICES, name, f"{server.url}/{name}")
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
