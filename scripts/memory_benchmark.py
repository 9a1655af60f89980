#!/usr/bin/env python3
"""Measures the most memory that two builds of `tocopo check` take for very large inputs and outputs.

Usage: scripts/memory_benchmark.py OLD NEW
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

BUGGY = "def resize(self, width, height):\n    self.width = width\n    self.height = width\n"
FILES, FUNCTIONS = 500, 100
HUGE_BYTES = 500_000_000


def peak_mib(command: list[str], folder: Path, code: int) -> int:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != code:
        sys.exit(f"{command} did not exit with {code}")
    return usage.ru_maxrss >> 10


def main(*builds: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "many").mkdir()
        for number in range(FILES):
            (folder / f"many/m{number}.py").write_text(BUGGY * FUNCTIONS)
        with open(folder / "huge.py", "w") as huge:
            huge.writelines("x = 1\n" * 1000 for _ in range(HUGE_BYTES // 6000))
        sarif = ["many", "--min-confidence", "0", "--output-format", "sarif"]
        cases = {f"SARIF for {FILES * FUNCTIONS} findings": (sarif, 1), "a file of 500 MB": (["huge.py"], 2)}
        for name, (arguments, code) in cases.items():
            commands = [[os.path.abspath(build), "check", "--no-cache", *arguments] for build in builds]
            old, new = (peak_mib(command, folder, code) for command in commands)
            print(f"{name}: {old} MiB, and now {new} MiB, which is {new / old:.2f} of that")


if __name__ == "__main__":
    main(*sys.argv[1:])
