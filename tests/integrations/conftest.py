import pytest
from servers import Server
from support import Repository


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server.url
