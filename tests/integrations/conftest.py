import subprocess

import pytest
from support import TOCOPO, Repository


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture(scope="module")
def server():
    with subprocess.Popen([TOCOPO, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        yield next(line.split()[-1] for line in process.stderr if line.startswith("serving"))
        process.terminate()
