"""Prints how many functions a second OpenVINO runs on ready tensors, on all cores and in its faster precision.

Run it as `bare_openvino.py BUNDLE FOLDER SECONDS`, where each file in the folder is a graph.
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import openvino
from graphs import by_length, heads_of, pack, read


def compile_halves(bundle: Path, settings: dict[str, str]) -> list[Any]:
    """Unless the settings say otherwise, it takes bfloat16 where the processor has that."""
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": "NO"} | settings
    core = openvino.Core()
    return [core.compile_model(bundle / f"{half}.onnx", "CPU", settings) for half in ("encoder", "decoder")]


class Requests:
    """Runs both halves, for one thread."""

    def __init__(self, halves: list[Any]) -> None:
        self.halves = [
            (half.create_infer_request(), [port.any_name for port in half.inputs], half.outputs) for half in halves
        ]

    def __call__(self, feed: dict[str, Any]) -> Any:
        for request, inputs, outputs in self.halves:
            results = request.infer({name: feed[name] for name in inputs}, share_inputs=True, share_outputs=True)
            feed = feed | {name: results[port] for port in outputs for name in port.names}
        return feed["logits"]


def rounds_a_second(halves: list[Any], feeds: list[dict[str, Any]], seconds: float) -> float:
    own = threading.local()

    def start_thread() -> None:
        own.requests = Requests(halves)

    threads = halves[0].get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
    with ThreadPoolExecutor(threads, initializer=start_thread) as pool:
        # The first round compiles a kernel for each shape, and is not counted.
        ends: list[float] = []
        while len(ends) < 2 or ends[-1] - ends[0] < seconds:
            list(pool.map(lambda feed: own.requests(feed), feeds))
            ends.append(time.perf_counter())
    return (len(ends) - 1) / (ends[-1] - ends[0])


def main(bundle: Path, folder: Path, seconds: float) -> None:
    graphs, heads = [read(path.read_bytes()) for path in folder.iterdir()], heads_of(bundle)
    feeds = [pack([graphs[index] for index in batch], heads) for batch in by_length(graphs)]
    precisions = [{}, {"INFERENCE_PRECISION_HINT": "f32"}]
    print(len(graphs) * max(rounds_a_second(compile_halves(bundle, one), feeds, seconds / 2) for one in precisions))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
