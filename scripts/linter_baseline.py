"""Counts the real bugs that ruff and pylint report. Run it with scripts/with-tools.

A bug counts if a linter has a message on its line that the fix takes away, whatever the message says.
Each file is linted whole, but apart from its project, so pylint cannot follow the project's imports.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path

# Each prints JSON. Rules of layout are left out, since any edit can change a line's length.
RUFF = ["ruff", "check", "--isolated", "--no-cache", "--exit-zero", "--output-format", "json"]
LINTERS = {
    "ruff, by default": RUFF,
    "ruff, all rules": [*RUFF, "--select", "ALL", "--ignore", "E501"],
    "pylint": ["pylint", "--exit-zero", "--output-format=json", "--persistent=n", "--disable=format,similarities"],
}


def messages(command: list[str], files: dict[Path, int]) -> dict[Path, set[str]]:
    """The rules that each file breaks on its line."""
    found: dict[Path, set[str]] = {path: set() for path in files}
    if not files:
        return found
    for message in json.loads(subprocess.run([*command, *files], check=True, capture_output=True, cwd="/").stdout):
        path = Path("/", message.get("filename") or message["path"])
        line = message.get("line") or message["location"]["row"]
        if files.get(path) == line:
            found[path].add(message.get("symbol") or message["code"])
    return found


def line_after(before: bytes, after: bytes, line: int) -> int:
    """Where the line went, which other edits of the commit may have moved."""
    matcher = SequenceMatcher(None, before.splitlines(), after.splitlines())
    _, start, _, new_start, _ = next(step for step in matcher.get_opcodes() if step[1] < line <= step[2])
    return new_start + line - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fixes", type=Path, help="pointers to fixes, such as train/fixes/test.jsonl")
    parser.add_argument("repositories", nargs="+", metavar="OWNER/NAME=FOLDER")
    arguments = parser.parse_args()
    folders = dict(repository.split("=", 1) for repository in arguments.repositories)
    fixes = [json.loads(line) for line in arguments.fixes.read_text().splitlines()]

    with tempfile.TemporaryDirectory() as scratch:
        bugs: dict[Path, int] = {}
        fixed: dict[Path, tuple[Path, int]] = {}
        for number, fix in enumerate(fixes):
            old, new = (Path(scratch, f"{side}_{number}.py").resolve() for side in ["before", "after"])
            for path, commit in [(old, fix["commit"] + "^"), (new, fix["commit"])]:
                show = ["git", "-C", folders[fix["repository"]], "show", "--end-of-options", f"{commit}:{fix['path']}"]
                path.write_bytes(subprocess.run(show, check=True, capture_output=True).stdout)
            bugs[old], fixed[old] = fix["line"], (new, line_after(old.read_bytes(), new.read_bytes(), fix["line"]))
        for name, command in LINTERS.items():
            before = {path: rules for path, rules in messages(command, bugs).items() if rules}
            after = messages(command, dict(fixed[path] for path in before))
            caught = [gone for path, rules in before.items() if (gone := rules - after[fixed[path][0]])]
            commonest = Counter(rule for rules in caught for rule in rules).most_common(6)
            print(f"{name}: {len(caught)} of {len(fixes)}; {commonest}", flush=True)


if __name__ == "__main__":
    main()
