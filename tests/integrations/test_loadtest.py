"""The load tester itself."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from servers import Server, load

TASKS = "repair=2,variable-misuse,function-name,exception-type,docstring-mismatch"


@pytest.fixture
def stand_in():
    """Answers one request at a time. After the first 40, it does so late and with another confidence."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.requests += 1
            delay, confidence = server.later if server.requests > 40 else (0, 0.9)
            time.sleep(delay)
            self.send_response(200)
            self.end_headers()
            result = {"label": "<b>correct</b>", "confidence": confidence, "alternatives": []}
            self.wfile.write(json.dumps({"results": [result]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_the_share_of_cache_hits_is_as_asked(tmp_path):
    flags = ["--tasks", TASKS, "--cache-hits", "0.75", "--inputs", "4", "--requests", "100", "--seconds", "100"]
    with Server() as server:
        with load(server.url, tmp_path, *flags) as report:
            pass
        assert report["runs"][0]["right"] == 100 and sum(report["runs"][0]["timeline"]) == 400
        assert 270 < server.metric('cache_lookups_total{result="hit"}') < 330


def test_a_different_answer_is_wrong(stand_in, tmp_path):
    stand_in.later = (0, 0.902)
    with load(stand_in.url, tmp_path, "--requests", "3", "--html", tmp_path / "load.html", code=1) as report:
        pass
    assert (report["runs"][0]["wrong"], report["runs"][0]["right"]) == (3, 0)
    assert "&lt;b&gt;correct" in (tmp_path / "load.html").read_text()


def test_open_loop_latency_includes_the_wait_behind_others(stand_in, tmp_path):
    stand_in.later = (0.1, 0.9005)
    with load(stand_in.url, tmp_path, "--rate", "10000", "--requests", "4") as report:
        pass
    assert report["runs"][0]["right"] == 4 and report["runs"][0]["latency_ms"]["max"] > 390


@pytest.mark.parametrize(("target", "code"), [("60000", 0), ("0.001", 1)])
def test_a_sweep_finds_the_highest_rate_within_the_target(server, tmp_path, target, code):
    flags = ["--p99-ms", target, "--steps", "3", "--requests", "30", "--html", tmp_path / "load.html"]
    with load(server, tmp_path, *flags, mode="sweep", code=code) as report:
        pass
    rates = [run["load"]["rate"] for run in report["runs"][1:]]
    assert rates == sorted(rates, reverse=bool(code)) and report["highest_rate"] == (0 if code else rates[-1])
    assert (tmp_path / "load.html").read_text().count("<svg") == 10
