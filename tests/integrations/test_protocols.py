"""The Open Inference Protocol with Triton's client, and the OpenAPI document with schemathesis."""

import json

import numpy
import pytest
from servers import call, predict
from support import BUGGY, FIXED, run
from tritonclient import http as triton

MODEL = "cubert-mt"


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.removeprefix("http://")) as client:
        yield client


@pytest.fixture
def port(server):
    return int(server.rpartition(":")[2])


def tensor(name, values, binary=True):
    array = numpy.array(values, dtype=object)
    return triton.InferInput(name, array.shape, "BYTES").set_data_from_numpy(array, binary_data=binary)


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready() and client.get_server_metadata()["name"] == "tocopo"
    metadata = client.get_model_metadata(MODEL)
    [version] = metadata["versions"]
    assert [output["name"] for output in metadata["outputs"]] == ["label", "confidence", "result"]
    assert client.get_model_metadata(MODEL, version) == metadata
    assert client.is_model_ready(MODEL) and client.is_model_ready(MODEL, version)
    assert not client.is_model_ready("other") and not client.is_model_ready(MODEL, "0")


@pytest.mark.parametrize("binary", [True, False])
def test_inference_equals_predict(client, port, binary):
    sources = [BUGGY.replace("width", "größe"), FIXED, "def broken(:"]
    expected = call(port, "/v1/predict", predict(*sources)).json
    version = expected["model"]["version"]
    reply = client.infer(MODEL, [tensor("source", [[source] for source in sources], binary)], version, request_id="7")
    assert [json.loads(result) for [result] in reply.as_numpy("result")] == expected["results"]
    assert list(reply.as_numpy("label").flat) == [result.get("label", "") for result in expected["results"]]
    assert list(reply.as_numpy("confidence").flat) == pytest.approx(
        [result.get("confidence", 0) for result in expected["results"]]
    )
    assert (reply.get_response()["id"], reply.get_response()["model_version"]) == ("7", version)


def test_parameters_docstrings_and_chosen_outputs(client):
    inputs = [tensor("source", [FIXED, FIXED, b"\xff"]), tensor("docstring", ["Sets the size.", "", ""], binary=False)]
    outputs, parameters = [triton.InferRequestedOutput("result")], {"task": "docstring-mismatch", "top_k": 0}
    reply = client.infer(MODEL, inputs, outputs=outputs, parameters=parameters)
    given, without, undecodable = map(json.loads, reply.as_numpy("result"))
    assert given["alternatives"] == [] and reply.as_numpy("label") is None
    assert [without["error"]["code"], undecodable["error"]["code"]] == ["no-docstring", "invalid-input"]


def test_errors_are_plain_text_in_the_protocols_form(client, port):
    for model, name, reason in [("other", "source", "no model"), (MODEL, "code", "the inputs are")]:
        with pytest.raises(triton.InferenceServerException, match=reason):
            client.infer(model, [tensor(name, [BUGGY])])
    for shape, size, data, status, reason in [
        ([1], 6, b"\x09\0\0\0ab", 400, "ends within an element"),
        ([1], 9, b"\x02\0\0\0ab", 400, "does not hold"),
        ([2], 6, b"\x02\0\0\0ab", 400, "its shape"),
        ([1], 6, b"\x02\0\0\0abc", 400, "belongs to no input"),
        ([2**40, 2**40], 0, b"", 413, "the limit"),
    ]:
        source = {"name": "source", "shape": shape, "datatype": "BYTES", "parameters": {"binary_data_size": size}}
        header = json.dumps({"inputs": [source]}).encode()
        reply = call(port, f"/v2/models/{MODEL}/infer", header + data, {"Inference-Header-Content-Length": len(header)})
        assert reply.status == status and reason in reply.json["error"]


def test_replies_keep_to_the_openapi_document(server, tmp_path):
    # Left out are the checks that a request is accepted exactly if it fits its schema: tasks depend on
    # the model, and a malformed input gets its error within a 200.
    checks = ["--checks", "all", "--exclude-checks", "positive_data_acceptance,negative_data_rejection"]
    # It also sends `X-Timeout-Ms: 0`.
    (tmp_path / "schemathesis.toml").write_text('checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "504"]')
    run("schemathesis", "run", f"{server}/openapi.json", *checks, "--max-examples", "15", "--seed", "1", cwd=tmp_path)
