"""Measures what users feel: the mistakes that a bundle finds in real packages, and its false alarms there."""

import ast
import hashlib
import os
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, lack

FOLDER = ROOT / "tests/quality"
CACHE = Path(
    os.environ.get("TOCOPO_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tocopo")
)


def fetch_sources():
    """The Python files of the pinned packages, by path. They are read as text, and never installed or run."""
    pins = FOLDER / "packages.txt"
    wheels = CACHE / f"quality-{hashlib.sha256(pins.read_bytes()).hexdigest()[:12]}"
    if not wheels.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            pip = [
                sys.executable,
                "-I",
                "-m",
                "pip",
                "download",
                "--no-deps",
                "--only-binary=:all:",
                "--require-hashes",
            ]
            done = subprocess.run([*pip, "-r", pins, "-d", "wheels"], cwd=work, capture_output=True, check=False)
            if done.returncode:
                lack(f"pip cannot fetch the packages of {pins.name}: {done.stderr.decode(errors='replace')}")
            Path(work, "wheels").rename(wheels)
    sources = {}
    for path in sorted(wheels.iterdir()):
        with zipfile.ZipFile(path) as wheel:
            sources |= {name: wheel.read(name).decode() for name in wheel.namelist() if name.endswith(".py")}
    return sources


@dataclass
class Mistake:
    rule: str
    path: str
    function: str
    line: int
    right_source: str
    wrong_source: str

    def is_repaired_by(self, finding):
        lines = self.wrong_source.split("\n")
        before = [*lines[: finding["line"] - 1], lines[finding["line"] - 1][: finding["column"] - 1]]
        after = [lines[finding["end_line"] - 1][finding["end_column"] - 1 :], *lines[finding["end_line"] :]]
        return "\n".join(before) + finding["replacement"] + "\n".join(after) == self.right_source


def make_mistake(rule, path, function, right, wrong, source):
    node = ast.parse(source)
    for name in filter(None, function.split(".")):
        # Overloads come before the definition that counts.
        *_, node = (child for child in node.body if getattr(child, "name", None) == name)
    lines = source.split("\n")
    first = node.body[1 if ast.get_docstring(node) else 0].lineno
    code = [
        number
        for number in range(first, node.body[-1].end_lineno + 1)
        if not lines[number - 1].lstrip().startswith("#")
    ]
    places = [number for number in code for _ in range(lines[number - 1].count(right))]
    assert len(places) == 1, f"{right!r} is in {path}'s {function} {len(places)} times"
    lines[places[0] - 1] = lines[places[0] - 1].replace(right, wrong)
    return Mistake(rule, path, function, places[0], source, "\n".join(lines))


def load_mistakes(sources, name="mistakes.toml"):
    listed = tomllib.loads((FOLDER / name).read_text())
    return [make_mistake(rule, *edit, sources[edit[0]]) for rule, edits in listed.items() for edit in edits]


def review(server, files, **options):
    """Each file's findings, most confident first."""
    findings = []
    for start in range(0, len(files), 20):
        reply = server.call("/v1/review", {"files": files[start : start + 20]} | options)
        assert reply.status == 200, reply.text
        for file in reply.json["files"]:
            assert "error" not in file and not file["skipped"], file
            findings.append(sorted(file["findings"], key=lambda finding: -finding["confidence"]))
    return findings


def repairs(server, mistakes, **options):
    """Reviews each mistake as a change of its own. Pairs it with its first finding, if that restores the code."""
    files = [{"path": each.path, "source": each.wrong_source, "changed_lines": [[each.line] * 2]} for each in mistakes]
    return [
        (mistake, findings[0])
        for mistake, findings in zip(mistakes, review(server, files, **options), strict=True)
        if findings and mistake.is_repaired_by(findings[0])
    ]


def false_alarms(server, sources, **options):
    """Every finding in the packages as they were released counts as false."""
    reviewed = review(server, [{"path": path, "source": source} for path, source in sources.items()], **options)
    return [finding | {"path": path} for path, findings in zip(sources, reviewed, strict=True) for finding in findings]
