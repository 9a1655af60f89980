"""Reviews every Python file under a folder through a fresh server, and reports speed and memory.

It also checks, against CPython's `ast`, that every function was analysed or listed as skipped.
Memory is read from /proc, so it needs Linux.
"""

import argparse
import ast
import collections
import json
import re
import subprocess
import sys
import sysconfig
import time
import tokenize
import urllib.request
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

FILES_PER_REQUEST = 20
CLIENTS = 2


def count_outermost(node: ast.AST) -> int:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return 1
    return sum(map(count_outermost, ast.iter_child_nodes(node)))


def read_sources(root: Path) -> dict[str, str]:
    sources = {}
    for path in sorted(root.rglob("*.py")):
        name = path.relative_to(root)
        if "site-packages" not in name.parts:
            try:
                with tokenize.open(path) as file:
                    sources[str(name)] = file.read()
            except (SyntaxError, UnicodeError):
                sources[str(name)] = path.read_text(encoding="utf-8", errors="replace")
    return sources


def review(url: str, sources: dict[str, str]) -> list[Any]:
    files = [{"path": path, "source": source} for path, source in sources.items()]

    def post(start: int) -> Any:
        body = json.dumps({"files": files[start : start + FILES_PER_REQUEST]}).encode()
        with urllib.request.urlopen(f"{url}/v1/review", body) as response:
            return json.load(response)["files"]

    with ThreadPoolExecutor(CLIENTS) as pool:
        return [file for reply in pool.map(post, range(0, len(files), FILES_PER_REQUEST)) for file in reply]


def is_accounted_for(file: Any, source: str) -> bool:
    try:
        expected = count_outermost(ast.parse(source))
    except (SyntaxError, ValueError):
        return True  # CPython has no count to compare with
    return bool(file["functions"] + sum("function" in skip for skip in file["skipped"]) == expected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(sysconfig.get_path("stdlib")))
    parser.add_argument("--binary", default="target/release/tocopo")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sources = read_sources(arguments.folder)

    command = [arguments.binary, "serve", "--port", "0", "--cache-bytes", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[-1] for line in server.stderr or [] if line.startswith("serving"))
            start = time.perf_counter()
            files = review(url, sources)
            seconds = time.perf_counter() - start
            with urllib.request.urlopen(f"{url}/metrics") as response:
                metrics = response.read().decode()
            peak = int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0])
        finally:
            server.terminate()

    inferred = int(re.findall(r"^tocopo_batch_functions_sum (\d+)", metrics, re.MULTILINE)[0])
    skipped = collections.Counter(skip["code"] for file in files for skip in file["skipped"])
    lost = [file["path"] for file in files if not is_accounted_for(file, sources[file["path"]])]
    print(f"{len(files)} files, {sum('error' in file for file in files)} with an error")
    print(f"{sum(file['functions'] for file in files)} functions analysed; skipped: {dict(skipped)}")
    print(f"{sum(len(file['findings']) for file in files)} findings")
    print(f"{inferred} went through the model in {seconds:.1f} s: {inferred / seconds:.0f} a second")
    print(f"peak memory {peak / 1024:.0f} MiB")
    for stage, total in re.findall(r'^tocopo_stage_seconds_sum{stage="(?!queue)(\w+)"} (\S+)', metrics, re.MULTILINE):
        print(f"  {stage}: {float(total):.1f} s")
    print(f"files with functions unaccounted for: {lost}")
    return 1 if lost else 0


if __name__ == "__main__":
    sys.exit(main())
