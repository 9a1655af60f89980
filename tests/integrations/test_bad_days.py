"""Overload, deadlines, slow clients, failures, signals and reloads, on the real binary."""

import contextlib
import gzip
import http.client
import json
import os
import re
import resource
import signal
import socket
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import bundles
import hosts
import pytest
from servers import Server, call, heavy, load, predict, until
from support import BUGGY, FIXED, TOCOPO, run


@pytest.mark.parametrize("inputs", ["1", "32"])
def test_overload_gives_only_right_answers_and_429s(tmp_path, inputs):
    flood = ["--rate", "20000", "--requests", "1500", "--inputs", inputs, "--tasks", "repair=3,function-name"]
    with Server("--queue", "64", "--workers", "1") as server:
        with load(server.url, tmp_path, *flood) as report:
            pass
        [result] = report["runs"]
        assert result["right"] and result["refused"] and result["right"] + result["refused"] == 1500
        assert server.call("/v1/predict", heavy(100)).status == 200


def test_a_small_request_passes_large_ones_that_fill_the_queue():
    large = heavy(3000)
    with ThreadPoolExecutor() as pool, Server("--queue", "2", "--workers", "1") as server:
        for request, depth in [(large, 1), (heavy(3000), 3001)]:
            pool.submit(server.call, "/v1/predict", request)
            until(lambda depth=depth: server.metric("queue_depth") >= depth)
        assert server.call("/v1/predict", heavy(200)).status == 429
        assert server.call("/v1/predict", heavy(20)).status == 200
        # The second is also in the large request, where it would come last.
        for source in [BUGGY + "#" * 5000, large["inputs"][-1]["source"]]:
            assert server.call("/v1/predict", predict(source)).status == 200
        change = {"path": "a.py", "source": FIXED * 100, "changed_lines": [[1, 1]]}
        assert server.call("/v1/review", {"files": [change]}).status == 200
        assert server.metric("queue_depth") > 3001


def post_without_waiting(server, path, body):
    client, data = server.connect(), json.dumps(body).encode()
    client.sendall(b"POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s" % (path, len(data), data))
    return client


def test_a_client_that_leaves_frees_its_room_at_once():
    with Server("--queue", "2", "--workers", "1") as server, post_without_waiting(server, b"/v1/predict", heavy(3000)):
        with post_without_waiting(server, b"/v1/predict", heavy(3000)):
            until(lambda: server.metric("queue_depth") > 3000)
        until(lambda: server.metric("dropped_functions_total"))
        assert server.call("/v1/predict", heavy(100)).status == 200 and server.metric("queue_depth") > 1000


def test_files_are_not_split_for_a_client_that_has_left():
    review = {"files": [{"path": "a.py", "source": "x = [1, 2, 3]\n" * 5000}] * 250}
    with Server("--max-body-bytes", "24000000") as server:
        for _ in range(12):
            assert server.call("/v1/review", review, {"X-Timeout-Ms": 300}).status in (429, 504)
        # Splitting them all would take many minutes, and this would wait behind them.
        until(lambda: server.call("/v1/predict", predict(BUGGY + "#" * 5000), {"X-Timeout-Ms": 20_000}).status == 200)


def test_hopeless_bodies_are_refused_before_they_are_read():
    with Server() as server, server.connect() as client:
        client.sendall(b"POST /v1/review HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 413" and server.metric('requests_total{route="/v1/review",status="413"}')
        for path in "/v1/predict", "/v2/models/cubert-mt/infer":
            reply = server.call(path, {"inputs": [{"data": [0] * 1_000_000}]})
            assert reply.status == 413 and "JSON values" in reply.text
        commas = {"path": "a.py", "source": '#"' + "," * 2_000_000}
        assert server.call("/v1/review", {"files": [commas]}).status == 200


def test_work_past_its_deadline_is_dropped():
    with Server("--workers", "1") as server:
        for milliseconds in 500, 2000, 8000:  # the first that lets the work reach the queue
            reply = server.call("/v1/predict", heavy(5000), {"X-Timeout-Ms": milliseconds})
            assert (reply.status, reply.json["error"]["code"]) == (504, "deadline-exceeded")
            if server.metric('cache_lookups_total{result="miss"}'):
                break
        # The depth is also 0 while the work is still being queued.
        until(lambda: server.metric("dropped_functions_total") and server.metric("queue_depth") == 0)
        assert server.metric("dropped_functions_total") > 2500
        assert server.call("/v1/predict", predict(BUGGY), {"X-Timeout-Ms": "60000"}).status == 200
        assert server.call("/v1/predict", predict(BUGGY), {"X-Timeout-Ms": "soon"}).status == 400


def test_slow_clients_time_out():
    head = b"POST /v1/predict HTTP/1.1\r\nHost: x\r\nContent-Length: 1000\r\n\r\n"
    with Server("--client-timeout", "1") as server, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.connect()) for _ in range(4)]
        in_head, in_second_head, in_body, trickling = clients
        in_second_head.sendall(b"GET /health/live HTTP/1.1\r\nHost: x\r\n\r\n")
        assert b" 200 " in in_second_head.recv(4096)
        for client, data in [(in_head, head[:30]), (in_second_head, head[:30]), (in_body, head), (trickling, head)]:
            client.sendall(data)
        for _ in range(6):
            with contextlib.suppress(OSError):
                trickling.sendall(b" ")
            time.sleep(0.2)
        assert [client.recv(4096)[:12] for client in clients] == [b"HTTP/1.1 408"] * 4


@pytest.mark.parametrize("path", [b"/v1/predict", b"/nothing"])
def test_a_stalled_chunked_body_is_cut_off(path):
    with Server("--client-timeout", "1") as server, server.connect() as client:
        client.sendall(b"POST %s HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n" % path)
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 40")


def test_a_client_that_stops_reading_is_cut_off():
    body = json.dumps(predict(*[BUGGY] * 10_000)).encode()
    with Server("--client-timeout", "1") as server, socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", server.port))
        client.sendall(b"POST /v1/predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        until(server.answered)
        with pytest.raises(ConnectionError):
            until(lambda: time.sleep(2) or not client.send(b"\r\n"))


@pytest.mark.parametrize("make", [bundles.failing_on_long_functions, bundles.panicking_on_long_functions])
def test_a_failed_batch_fails_only_its_cause(tmp_path, make):
    # Of nearly one length, so that they share batches; the longer ones are too much for the bundle.
    request = predict(*(BUGGY + "    log(width)\n" * lines for lines in range(36, 54)))
    with Server("--model", make(tmp_path), "--workers", "1", "--cache-bytes", "0") as server:
        together = server.call("/v1/predict", request).json["results"]
        assert server.metric("batch_functions_count") < len(together) / 2
        alone = [server.call("/v1/predict", predict(each["source"])).json["results"][0] for each in request["inputs"]]
        codes = [result.get("error", {}).get("code") for result in together]
        assert codes == [result.get("error", {}).get("code") for result in alone]
        assert (codes[0], codes[-1]) == (None, "internal")
        assert server.metric("failed_functions_total") == 2 * codes.count("internal")
        until(lambda: server.events("inference-failed"))
        assert bool(server.events("panic")) == (make is bundles.panicking_on_long_functions)


def test_limits_on_one_function_are_stated_and_spoil_no_other():
    sources = {
        "function-too-large": BUGGY + "    log(width)\n" * 1500,
        "too-deep": f"def f(a):\n    return {'[' * 201}a{']' * 201}\n",
        "file-too-large": BUGGY + "#" * 50_000,
    }
    with Server("--max-file-bytes", "50000") as server:
        *refused, last = server.call("/v1/predict", predict(*sources.values(), BUGGY)).json["results"]
        assert [result["error"]["code"] for result in refused] == list(sources) and last["label"]
    with Server("--max-parse-ms", "0") as server:
        assert server.call("/v1/models").json["limits"]["parse_ms"] == 0
        request = heavy(1)
        for _ in range(2):
            assert server.call("/v1/predict", request).json["results"][0]["error"]["code"] == "parse-timeout"
        assert server.metric('cache_lookups_total{result="hit"}') == 0


def test_sigterm_turns_readiness_off_and_finishes_what_was_accepted():
    with Server("--workers", "1") as server, ThreadPoolExecutor() as pool, server.connect():
        accepted = pool.submit(server.call, "/v1/predict", heavy(400))
        until(lambda: server.metric("queue_depth"))
        server.process.terminate()
        until(lambda: server.call("/health/ready").status == 503)
        until(lambda: server.call("/v1/predict", predict(BUGGY)).status == 503)
        assert server.call("/health/live").status == 200
        assert sum("label" in result for result in accepted.result().json["results"]) == 400
        assert server.process.wait(60) == 0


def test_a_draining_server_still_serves_until_a_second_signal():
    with Server("--drain-seconds", "600") as server:
        server.process.terminate()
        until(lambda: server.call("/health/ready").status == 503)
        assert server.call("/v1/predict", predict(BUGGY)).status == 200
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_models_are_chosen_by_name_and_version(tmp_path):
    folders = [bundles.SHIPPED, bundles.another_version(tmp_path / "b"), bundles.copy(tmp_path / "c", name="other")]
    with Server("--workers", "1", "--model", ",".join(map(str, folders))) as server:
        first, second, third = (
            {key: model[key] for key in ("name", "version")} for model in server.call("/v1/models").json["models"]
        )
        for reference, model in [("cubert-mt", first), (f"cubert-mt@{second['version']}", second), ("other", third)]:
            assert server.call("/v1/predict", predict(BUGGY) | {"model": reference}).json["model"] == model
        assert first != second and server.call("/v1/predict", predict(BUGGY) | {"model": "cubert-mt@0"}).status == 404


def test_a_review_follows_the_route_of_repair_to_a_model_with_fewer_rules(tmp_path):
    tuned = bundles.copy(tmp_path, name="tuned", tasks=["repair"], rules=[])
    with Server("--workers", "1", "--model", f"{bundles.SHIPPED},{tuned}", "--route", "repair=tuned") as server:
        reply = server.call("/v1/review", {"files": [{"path": "a.py", "source": BUGGY}]})
        assert reply.json["model"]["name"] == "tuned"


def test_a_repeated_request_gets_its_reply_again_until_the_model_changes(tmp_path):
    folder = bundles.copy(tmp_path)
    with Server("--model", folder) as server:
        first, *others = (server.call("/v1/predict", predict(BUGGY)).json for _ in range(4))
        assert others == [first] * 3 and server.metric('cache_lookups_total{result="hit"}') == 3
        assert server.metric('stage_seconds_count{stage="respond"}') == 2
        bundles.another_version(folder)
        server.call("/v1/models/reload", "")
        assert server.call("/v1/predict", predict(BUGGY)).json["model"] != first["model"]


def test_reloads_under_load_lose_no_request(tmp_path):
    folder, versions = bundles.copy(tmp_path / "bundle"), []
    with Server("--model", folder, "--workers", "1") as server:
        with load(server.url, tmp_path, "--concurrency", "4", "--seconds", "5", "--cache-hits", "0.3") as report:
            for threshold in 0.1, 0.2, 0.3:
                bundles.another_version(folder, threshold)
                versions.append(server.call("/v1/models/reload", "").json["models"][0]["version"])
            bundles.another_version(folder, 0.4)
            server.process.send_signal(signal.SIGHUP)
            until(lambda: server.call("/v1/predict", predict(BUGGY)).json["model"]["version"] not in versions)
        assert len(set(versions)) == 3 and report["runs"][0]["right"] and not report["runs"][0]["refused"]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda folder: (folder / "encoder.onnx").write_bytes(b"cut short"), "SHA-256"),
        (lambda folder: (folder / "manifest.json").unlink(), "manifest.json"),
        (lambda folder: bundles.copy(folder, format=99), "format 99"),
        (lambda folder: bundles.another_version(folder, 76.6), "must be from 0 to 1"),
        (bundles.not_finite, "not finite"),
        (bundles.with_other_heads, "2 heads"),
    ],
)
def test_a_bad_bundle_is_refused_and_the_old_one_serves(tmp_path, spoil, reason):
    with Server("--model", bundles.copy(tmp_path), "--workers", "1", "--cache-bytes", "0") as server:
        before = server.call("/v1/predict", predict(BUGGY)).json
        spoil(tmp_path)
        reply = server.call("/v1/models/reload", "")
        assert (reply.status, reply.json["error"]["code"]) == (422, "invalid-bundle") and reason in reply.text
        assert server.call("/v1/predict", predict(BUGGY)).json == before
        assert reason in until(lambda: server.events("reload-refused"))[0]["reason"]


def test_cuda_without_it_fails_clearly(tmp_path):
    assert (
        "CUDA is not available" in run(TOCOPO, "serve", "--port", "0", "--device", "cuda", cwd=tmp_path, code=2).stderr
    )


def test_a_log_that_nobody_reads_holds_up_nothing(tmp_path):
    with subprocess.Popen(
        [TOCOPO, "serve", "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if line.startswith("serving"))
            with load(url, tmp_path, "--cache-hits", "1", "--requests", "24000", "--seconds", "120") as report:
                pass
            metrics = call(int(url.rpartition(":")[2]), "/metrics").text
            assert int(re.search(r"^tocopo_log_dropped_total (\d+)", metrics, re.MULTILINE)[1]) > 0
            process.terminate()
            assert report["runs"][0]["right"] == 24000 and process.wait(60) == 0
        finally:
            process.kill()


def test_a_large_review_gets_its_turn_under_a_flood_of_smaller_ones(tmp_path):
    flood = ["--concurrency", "24", "--seconds", "4", "--inputs", "12"]
    with Server("--queue", "64", "--workers", "1") as server, load(server.url, tmp_path, *flood):
        until(lambda: server.metric('requests_total{route="/v1/predict",status="429"}'))
        assert any(server.call("/v1/predict", heavy(120)).status == 200 for _ in range(100))


def test_a_small_memory_lowers_the_limits_and_bounds_what_is_held():
    with Server("--memory", str(400 << 20), "--workers", "1") as server:
        limits = server.call("/v1/models").json["limits"]
        lowered = {event["flag"]: int(event["held"]) for event in until(lambda: server.events("limit-lowered"))}
        assert lowered["max-body-bytes"] == limits["body_bytes"] < 64 << 20
        assert server.call("/v1/predict", predict("#" * limits["body_bytes"])).status == 413

        def refused():
            return server.metric('requests_total{route="/v1/predict",status="429"}')

        # Nobody reads these replies.
        body = predict(*[BUGGY + "    log(width, height)\n" * 9] * 300) | {"top_k": 100}
        with contextlib.ExitStack() as clients:
            for number in range(1, 200):
                clients.enter_context(post_without_waiting(server, b"/v1/predict", body))
                until(lambda number=number: server.answered() + refused() == number)
                if refused():
                    break
            assert refused() and 0 < server.metric("memory_reserved_bytes") <= server.metric("memory_budget_bytes")
            assert server.call("/v1/predict", predict(BUGGY)).status == 200
        until(lambda: server.metric("memory_reserved_bytes") == 0)


def test_sigterm_does_not_cut_a_reply_that_is_being_read():
    # The reply is far larger than the sockets' buffers.
    body = predict(*[BUGGY + "    log(width, height)\n" * 9] * 4000) | {"top_k": 100}
    with Server("--client-timeout", "1") as server, post_without_waiting(server, b"/v1/predict", body) as client:
        reply = http.client.HTTPResponse(client)
        reply.begin()
        server.process.terminate()
        parts = []
        while part := reply.read(reply.length // 40 + 20_000):
            parts.append(part)
            time.sleep(0.05)
        assert len(json.loads(b"".join(parts))["results"]) == 4000 and server.process.wait(60) == 0


def test_sigterm_while_the_model_loads_is_a_clean_stop(tmp_path):
    manifest = (bundles.copy(tmp_path) / "manifest.json").read_text()
    (tmp_path / "manifest.json").unlink()
    os.mkfifo(tmp_path / "manifest.json")
    with subprocess.Popen([TOCOPO, "serve", "--port", "0", "--model", tmp_path]) as process:
        with open(tmp_path / "manifest.json", "w") as pipe:
            process.terminate()
            pipe.write(manifest)
        assert process.wait(60) == 0


def test_running_out_of_descriptors_is_logged_and_counted():
    with Server() as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (64, 64))
        with contextlib.ExitStack() as clients:
            for _ in range(80):
                clients.enter_context(server.connect())
            until(lambda: server.events("out-of-descriptors"))
        assert server.metric("out_of_descriptors_seconds_total")


def test_one_bundle_in_two_folders_is_served_once(tmp_path):
    canary, stable = bundles.another_version(tmp_path / "canary"), tmp_path / "stable"
    stable.symlink_to(bundles.SHIPPED)
    with Server("--model", f"{stable},{canary}", "--workers", "1") as server:
        stable.unlink()
        stable.symlink_to(canary)
        assert len(server.call("/v1/models/reload", "").json["models"]) == 1


def test_check_follows_the_servers_route_and_outlasts_a_reload(repository, tmp_path):
    class Reloading(hosts.Server):
        """Stands before the server, and has it replace its model just before the first review."""

        def answer(self, request):
            if request.path == "/v1/review" and not versions:
                bundles.another_version(tuned, name="tuned")
                versions.append(server.call("/v1/models/reload", "").json["models"][1]["version"])
            reply = server.call(request.path, request.body or None)
            return hosts.Reply(reply.status, reply.json)

    tuned, versions = bundles.copy(tmp_path / "tuned", name="tuned"), []
    repository.write({"a.py": BUGGY})
    flags = ["--model", f"{bundles.SHIPPED},{tuned}", "--route", "repair=tuned", "--workers", "1"]
    with Server(*flags) as server, Reloading() as proxy:
        assert repository.report("--server", proxy.url)["model"] == {"name": "tuned", "version": versions[0]}


def test_a_bad_body_gets_its_real_cause_and_a_compressed_one_is_read():
    review = {"files": [{"path": "a.py", "source": BUGGY, "changed_lines": [[1, 2, 3]]}]}
    with Server("--max-body-bytes", "100000", env={"TOCOPO_ONNXRUNTIME": ""}) as server:
        assert "too many items" in server.call("/v1/review", review).json["files"][0]["error"]["message"]
        body = json.dumps(predict(BUGGY)).encode()
        for encoding, compressed, status in [
            ("gzip", gzip.compress(body), 200),
            ("deflate", zlib.compress(body), 200),
            ("gzip", gzip.compress(b" " * 100_000 + body), 413),
            ("gzip", body, 400),
            ("br", body, 400),
        ]:
            assert server.call("/v1/predict", compressed, {"Content-Encoding": encoding}).status == status
        assert server.call("/v2/health/live").json["live"] and server.call("/v2/health/ready").json["ready"]
        assert 'tocopo_requests_total{route="/v1/review",status="500"} 0' in server.call("/metrics").text
