"""Times `tocopo check` on a package beside pylint and ruff, in one run on the same cores.

Run it as `scripts/with-tools python scripts/check_benchmark.py PACKAGE`.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

WARM_RUNS = 31


def seconds(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="a package's folder")
    parser.add_argument("--binary", type=Path, default=Path("target/release/tocopo"))
    arguments = parser.parse_args()
    folder, name = arguments.package.resolve().parent, arguments.package.resolve().name

    with tempfile.TemporaryDirectory() as cache:
        tocopo = [str(arguments.binary.resolve()), "check", name, "--exit-zero", "--cache-dir", f"{cache}/tocopo"]
        ruff = ["ruff", "check", name, "--exit-zero", "--isolated", "--cache-dir", f"{cache}/ruff"]
        # Only pyflakes' and syntax errors, so that ruff's time is not spent printing.
        ruff += ["--select", "E9,F", "--output-format", "concise"]
        pylint = seconds(["pylint", name, "--exit-zero", "--jobs", "0", "--persistent", "n"], folder)
        cold = seconds(tocopo, folder)
        seconds(ruff, folder)
        pairs = [(seconds(tocopo, folder), seconds(ruff, folder)) for _ in range(WARM_RUNS)]
        warm, ruff_warm = (statistics.median(times) for times in zip(*pairs, strict=True))
        print(subprocess.run(tocopo, cwd=folder, check=True, capture_output=True, text=True).stderr.strip())

    print(f"cold: tocopo {cold:.1f} s, pylint {pylint:.1f} s: {pylint / cold:.1f} times as fast")
    print(f"warm: tocopo {1000 * warm:.1f} ms, ruff {1000 * ruff_warm:.1f} ms: {warm / ruff_warm:.2f} times as long")


if __name__ == "__main__":
    main()
