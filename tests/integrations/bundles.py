"""Copies of the shipped bundle, changed in ways that a server must cope with."""

import hashlib
import json
import shutil

import numpy
import onnx
from support import ROOT

SHIPPED = ROOT / "models/cubert-mt"


def copy(folder, **manifest):
    shutil.copytree(SHIPPED, folder, dirs_exist_ok=True)
    (folder / "manifest.json").write_text(json.dumps(json.loads((SHIPPED / "manifest.json").read_text()) | manifest))
    return folder


def another_version(folder, threshold=0.25, **manifest):
    return copy(folder, calibration={"variable-misuse": {"threshold": threshold, "default": True}}, **manifest)


def with_logits(folder, nodes, **constants):
    """Passes the decoder's logits, as `raw`, through `nodes`: each an operator, its inputs and its output."""
    model = onnx.load(SHIPPED / "decoder.onnx")
    model.graph.node[-1].output[0] = "raw"
    model.graph.node.extend(onnx.helper.make_node(operator, inputs, [output]) for operator, inputs, output in nodes)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    data = model.SerializeToString()
    files = json.loads((SHIPPED / "manifest.json").read_text())["files"]
    copy(folder, files=files | {"decoder.onnx": hashlib.sha256(data).hexdigest()})
    (folder / "decoder.onnx").write_bytes(data)
    return folder


def failing_on_long_functions(folder):
    """It looks the number of logits up in a table that is too short."""
    nodes = [
        ("Shape", ["raw"], "sizes"),
        ("Gather", ["sizes", "last"], "columns"),
        ("Gather", ["zeros", "columns"], "zero"),
        ("Add", ["raw", "zero"], "logits"),
    ]
    return with_logits(folder, nodes, last=numpy.array([2]), zeros=numpy.zeros(200, "float32"))


def panicking_on_long_functions(folder):
    """It gives too few logits, so that the search reads past their end."""
    bounds = {"first": numpy.array([0]), "end": numpy.array([200]), "last": numpy.array([2])}
    return with_logits(folder, [("Slice", ["raw", "first", "end", "last"], "logits")], **bounds)


def not_finite(folder):
    return with_logits(folder, [("Add", ["raw", "nan"], "logits")], nan=numpy.array(["nan"], "float32"))


def with_other_heads(folder):
    return copy(folder, architecture=json.loads((SHIPPED / "manifest.json").read_text())["architecture"] | {"heads": 2})
