#!/usr/bin/env python3
"""Times two builds' scans of a copy of a folder, in alternating rounds: cold, warm, and after one edit.

Usage: scripts/compare_scans.py OLD NEW FOLDER FILE, where FILE is the module in FOLDER that gets the edit.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = {"cold": 3, "warm": 15, "after one edit": 15}


def seconds(binary: Path, project: Path, cache: Path) -> float:
    start = time.perf_counter()
    subprocess.run([binary, "check", "--exit-zero", "--cache-dir", cache], cwd=project, check=True, capture_output=True)
    return time.perf_counter() - start


def main(old: str, new: str, folder: str, edited: str) -> None:
    with tempfile.TemporaryDirectory() as work:
        project = Path(shutil.copytree(folder, Path(work, "project")))
        (project / ".git").mkdir(exist_ok=True)
        builds = [(Path(old).resolve(), Path(work, "old")), (Path(new).resolve(), Path(work, "new"))]
        for scan, rounds in ROUNDS.items():
            pairs = []
            for number in range(rounds):
                if scan == "cold":
                    for _, cache in builds:
                        shutil.rmtree(cache, ignore_errors=True)
                elif scan == "after one edit":
                    with (project / edited).open("a") as file:
                        file.write(f"\n\ndef added_{number}(a, b):\n    return a + b\n")
                pairs.append([seconds(binary, project, cache) for binary, cache in builds])
            then, now = (statistics.median(times) for times in zip(*pairs, strict=True))
            ratios = sorted(before / after for before, after in pairs)
            print(f"{scan}: {then:.3f} s, {now:.3f} s: {then / now:.2f} as fast ({ratios[0]:.2f} to {ratios[-1]:.2f})")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
