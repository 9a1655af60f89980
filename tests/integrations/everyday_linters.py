"""Counts the everyday mistakes that ruff, pylint and ty report, with their default rules. Run it with scripts/with-tools.

Each mistake is in a copy of its file, inside its package. It counts if the copy gets more messages of some rule than an
unchanged copy does, whatever they say and wherever they are.
"""

import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import quality


def output(command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def ruff(folder, paths):
    command = ["ruff", "check", "--isolated", "--no-cache", "--exit-zero", "--output-format=json", *paths]
    return [(each["filename"], each["code"]) for each in json.loads(output(command, folder))]


def pylint(folder, paths):
    command = ["pylint", "--exit-zero", "--output-format=json", "--persistent=n", "--disable=format,similarities"]
    return [(each["path"], each["symbol"]) for each in json.loads(output([*command, *paths], folder))]


def ty(folder, paths):
    command = ["ty", "check", "--exit-zero", "--output-format=concise", *paths]
    return re.findall(r"^(.+?):\d+:\d+: \w+\[(.+?)\]", output(command, folder), re.MULTILINE)


def main():
    sources = quality.fetch_sources()
    mistakes = quality.load_mistakes(sources, "everyday.toml")
    right = {each.path: each.path.replace(".py", "_right.py") for each in mistakes}
    wrong = [each.path.replace(".py", f"_wrong{number}.py") for number, each in enumerate(mistakes)]
    copies = {copy: sources[path] for path, copy in right.items()}
    copies |= {copy: each.wrong_source for copy, each in zip(wrong, mistakes, strict=True)}
    together = set()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        for path, source in (sources | copies).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(source)
        for linter in [ruff, pylint, ty]:
            rules = defaultdict(Counter)
            for path, rule in linter(folder, copies):
                rules[folder / path][rule] += 1
            new = [
                rules[folder / copy] - rules[folder / right[each.path]]
                for copy, each in zip(wrong, mistakes, strict=True)
            ]
            caught = {number for number, messages in enumerate(new) if messages}
            together |= caught
            print(f"{linter.__name__}: {len(caught)} of {len(mistakes)}; {dict(sum(new, Counter()))}", flush=True)
    print(f"together: {len(together)} of {len(mistakes)}")


if __name__ == "__main__":
    main()
