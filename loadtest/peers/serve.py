"""Serves `variable-misuse` with mosec, on graphs that are already built and encoded.

Run it as `serve.py BUNDLE onnxruntime|pytorch BATCH_SIZE`. A body is 32-bit numbers: the counts of
nodes, of symbols for each node and of edges; the symbols; each edge's cell in the square of nodes;
each edge's relation; the token for no bug; and the sites.
"""

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mosec
import numpy as np
import onnxruntime

BATCH_NODES = 512
ANGLES = np.arange(4096, dtype=np.float32)[:, None] * np.float32(2.3) ** -np.arange(8, dtype=np.float32)
POSITIONS = np.stack([np.sin(ANGLES), np.cos(ANGLES)], -1).reshape(-1, 16)


class Graph(NamedTuple):
    symbols: Any
    cells: Any
    relations: Any
    no_bug: int
    sites: Any


class Onnx:
    def __init__(self, bundle: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern = 1, False
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self.halves = [
            onnxruntime.InferenceSession(bundle / f"{half}.onnx", options) for half in ("encoder", "decoder")
        ]
        self.inputs = [[value.name for value in half.get_inputs()] for half in self.halves]
        self.outputs = [[value.name for value in half.get_outputs()] for half in self.halves]

    def __call__(self, feed: dict[str, Any]) -> Any:
        for half, inputs, outputs in zip(self.halves, self.inputs, self.outputs, strict=True):
            feed |= zip(outputs, half.run(outputs, {name: feed[name] for name in inputs}), strict=True)
        return feed["logits"]


def pack(graphs: list[Graph], heads: int) -> dict[str, Any]:
    batch, (nodes, bag) = len(graphs), np.max([graph.symbols.shape for graph in graphs], 0)
    symbols, mask = np.zeros((batch, nodes, bag), np.int64), np.full((batch, 1, 1, nodes), -1e9, np.float32)
    cells, slots, head = [], [], np.arange(heads)[:, None]
    for row, graph in enumerate(graphs):
        length, width = graph.symbols.shape
        symbols[row, :length, :width], mask[row, ..., :length] = graph.symbols, 0
        padded = graph.cells + graph.cells // length * (nodes - length)
        cells.append(((row * heads + head) * nodes * nodes + padded).ravel())
        slots.append((graph.relations * heads + head).ravel())
    zeros, none = np.zeros((batch, 1), np.int64), np.zeros(0, np.int64)
    return {
        "symbols": symbols,
        "positions": np.tile(POSITIONS[:nodes], (batch, 1, 1)),
        "node_mask": mask,
        "edge_cells": np.concatenate(cells),
        "edge_slots": np.concatenate(slots),
        "step_tokens": zeros,
        "step_depths": zeros,
        "step_nodes": np.array([[row * nodes + len(graph.symbols) - 1] for row, graph in enumerate(graphs)]),
        "step_mask": np.zeros((batch, 1, 1, 1), np.float32),
        "output_tokens": np.array([graphs[0].no_bug]),
        **dict.fromkeys(["cross_cells", "cross_slots", "logit_cells", "logit_slots"], none),
    }


def by_length(graphs: list[Graph]) -> Iterator[list[int]]:
    """Splits mosec's batch so that little of it is padding, as tocopo does."""
    order = sorted(range(len(graphs)), key=lambda index: -len(graphs[index].symbols))
    while order:
        longest = len(graphs[order[0]].symbols)
        near = sum(len(graphs[index].symbols) >= 0.7 * longest for index in order)
        size = max(1, min(near, BATCH_NODES // longest))
        yield order[:size]
        order = order[size:]


class Model(mosec.Worker):
    def __init__(self) -> None:
        super().__init__()
        bundle = Path(sys.argv[1])
        self.heads = json.loads((bundle / "manifest.json").read_text())["architecture"]["heads"]
        self.network: Any
        if sys.argv[2] == "pytorch":
            from eager import Eager

            self.network = Eager(bundle)
        else:
            self.network = Onnx(bundle)

    def deserialize(self, data: bytes) -> Graph:
        numbers = np.frombuffer(data, "<u4").astype(np.int64)
        nodes, bag, edges = numbers[:3]
        symbols, cells, relations, choices = np.split(numbers[3:], np.cumsum([nodes * bag, edges, edges]))
        return Graph(symbols.reshape(nodes, bag), cells, relations, choices[0], choices[1:])

    def forward(self, data: Graph | list[Graph]) -> Any:
        graphs = data if isinstance(data, list) else [data]
        replies: list[Any] = [None] * len(graphs)
        for batch in by_length(graphs):
            logits = self.network(pack([graphs[index] for index in batch], self.heads))[:, 0]
            for index, row in zip(batch, logits, strict=True):
                pointers = row[(len(row) + 1) // 2 :][graphs[index].sites]
                no_bug = float(1 / (1 + np.exp(pointers.astype(np.float64) - row[0]).sum()))
                labels = [{"label": "correct", "confidence": no_bug}, {"label": "buggy", "confidence": 1 - no_bug}]
                best, other = labels if no_bug >= 0.5 else labels[::-1]
                replies[index] = {"results": [best | {"alternatives": [other]}]}
        return replies if isinstance(data, list) else replies[0]


def announce(port: int) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.1)
    print(f"serving at http://127.0.0.1:{port}", file=sys.stderr, flush=True)


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    os.environ |= {"MOSEC_ADDRESS": "127.0.0.1", "MOSEC_PORT": str(port), "MOSEC_TIMEOUT": "60000"}
    os.environ |= {"MOSEC_LOG_LEVEL": "error", "OMP_NUM_THREADS": "1"}
    server = mosec.Server()
    server.append_worker(Model, num=len(os.sched_getaffinity(0)), max_batch_size=int(sys.argv[3]), max_wait_time=1)
    threading.Thread(target=announce, args=[port], daemon=True).start()
    server.run()


if __name__ == "__main__":
    main()
