"""No code goes unread: scripts, classes, cells, long functions, and a function's second mistake."""

import ast
import json
import shutil

from servers import SOURCES
from support import BUGGY, TOCOPO, run

SCRIPT = "import sys\n\nwidth = int(sys.argv[1])\nheight = int(sys.argv[2])\nprint(Box(width=width, height=width))\n"
TWICE = (
    "def configure(self, width, height, user, password):\n"
    "    self.width = width\n    self.height = width\n    self.user = user\n    self.password = user\n"
)
MAKES_NO_DIFFERENCE = "".join(f"    log.debug('step', {number}, self.state)\n" for number in range(400))


def findings(repository, *arguments):
    files = repository.report("--fail-on-skipped", *arguments)["files"]
    return [(each["function"], each["line"], each["replacement"]) for file in files for each in file["findings"]]


def best_guesses(repository, *arguments, **options):
    return run(TOCOPO, "check", "--no-cache", "--min-confidence", "0", *arguments, cwd=repository.path, **options)


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]}, indent=1)


def test_a_script_is_read_and_counts_as_no_function(repository):
    repository.write({"a.py": SCRIPT})
    assert findings(repository) == [("<module>", 5, "height")]
    assert repository.report()["files"][0]["functions"] == 0


def test_a_class_body_has_its_class_for_a_name(repository):
    body = "    width = read()\n    height = read()\n    box = Box(width=width, height=width)\n"
    repository.write({"a.py": f"class A:\n    def f(self): pass\n{body}"})
    [file] = json.loads(best_guesses(repository, "--output-format", "json", code=1).stdout)["files"]
    assert [(each["function"], each["line"]) for each in file["findings"]] == [("A", 5)]


def test_only_the_changed_script_lines_are_blamed(repository):
    repository.commit({"old.py": SCRIPT, "new.py": SCRIPT.replace("height=width", "height=height")})
    repository.write({"old.py": f"{SCRIPT}print('done')\n", "new.py": SCRIPT})
    assert repository.found("--diff", "HEAD") == ["new.py:<module>"]


def test_a_variable_of_an_earlier_cell_is_the_repair(repository):
    cells = ["width = read()\nheight = read()", "%matplotlib inline\nshow(Box(width=width, height=width))"]
    repository.write({"a.ipynb": notebook(*cells)})
    repository.check("--fix", code=0, stdin=b"y\n")
    assert repository.read("a.ipynb").decode() == notebook(cells[0], cells[1].replace("height=width", "height=height"))


def test_a_function_past_the_node_limit_is_read_to_its_end(repository):
    header, body = BUGGY.split("\n", 1)
    repository.write({"a.py": f"{header}\n{MAKES_NO_DIFFERENCE}{body}"})
    assert findings(repository) == [("resize", 403, "height")]
    assert repository.report()["files"][0]["functions"] == 1
    [skipped] = repository.report("--advice", "function-name")["files"][0]["skipped"]
    assert "no `function-name` advice" in skipped["message"]


def test_two_mistakes_do_not_cancel_out(repository):
    alone = TWICE.replace("password = user", "password = password")
    repository.write({"one.py": alone, "two.py": TWICE})
    [one], [first, second] = (file["findings"] for file in repository.report()["files"])
    assert (first["replacement"], second["replacement"]) == ("height", "password")
    assert first["confidence"] > 0.8 * one["confidence"]
    repository.check("--fix", "two.py", code=0, stdin=b"y\ny\n")
    assert repository.read("two.py").decode() == alone.replace("height = width", "height = height")


def test_an_ignored_or_accepted_mistake_does_not_hide_the_next(repository):
    repository.write({"a.py": TWICE.replace("height = width", "height = width  # tocopo: ignore")})
    assert findings(repository) == [("configure", 5, "password")]

    repository.write({"a.py": TWICE.replace("password = user", "password = password")})
    repository.check("--baseline", "baseline.json", "--update-baseline", code=0)
    repository.write({"a.py": TWICE})
    assert findings(repository, "--baseline", "baseline.json") == [("configure", 5, "password")]


def test_two_repairs_of_one_mistake_give_one_finding(repository):
    repository.write({"a.py": "def f(x, y):\n    first(x)\n    second(x)\n"})
    assert len(best_guesses(repository, "--output-format", "concise", code=1).stdout.splitlines()) == 1


def test_every_repair_of_a_scan_leaves_valid_python(repository):
    shutil.copytree(SOURCES, repository.path / "email", ignore=shutil.ignore_patterns("__pycache__", "_h*"))
    before = {path: path.read_bytes() for path in repository.path.rglob("*.py")}
    best_guesses(repository, "--fix", stdin=b"y\n" * 10_000)
    changed = [path for path, content in before.items() if path.read_bytes() != content]
    assert len(changed) > 15 and all(ast.parse(path.read_bytes()) for path in changed)
