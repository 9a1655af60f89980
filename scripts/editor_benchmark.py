"""Times `tocopo lsp` from an edit to its diagnostics: in a large file of a large project, and in that function alone.

The project is a copy of Python's own library. Each edit gives the function a text that the server has not seen.
Run it with scripts/with-tools.
"""

import argparse
import ast
import importlib
import shutil
import statistics
import sys
import sysconfig
import tempfile
import textwrap
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests/integrations"))
editor, support = (importlib.import_module(name) for name in ["editor", "support"])

LIBRARY = Path(sysconfig.get_path("stdlib"))
EDITED = "asyncio/base_events.py"
PROJECT_LINES = 100_000
ROUNDS = 5
# Long enough for the review of the whole file, which follows each pause.
SETTLE_SECONDS = 3


def copy_project(folder: Path) -> int:
    lines = 0
    for path in [*sorted(LIBRARY.glob("asyncio/*.py")), *sorted(LIBRARY.glob("*.py"))]:
        if lines < PROJECT_LINES:
            (copy := folder / path.relative_to(LIBRARY)).parent.mkdir(exist_ok=True)
            lines += len(Path(shutil.copy(path, copy)).read_bytes().splitlines())
    return lines


def time_edit(client: Any, name: str, line: int, indent: int, tag: int) -> float:
    """Adds a statement before `line`, and takes it away again."""
    start = time.perf_counter()
    client.edit(name, f"{' ' * indent}self.note_{tag}()\n", editor.span(line, 0, 0))
    client.diagnostics(name)
    elapsed = time.perf_counter() - start
    client.edit(name, "", {"start": {"line": line, "character": 0}, "end": {"line": line + 1, "character": 0}})
    client.diagnostics(name)
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "target/release/tocopo")
    program = parser.parse_args().program.resolve()
    text = (LIBRARY / EDITED).read_text()
    classes = [node for node in ast.parse(text).body if isinstance(node, ast.ClassDef)]
    methods = [
        node for owner in classes for node in owner.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]

    with tempfile.TemporaryDirectory() as scratch:
        large, small = (support.Repository(Path(scratch, name)) for name in ["large", "small"])
        print(
            f"{len(methods)} methods of a file of {len(text.splitlines())} lines, in a project of {copy_project(large.path)}"
        )
        large.commit()
        for number, method in enumerate(methods):
            source = textwrap.dedent("".join(text.splitlines(True)[method.lineno - 1 : method.end_lineno]))
            small.write({f"m{number}/a.py": source, f"m{number}/tocopo.toml": ""})
        small.commit()

        times = []
        with editor.Editor(large.path, program=program) as whole, editor.Editor(small.path, program=program) as alone:
            whole.open(EDITED)
            time.sleep(SETTLE_SECONDS)
            for number, method in enumerate(methods):
                last, name = method.body[-1], f"m{number}/a.py"
                alone.open(name)
                pairs = [
                    (
                        time_edit(whole, EDITED, last.lineno - 1, last.col_offset, tag),
                        time_edit(alone, name, last.lineno - method.lineno, last.col_offset - method.col_offset, tag),
                    )
                    for tag in range(1000, 1000 + ROUNDS)
                ]
                alone.notify("textDocument/didClose", {"textDocument": {"uri": alone.uri(name)}})
                times.append([statistics.median(side) for side in zip(*pairs, strict=True)])

    in_project, by_itself = zip(*times, strict=True)
    ratios = sorted(a / b for a, b in times)
    print(
        f"mean: {1000 * statistics.mean(in_project):.1f} ms in the project, {1000 * statistics.mean(by_itself):.1f} ms alone"
    )
    print(
        f"ratio of the means {sum(in_project) / sum(by_itself):.2f}; by method, median {statistics.median(ratios):.2f}, highest {ratios[-1]:.2f}"
    )


if __name__ == "__main__":
    main()
