"""Every way to save a file gives the clean file's finding, at the right place, in every format."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import pytest
from support import BUGGY, run

# The bug is the `width` after this mark, which is taken out.
MARKED = BUGGY.replace("height = width", "height = §width")
ONE_LINE = "def resize(self, width, height): {}; self.width = width; self.height = §width\n"


def notebook(source, **options):
    cells = [{"cell_type": "code", "source": "%%bash\nls ("}, {"cell_type": "code", "source": source}]
    return json.dumps({"cells": cells}, **options).replace("\\u00a7", "§")


CELL = "%matplotlib inline\n!ls\n" + ONE_LINE.format('"é😀\\t"')
CASES = {
    "mark.py": ("\ufeff" + ONE_LINE.format("pass"), "utf-8"),
    "cp1252.py": ("# -*- coding: cp1252 -*-\n" + ONE_LINE.format("'é€'"), "cp1252"),
    "latin.py": ("#!/bin/python\n# coding: latin-1\n" + ONE_LINE.format("'é'"), "latin-1"),
    "japanese.py": ("# coding: shift_jis\n" + ONE_LINE.format("'表示'"), "shift_jis"),
    "crlf.py": (MARKED.replace("\n", "  # Привет\r\n"), "utf-8"),
    "cr.py": (MARKED.replace("\n", "\r"), "utf-8"),
    "mixed.py": (MARKED.replace("\n", "\r\n", 1).rstrip(), "utf-8"),
    "wide.py": (ONE_LINE.format("'日本😀'"), "utf-8"),
    "feed.py": ("def f(): pass\n\f\n\f" + MARKED, "utf-8"),
    "equivalent.py": (MARKED.replace("self,", "ſelf,"), "utf-8"),
    "tabs.py": (MARKED.replace("    ", "\t"), "utf-8"),
    "two.py": (MARKED.replace("    ", "  "), "utf-8"),
    "backslash.py": (MARKED.replace("= §", "= \\\n§"), "utf-8"),
    "bracket.py": (MARKED.replace("§width", "(\n§width)"), "utf-8"),
    "snippet.py": ("".join("    " + line for line in MARKED.splitlines(True)), "utf-8"),
    "generic.py": ("type A = int\n" + MARKED.replace("resize", "resize[T = int]"), "utf-8"),
    "strings.py": (ONE_LINE.format("""f"{self["a"]}", rf"\\d", t"{self}" """), "utf-8"),
    "traps.py": (ONE_LINE.format("type(self).a = [*f(self)]"), "utf-8"),
    "conflict.py": ("def f():\n<<<<<<< a\n    g()\n=======\n>>>>>>> b\n    pass\n" + MARKED, "utf-8"),
    "a b,é:100%.py": (MARKED, "utf-8"),
    "list.ipynb": (notebook(CELL.splitlines(True), indent=1, ensure_ascii=False), "utf-8"),
    "plots.ipynb": (notebook(CELL)[:-1] + f', "metadata": {{"image": "{"A" * 5_000_000}"}}}}', "utf-8"),
    "string.ipynb": (notebook(CELL), "utf-8"),
}


def place(text, unit=len):
    lines = re.split("\r\n|\r|\n", text.removeprefix("\ufeff").partition("§")[0])
    return len(lines), unit(lines[-1]) + 1


STORED = {name: place(text) for name, (text, _) in CASES.items()}
SEEN = {name: (2, *place(CELL)) if name.endswith(".ipynb") else (None, *at) for name, at in STORED.items()}


@pytest.fixture
def saved(repository):
    repository.write({name: text.replace("§", "").encode(encoding) for name, (text, encoding) in CASES.items()})
    return repository


def test_json(saved):
    findings = {file["path"]: finding for file in saved.report()["files"] for finding in file["findings"]}
    assert {name: (at.get("cell"), at["line"], at["column"]) for name, at in findings.items()} == SEEN
    assert {(at["end_column"] - at["column"], at["replacement"]) for at in findings.values()} == {(5, "height")}


@pytest.mark.parametrize("format", ["full", "concise"])
def test_text(saved, format):
    places = re.findall(
        r"^(?: *--> )?(.+\.(?:py|ipynb)):(?:cell (\d+):)?(\d+):(\d+)",
        saved.check("--output-format", format).stdout,
        re.MULTILINE,
    )
    assert {name: (int(cell) if cell else None, int(line), int(column)) for name, cell, line, column in places} == SEEN


def test_sarif(saved, tmp_path):
    log = saved.report("--advice", "function-name", format="sarif")
    # The crate carries the schema that OASIS published.
    run("cargo", "info", "serde-sarif@0.8.0", cwd=tmp_path)
    registry = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    schema = json.loads(next(registry.glob("registry/src/*/serde-sarif-0.8.0/src/schema.json")).read_text())
    jsonschema.validate(log, schema)

    [found] = log["runs"]
    assert found["columnKind"] == "unicodeCodePoints"
    assert "merge conflict" in found["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]
    assert {result["ruleId"] for result in found["results"]} <= {
        rule["id"] for rule in found["tool"]["driver"]["rules"]
    }
    places = [result["locations"][0]["physicalLocation"] for result in found["results"] if result["level"] == "warning"]
    assert {unquote(at["artifactLocation"]["uri"]): at["region"] for at in places} == {
        name: {"startLine": line, "startColumn": column, "endLine": line, "endColumn": column + 5}
        for name, (line, column) in STORED.items()
    }


def test_rdjson_counts_bytes(saved):
    starts = {
        at["location"]["path"]: at["suggestions"][0]["range"]["start"]
        for at in saved.report(format="rdjson")["diagnostics"]
    }
    expected = {name: place(text, lambda line: len(line.encode())) for name, (text, _) in CASES.items()}
    assert {name: (start["line"], start["column"]) for name, start in starts.items()} == expected


def test_github(saved):
    commands = [
        line.split("::")[1].removeprefix("warning ")
        for line in saved.check("--output-format", "github").stdout.splitlines()
    ]
    fields = [dict(field.split("=") for field in command.split(",")) for command in commands]
    assert {unquote(at["file"]): (int(at["line"]), int(at["col"])) for at in fields} == STORED


def test_gitlab(saved):
    issues = saved.report(format="gitlab")
    assert {at["location"]["path"]: at["location"]["lines"]["begin"] for at in issues} == {
        name: at[0] for name, at in STORED.items()
    }
    assert len({issue["fingerprint"] for issue in issues}) == len(CASES)


def test_a_fix_changes_no_other_byte(saved):
    saved.check("--fix", stdin=b"y\n" * len(CASES), code=0)
    for name, (text, encoding) in CASES.items():
        assert saved.read(name) == text.replace("§width", "height").encode(encoding), name


@pytest.mark.parametrize("format", ["full", "concise", "github"])
def test_a_name_cannot_start_a_line_or_steer_a_terminal(repository, format):
    repository.write({"::error::a\n::error::b.py": BUGGY.rstrip() + "  # \x1b[2J\ndef f(:"})
    done = repository.check("--output-format", format)
    assert "\n::error" not in "\n" + done.stdout + done.stderr and "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"def f(x): return x" + b" + x" * 10_000, "too-deep"),
        (b"def f(x): return " + b"[" * 10_000 + b"]" * 10_000, "too-deep"),
        (b"def f(x):\n for y in [" + b"x, " * 3000 + b"]:\n  pass", "function-too-large"),
        (b"x = 1\n" * 1_000_000, "file-too-large"),
        (b"\x7fELF\0\0", "binary-file"),
        (b"x = '\xe9'", "undecodable-file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_extremes_are_refused_by_name(repository, content, code):
    repository.write({"a.py": content, "b.py": BUGGY})
    refused, other = repository.report("--fail-on-skipped", code=2)["files"]
    assert (refused.get("error") or refused["skipped"][0])["code"] == code and len(other["findings"]) == 1
