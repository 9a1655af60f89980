"""What the tests share: the binary, a scratch repository, and sample code."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
TOCOPO = TARGET / "debug/tocopo"
DATA = ROOT.parent / "shared/data"

# So that the tests do not depend on where calibration put the thresholds.
LENIENT = ["--min-confidence", "0.1", "--rules", "variable-misuse,swapped-operands"]

BUGGY = "def resize(self, width, height):\n    self.width = width\n    self.height = width\n"
FIXED = BUGGY.replace("height = width", "height = height")


def buggy(name):
    return BUGGY.replace("resize", name)


def run(*command, cwd, code=0, env=None, stdin=b""):
    """Runs a command without the settings of whatever CI system runs the tests."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("GITHUB_", "GITLAB_", "CI_"))}
    done = subprocess.run(command, cwd=cwd, env=inherited | (env or {}), input=stdin, capture_output=True, check=False)
    done.stdout, done.stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"
    return done


def lack(reason):
    """Ends a test that lacks a tool. CI must run every test, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def need(program):
    return shutil.which(program) or lack(
        f"{program} is not on the PATH; scripts/fetch-tools fetches it or says why not"
    )


def need_data(path):
    """Public evaluation data is not ours to ship, so even CI may lack it."""
    if not path.exists():
        pytest.skip(f"the shared data is missing: {path}")
    return path


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)
        self.git("init", "--quiet", "--initial-branch", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        return run("git", *identity, *arguments, cwd=self.path).stdout

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.path / name).read_bytes()

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "change")
        return self.git("rev-parse", "HEAD").strip()

    def check(self, *arguments, code=1, cwd=".", **options):
        cache = ["--cache-dir", self.path.parent / "cache"]
        return run(TOCOPO, "check", *LENIENT, *cache, *arguments, cwd=self.path / cwd, code=code, **options)

    def report(self, *arguments, format="json", **options):
        return json.loads(self.check("--output-format", format, *arguments, **options).stdout)

    def found(self, *arguments, **options):
        files = self.report(*arguments, **options)["files"]
        return [f"{file['path']}:{finding['function']}" for file in files for finding in file["findings"]]
