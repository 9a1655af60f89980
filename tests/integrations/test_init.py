"""`tocopo init`, and what it writes."""

import json

import pytest
import yaml
from support import BUGGY, FIXED, ROOT, TOCOPO, buggy, need, run

ADDRESS = "https://github.example/someone/tocopo"
IDENTITY = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
# Sure enough for a scan.
PLAIN = "def greet(user):\n    name = user.name.title()\n    print('Hello, {name}!')\n"
PADDING = "import os\nimport re\nimport sys\n"


def init(repository, *flags, cwd=".", code=0):
    variables = {"TOCOPO_REPOSITORY": ADDRESS, "TOCOPO_CACHE_DIR": str(repository.path.parent / "cache")}
    return run(TOCOPO, "init", *flags, cwd=repository.path / cwd, env=variables, code=code).stdout


def commit(repository, files, code):
    repository.write(files)
    repository.git("add", "--all")
    variables = {"TOCOPO_NO_CACHE": "1"}
    return run("git", *IDENTITY, "commit", "--message", "change", cwd=repository.path, env=variables, code=code).stderr


def test_it_shows_the_past_accepts_it_and_stops_the_next_mistake(repository):
    repository.commit({"src/a.py": PADDING + FIXED})
    repository.commit({"src/old.py": PADDING + PLAIN})
    repository.git("remote", "add", "origin", "git@github.example:gitlab-fans/shop.git")
    said = init(repository, cwd="src")
    assert "old.py:6:11: missing-step" in said and "the latest 2 changes to Python code: 1 would have had" in said
    assert len(json.loads(repository.read("tocopo-baseline.json"))["findings"]) == 1
    assert "1 in the baseline" in run(TOCOPO, "check", "--no-cache", cwd=repository.path).stderr

    workflow = yaml.safe_load(repository.read(".github/workflows/tocopo.yml"))
    assert workflow["jobs"]["review"]["steps"][-1]["uses"].startswith("someone/tocopo@v")
    run(need("actionlint"), cwd=repository.path)

    commit(repository, {"notes.txt": "Nothing to check."}, code=0)
    commit(repository, {"src/old.py": "# Moved.\n" + PADDING + PLAIN}, code=0)
    said = commit(repository, {"-it's new.py": buggy("reshape")}, code=1)
    assert "-it's new.py:3:19" in said and "--no-verify" in said


def test_the_hook_judges_only_what_is_staged(repository):
    repository.commit({"a.py": PLAIN, "b.py": FIXED})
    init(repository)
    repository.git("mv", "a.py", "moved.py")
    (repository.path / "link.py").symlink_to("nowhere")
    commit(repository, {}, code=0)
    for staged, on_disk, code in [(BUGGY, FIXED, 1), (FIXED + "# Fine.\n", BUGGY, 0)]:
        repository.write({"b.py": staged})
        repository.git("add", "b.py")
        repository.write({"b.py": on_disk})
        run("git", *IDENTITY, "commit", "-m", "change", cwd=repository.path, env={"TOCOPO_NO_CACHE": "1"}, code=code)


def test_the_replay_has_small_commits_and_not_the_edge_of_a_shallow_clone(repository, tmp_path):
    repository.commit({"a.py": FIXED})
    repository.commit({"a.py": BUGGY})
    run("git", "clone", "--depth", "1", repository.path.as_uri(), tmp_path / "shallow", cwd=tmp_path)
    assert "the latest 2 changes to Python code: 1 would" in init(repository)
    assert "the latest 0 changes" in init(repository, cwd=tmp_path / "shallow")


def test_a_workflow_never_names_an_action_of_another_server(repository):
    assert "Wrote no CI job" in init(repository, "--host", "github", "--repository", "https://gitlab.example/a/tocopo")


def test_it_replaces_nothing(repository):
    own = {
        "pyproject.toml": "[tool.tocopo]\nsensitivity = 'low'\n",
        "tocopo-baseline.json": '{"format": 1, "findings": []}',
        ".gitlab-ci.yml": "test:\n  script: pytest\n",
        ".git/hooks/pre-commit": "#!/bin/sh\n",
    }
    repository.commit(own | {"a.py": PLAIN})
    said = init(repository)
    assert {name: repository.read(name).decode() for name in own} == own
    assert "- local: .gitlab/tocopo.yml" in said and "to your pre-commit hook" in said
    assert repository.git("status", "--porcelain") == "?? .gitlab/\n"
    assert yaml.safe_load(repository.read(".gitlab/tocopo.yml"))["tocopo"]["stage"] == ".post"
    assert "Kept .gitlab/tocopo.yml" in init(repository)


def test_gitlab_gets_a_pipeline_and_pre_commit_an_entry(repository):
    repository.write({".pre-commit-config.yaml": "repos: []\n", "a.py": BUGGY})
    repository.git("remote", "add", "origin", "https://user@gitlab.example/github/shop.git")
    assert f"  - repo: {ADDRESS}\n    rev: v" in init(repository)
    assert not (repository.path / ".git/hooks/pre-commit").exists()
    run(
        "check-jsonschema", "--builtin-schema", "gitlab-ci", ".gitlab-ci.yml", ".gitlab/tocopo.yml", cwd=repository.path
    )
    job = yaml.safe_load(repository.read(".gitlab/tocopo.yml"))["tocopo"]
    assert job["variables"]["TOCOPO_PACKAGE"].startswith(f"git+{ADDRESS}@v")


@pytest.mark.parametrize("link", [".github", "tocopo.toml", "tocopo-baseline.json"])
def test_it_writes_nothing_outside_the_repository(repository, tmp_path, link):
    (outside := tmp_path / "outside").mkdir()
    (repository.path / link).symlink_to(outside if link == ".github" else outside / "file")
    repository.commit({"a.py": PLAIN})
    repository.git("config", "core.hooksPath", str(outside))
    init(repository, "--host", "github", "--repository", "https://github.com/someone/tocopo")
    assert list(outside.iterdir()) == []


def test_it_needs_a_repository(tmp_path):
    assert "needs a git repository" in run(TOCOPO, "init", cwd=tmp_path, code=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_the_release_workflow_is_valid():
    run(need("actionlint"), ".github/workflows/release.yml", cwd=ROOT)
