"""Prints this machine's rate of single-precision matrix products on all cores, in GFLOP/s."""

import time
from typing import Any

import numpy
import torch

SIZE = 1024
SECONDS = 1.5


def gflops(matrix: Any) -> float:
    matrix @ matrix
    start, products = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        matrix @ matrix
        products += 1
    return 2 * SIZE**3 * products / (time.perf_counter() - start) / 1e9


if __name__ == "__main__":
    values = numpy.random.default_rng(0).random((SIZE, SIZE), dtype=numpy.float32)
    print(max(gflops(values), gflops(torch.from_numpy(values))))
