#!/usr/bin/env python3
"""Checks that two builds of tocopo give the same answers on real code, and times them side by side.

Usage: scripts/compare_builds.py OLD NEW FOLDER...
"""

import ast
import contextlib
import json
import random
import re
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

TOLERANCE = 0.001
ROUNDS = 3
FUNCTIONS_PER_TASK = 500


def largest_difference(old: Any, new: Any, place: str) -> float:
    """The largest difference between two confidences. Any other difference ends the program."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return max((largest_difference(old[key], new[key], f"{place}.{key}") for key in old), default=0)
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return max((largest_difference(a, b, f"{place}[{index}]") for index, (a, b) in pairs), default=0)
    if isinstance(old, float) and isinstance(new, float) and abs(old - new) <= TOLERANCE:
        return abs(old - new)
    if old != new:
        sys.exit(f"{place} differs:\n{old!r:.500}\n{new!r:.500}")
    return 0


def compare(title: str, old: Callable[[], Any], new: Callable[[], Any]) -> Any:
    """Runs the two in turns, prints a row, and gives the new one's result."""
    ratios = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        expected = old()
        middle = time.perf_counter()
        found = new()
        ratios.append((time.perf_counter() - middle) / (middle - start))
    # A model's version changes with its thresholds, which no answer here depends on.
    difference = largest_difference(expected | {"model": None}, found | {"model": None}, title)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"{title:<34} confidences within {difference:.6f}; time {statistics.median(ratios):.2f} ({spread})")
    return found


def check(binary: str, folder: str) -> Any:
    command = [binary, "check", "--no-cache", "--min-confidence", "0", "--output-format", "json"]
    return json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout)


@contextlib.contextmanager
def serving(binary: str) -> Iterator[str]:
    command = [binary, "serve", "--port", "0", "--cache-bytes", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[-1] for line in process.stderr or [] if line.startswith("serving"))
        finally:
            process.terminate()


def call(url: str, body: Any = None) -> Any:
    with urllib.request.urlopen(url, body and json.dumps(body).encode()) as reply:
        return json.load(reply)


def functions(folder: str) -> list[str]:
    found = []
    for path in sorted(Path(folder).rglob("*.py")):
        with contextlib.suppress(SyntaxError, UnicodeDecodeError):
            text = path.read_text()
            lines = text.split("\n")
            nodes = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
            found += ["\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in nodes]
    random.Random(0).shuffle(found)
    return found


def inputs(task: str, sources: list[str]) -> list[dict[str, str]]:
    if task == "exception-type":
        holed = (re.subn(r"except \w+", "except __HOLE__", source, count=1) for source in sources)
        sources = [source for source, holes in holed if holes]
    elif task == "docstring-mismatch":
        sources = [source for source in sources if '"""' in source]
    return [{"source": source} for source in sources[:FUNCTIONS_PER_TASK]]


def main(old: str, new: str, *folders: str) -> None:
    old, new = str(Path(old).resolve()), str(Path(new).resolve())
    for folder in folders:
        files = compare(f"check {Path(folder).name}", partial(check, old, folder), partial(check, new, folder))["files"]
        print(f"    {sum(len(file['findings']) for file in files)} findings in {len(files)} files")
        sources = functions(folder)
        with serving(old) as old_url, serving(new) as new_url:
            for task in call(f"{new_url}/v1/models")["models"][0]["tasks"]:
                request = {"task": task, "inputs": inputs(task, sources)}
                first, second = (partial(call, f"{url}/v1/predict", request) for url in (old_url, new_url))
                compare(f"{task} ({len(request['inputs'])})", first, second)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
