"""`tocopo replay` and `mine` on a history whose bugs we know, and the thresholds for changed lines."""

import json

import bundles
import pytest
from support import BUGGY, FIXED, TOCOPO, Repository, run

AREA = "def area(width, height):\n    return Square(width, width)\n"


def commit(repository, message, files):
    repository.write(files)
    repository.git("add", "--all")
    repository.git("commit", "--quiet", "--message", message)
    return repository.git("rev-parse", "HEAD").strip()


def replay(repository, *flags):
    return json.loads(run(TOCOPO, "replay", "--output-format", "json", *flags, cwd=repository.path).stdout)


def helpers(count):
    return "".join(f"def helper_{number}():\n    return {number}\n\n" for number in range(count))


def test_a_bug_is_reviewed_in_the_commit_that_wrote_it(repository):
    commit(repository, "Start", {"a.py": helpers(9)})
    arrival = commit(repository, "Add resize", {"a.py": helpers(9) + BUGGY})
    # Each of these touches the bug's line, and none brings the bug in.
    commit(repository, "Indent by two", {"a.py": helpers(9) + BUGGY.replace("    ", "  ")})
    commit(repository, "Explain", {"a.py": helpers(9) + BUGGY.replace("height = width", "height = width  # tall")})
    repository.git("mv", "a.py", "é b.py")
    commit(repository, "Move", {})
    fix = commit(repository, "Fix height", {"é b.py": helpers(9) + FIXED.replace("= height", "= height  # tall")})

    [bug] = replay(repository)["bugs"]
    assert (bug["arrival"], bug["fix"]["commit"], bug["rule"]) == (arrival, fix, "variable-misuse")
    assert (bug["finding"]["path"], bug["finding"]["line"], bug["finding"]["changed"]) == ("a.py", 30, True)
    printed = run(TOCOPO, "replay", cwd=repository.path).stdout
    assert f"caught   {arrival[:10]} a.py:30:" in printed and "1 of 1, 100.0%" in printed
    assert "missed" in run(TOCOPO, "replay", "--rules", "wrong-operator", cwd=repository.path).stdout


def test_ordinary_commits_are_of_middling_size_and_bring_in_no_known_bug(repository):
    quiet = commit(repository, "Start", {"a.py": helpers(3)})
    commit(repository, "Tiny", {"b.py": BUGGY.replace("resize", "tiny")})
    commit(repository, "Huge", {"c.py": helpers(200)})
    noisy = commit(repository, "Never mended", {"d.py": helpers(2) + BUGGY, "notes.txt": "x\n" * 500})
    commit(repository, "Later mended", {"e.py": helpers(4) + BUGGY})
    commit(repository, "Fix", {"e.py": helpers(4) + FIXED})
    commits = {each["commit"]: len(each["findings"]) for each in replay(repository)["commits"]}
    assert commits == {quiet: 0, noisy: 1}
    assert len(replay(repository, "--commits", "1")["commits"]) == 1
    excluded = run(TOCOPO, "replay", "--exclude", "d.py", cwd=repository.path)
    assert "comment " not in excluded.stdout and 'left out 1 files that a review excludes: "d.py"' in excluded.stderr


def test_any_repository_is_read_and_what_is_left_out_is_listed(tmp_path):
    repository = Repository(tmp_path / "celery")
    names = ["external/a.py", "tornado.py", "venv/lib/site-packages/b.py"]
    commit(repository, "Start", {name: BUGGY.replace("resize", f"f{n}") for n, name in enumerate(names)})
    commit(repository, "Fix", {name: FIXED.replace("resize", f"f{n}") for n, name in enumerate(names)})
    assert [bug["fix"]["path"] for bug in replay(repository)["bugs"]] == names[:2]

    mine = [TOCOPO.with_name("tocopo-train"), "mine", "--out", tmp_path / "fixes.jsonl"]
    done = run(*mine, ".", cwd=repository.path)
    assert "2 fixes" in done.stdout and f'left out 1 files of installed packages: "{names[2]}"' in done.stderr
    assert "celery is reserved" in run(*mine, ".", "--skip-reserved", cwd=repository.path, code=2).stderr
    done = run(*mine, "ours=.", "--skip-reserved", cwd=repository.path)
    assert "0 fixes" in done.stdout and "external/a.py" in done.stderr and "tornado.py" in done.stderr


def test_replay_names_the_cause_outside_a_repository(tmp_path):
    assert "not a git repository" in run(TOCOPO, "replay", cwd=tmp_path, code=2).stderr


def found(repository, *flags, code=1):
    command = [TOCOPO, "check", "--cache-dir", repository.path.parent / "cache", "--output-format", "json", *flags]
    files = json.loads(run(*command, cwd=repository.path, code=code).stdout)["files"]
    return [(finding["function"], finding.get("changed", False)) for file in files for finding in file["findings"]]


@pytest.mark.parametrize("remote", [False, True])
def test_new_code_is_held_to_a_lower_threshold(repository, server, remote):
    where = ["--server", server] * remote
    repository.commit({"old.py": BUGGY + AREA.replace("area", "old_area")})
    repository.write({"new.py": AREA})
    assert found(repository, *where) == [("resize", False)]
    assert found(repository, "--diff", "HEAD", *where) == [("area", True)]
    assert found(repository, "--changed-since", "HEAD", *where) == [("area", True), ("resize", False)]
    repository.commit()
    repository.write({"old.py": BUGGY + AREA.replace("area", "old_area") + AREA})
    assert found(repository, "--changed-since", "HEAD", *where) == [("resize", False), ("area", True)]


def test_sensitivity_picks_among_the_bundles_thresholds(repository, tmp_path):
    model = bundles.copy(tmp_path / "model", changed_lines={"low": 1, "normal": 1, "high": 0.05})
    repository.commit()
    repository.write({"new.py": AREA})
    flags = ["--diff", "HEAD", "--model", model]
    assert found(repository, *flags, code=0) == []
    assert found(repository, *flags, "--sensitivity", "high") == [("area", True)]
    repository.write({"pyproject.toml": "[tool.tocopo]\nsensitivity = 'high'\n"})
    assert found(repository, *flags) == [("area", True)]
    assert "needs --diff" in run(TOCOPO, "check", "--sensitivity", "high", cwd=repository.path, code=2).stderr


def test_the_hook_works_before_the_first_commit(repository):
    repository.write({"a.py": BUGGY})
    assert "no line counts as changed" in repository.check("--changed-since", "HEAD").stderr
