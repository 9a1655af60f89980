"""Reviews a package through one, two and four servers that share a Valkey, and then through as many fresh ones.

`scripts/bench` runs it. It needs `valkey-server` on the path. The servers all share this machine's cores.
"""

import argparse
import contextlib
import socket
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from review_benchmark import read_sources, review


@contextlib.contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def timed_review(serve: list[str], shares: list[dict[str, str]]) -> tuple[float, list[Any]]:
    """Each share of the files gets a server of its own."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(running(*serve)) for _ in shares]
        urls = [next(line.split()[-1] for line in one.stderr or [] if line.startswith("serving")) for one in servers]
        start = time.perf_counter()
        with ThreadPoolExecutor(len(urls)) as pool:
            files = [file for reply in pool.map(review, urls, shares) for file in reply]
        seconds = time.perf_counter() - start
        # A server stores its answers after it has replied.
        time.sleep(1)
    return seconds, files


def measure(program: str, sources: dict[str, str], count: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with running("valkey-server", "--bind", "127.0.0.1", "--port", port, "--save", ""):
        time.sleep(1)
        serve = [program, "serve", "--port", "0", "--shared-cache", f"redis://127.0.0.1:{port}"]
        shares = [dict(list(sources.items())[first::count]) for first in range(count)]
        (cold, first), (again, second) = timed_review(serve, shares), timed_review(serve, shares)
    first_found, second_found = (
        [one["fingerprint"] for file in run for one in file["findings"]] for run in (first, second)
    )
    if first_found != second_found:
        raise SystemExit("the replicas disagree")
    functions = sum(file["functions"] for file in first)
    print(
        f"{count} replicas: {functions / cold:.0f} functions/s, then {functions / again:.0f}: {cold / again:.1f} times"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("package", type=Path)
    arguments = parser.parse_args()
    for count in 1, 2, 4:
        measure(arguments.program, read_sources(arguments.package), count)


if __name__ == "__main__":
    main()
