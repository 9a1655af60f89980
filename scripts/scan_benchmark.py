"""Times `tocopo check` beside an older build, pylint and ruff, in alternating rounds, and then on a million lines.

`scripts/bench` runs it. It needs Linux, and pylint and ruff on the path.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

Command = list[str | Path]
# A warm scan is so short that each round takes the median of several.
WARM_RUNS = 9
MANIFEST = Path(__file__).parents[1] / "models/cubert-mt/manifest.json"
CODING = re.compile(r"(?m)^#.*coding[:=].*")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def cost(command: Command, folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def with_spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def race(measure: str, rounds: int, sides: dict[str, Callable[[], float]]) -> None:
    """Prints how many times as fast the first side is as each other."""
    ours, *others = zip(*([run() for run in sides.values()] for _ in range(rounds)), strict=True)
    for name, theirs in zip(list(sides)[1:], others, strict=True):
        ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
        times = f"{statistics.median(ours):.3f} s, {name} {statistics.median(theirs):.3f} s"
        print(f"{measure}: {times}: {with_spread(ratios)} times as fast", flush=True)


def compare(new: Path, old: Path, package: Path, rounds: int, work: Path) -> None:
    project = work / "project"
    edited = max(Path(shutil.copytree(package, project / package.name)).glob("utils/*.py"), key=os.path.getsize)
    (project / ".git").mkdir()

    def check(program: Path) -> Command:
        return [program, "check", "--exit-zero", "--cache-dir", work / str(program == old)]

    def cold(program: Path) -> float:
        shutil.rmtree(check(program)[-1], ignore_errors=True)
        return cost(check(program), project).seconds

    def warm(command: Command, edits: bool = False) -> float:
        times = []
        for _ in range(WARM_RUNS):
            with edited.open("a") as file:
                file.write(f"\n\ndef added_{time.time_ns()}(a, b):\n    return a + b\n" if edits else "")
            times.append(cost(command, project).seconds)
        return statistics.median(times)

    pylint: Command = ["pylint", package.name, "--exit-zero", "--jobs", "0", "--persistent", "n"]
    # Only pyflakes' and syntax errors, so that ruff's time is not spent printing.
    ruff: Command = ["ruff", "check", "--exit-zero", "--isolated", "--select", "E9,F", "--output-format", "concise"]
    sides = {"ours": lambda: cold(new), "old": lambda: cold(old), "pylint": lambda: cost(pylint, project).seconds}
    race("cold", rounds, sides)
    race(
        "warm", rounds, {"ours": lambda: warm(check(new)), "old": lambda: warm(check(old)), "ruff": lambda: warm(ruff)}
    )
    race("after one edit", rounds, {"ours": lambda: warm(check(new), True), "old": lambda: warm(check(old), True)})


def scale(program: Path, roots: list[Path], rounds: int, work: Path) -> None:
    """Scans all the files of `roots`, and a tenth of them with the same spread of sizes."""
    files = [(path, path.relative_to(root.parent)) for root in roots for path in root.rglob("*.py")]
    files = sorted((file for file in files if "site-packages" not in file[1].parts), key=lambda f: f[0].stat().st_size)
    folders = []
    for chosen in files[5::10], files:
        folder = work / str(len(chosen))
        for path, name in chosen:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            # Some of the standard library's tests are meant not to decode.
            (folder / name).write_text(CODING.sub("#", path.read_text("utf-8-sig", errors="replace")))
        (folder / ".git").mkdir()
        folders.append(folder)
        lines = sum(path.read_bytes().count(b"\n") for path, _ in chosen)
        print(f"{len(chosen)} files, {lines} lines")
    command: Command = [program, "check", "--exit-zero", "--no-cache"]
    costs = [[cost(command, folder) for folder in folders] for _ in range(rounds)]
    for place, unit in enumerate(Cost._fields):
        ratios = [many[place] / few[place] for few, many in costs]
        most = statistics.median(many[place] for _, many in costs)
        print(f"ten times the files: {most:.1f} {unit}, {with_spread(ratios)} times as many")
    screen(command, folders[-1])


def screen(command: Command, folder: Path) -> None:
    """Counts the findings that the screen costs. A `--min-confidence` turns it off, even at the default's value."""

    def findings(*flags: str) -> set[str]:
        report = subprocess.check_output([*command, "--output-format", "json", *flags], cwd=folder)
        return {finding["fingerprint"] for file in json.loads(report)["files"] for finding in file["findings"]}

    unscreened = findings("--min-confidence", str(json.loads(MANIFEST.read_text())["judge"]["threshold"]))
    print(f"lost to the screen: {len(unscreened - findings())} of {len(unscreened)} findings")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new", type=Path)
    parser.add_argument("old", type=Path)
    parser.add_argument("django", type=Path, help="the package's folder")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    new, old, django = (path.resolve() for path in (arguments.new, arguments.old, arguments.django))
    with tempfile.TemporaryDirectory() as work:
        compare(new, old, django, arguments.rounds, Path(work))
        scale(new, [Path(sysconfig.get_path("stdlib")), django], arguments.rounds, Path(work))


if __name__ == "__main__":
    main()
