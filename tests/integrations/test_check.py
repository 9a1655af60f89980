"""`tocopo check`: which files it reads, its settings, its cache and its exit codes."""

import json
import os
import pty
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from hosts import Reply, Server
from support import BUGGY, FIXED, LENIENT, TOCOPO, buggy, run

NO_ENGINE = {"TOCOPO_ONNXRUNTIME": "missing.so"}


def test_shows_a_frame_with_the_repair_and_counts(repository):
    repository.write({"a.py": BUGGY + "def broken(:\n    pass\n", "b.py": FIXED})
    done = repository.check()
    assert " --> a.py:3:19\n" in done.stdout and "^^^^^ 8" in done.stdout
    assert "3 -     self.height = width\n3 +     self.height = height\n" in done.stdout
    assert done.stderr.splitlines() == [
        "warning: a.py:4: skipped `broken`: syntax error: this bracket is never closed (line 4)",
        "1 finding in 2 files: 2 functions analysed, 1 skipped.",
    ]


def test_exit_codes(repository):
    repository.write({"bug.py": BUGGY, "ok.py": FIXED, "skip.py": "def f(:\n"})
    repository.check("ok.py", "skip.py", code=0)
    repository.check("bug.py", "--exit-zero", code=0)
    repository.check("skip.py", "--fail-on-skipped", code=2)
    done = repository.check("bug.py", "missing.py", "--exit-zero", code=2)
    assert "error: missing.py: No such file" in done.stderr and "bug.py:3:19" in done.stdout


def test_walks_as_ruff_does(repository):
    names = ["src/a b é.py", ".hidden/b.py", "ignored/c.py", "generated/d.py", ".venv/e.py", "script"]
    repository.write(dict.fromkeys(names, BUGGY) | {".gitignore": "ignored/\n"})
    repository.write({"pyproject.toml": "[tool.tocopo]\nexclude = ['generated/']"})
    (repository.path / "src/loop").symlink_to("..")
    os.mkfifo(repository.path / "pipe.py")
    assert repository.found() == [".hidden/b.py:resize", "src/a b é.py:resize"]
    assert repository.found("script", ".venv", "./script") == [".venv/e.py:resize", "script:resize"]
    assert "generated/d.py: left out: it is excluded" in repository.check("generated/d.py", code=0).stderr
    assert repository.found("--exclude", ".*") == ["src/a b é.py:resize"]
    (repository.path / "self.py").symlink_to("self.py")
    assert "self.py: left out: it is a link that leads nowhere" in repository.check("--show-files", code=0).stdout


def test_reads_standard_input(repository):
    assert repository.found("-", stdin=BUGGY.encode()) == ["-:resize"]
    assert repository.found("--stdin-filename", "x/y.py", stdin=BUGGY.encode()) == ["x/y.py:resize"]


def test_the_nearest_settings_hold_wherever_it_is_run(repository):
    repository.write({"a/x.py": BUGGY, "b/y.py": BUGGY, "pyproject.toml": "[tool.tocopo]\nrules = []"})
    repository.write({"a/pyproject.toml": "[tool.tocopo]\nrules = ['variable-misuse']\nmin-confidence = 0.5"})
    reports = [
        json.loads(run(TOCOPO, "check", "--no-cache", "--output-format=json", cwd=folder, code=1).stdout)["files"]
        for folder in [repository.path, repository.path / "a"]
    ]
    assert [(file["path"], len(file["findings"])) for file in reports[0]] == [("a/x.py", 1), ("b/y.py", 0)]
    assert reports[0][0]["findings"][0]["fingerprint"] == reports[1][0]["findings"][0]["fingerprint"]


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("min_confidence = 0.5", "unknown field `min_confidence`"),
        ("server = 'http://127.0.0.1:1'", "unknown field `server`"),
        ("min-confidence = 50", "from 0 to 1"),
        ("rules = ['typo']", 'no rule "typo"'),
        ("baseline = 'gone.json'", "gone.json"),
        ("format = 2", "upgrade tocopo"),
    ],
)
def test_a_faulty_setting_is_an_error(repository, setting, reason):
    repository.write({"a.py": BUGGY, "pyproject.toml": f"\ufeff[tool.tocopo]\r\n{setting}\r\n"})
    assert reason in repository.check(code=2).stderr


def test_a_baseline_survives_moves_and_partial_updates(repository):
    repository.write({"pkg/a.py": BUGGY, "pkg/b.py": BUGGY})
    repository.check("--update-baseline", code=0)
    repository.write({"pkg/a.py": f"import os\n\n{buggy('reshape')}\n{BUGGY.replace('    ', chr(9))}"})
    assert repository.found(cwd="pkg") == ["a.py:reshape"]
    repository.check("pkg/a.py", "--update-baseline", code=0)
    assert "3 in the baseline" in repository.check(code=0).stderr


def test_diff_reports_what_the_change_brought_in(repository):
    # Its last line is right until the change adds `height`.
    grows = "def resize(self, width):\n    self.width = width\n    self.height = width\n"
    repository.commit({"grows.py": grows, "old é.py": BUGGY + "# padding\n" * 20, "edited.py": BUGGY, "same.py": BUGGY})
    repository.git("switch", "--quiet", "--create", "topic")
    repository.git("mv", "old é.py", 'new "é".py')
    repository.commit({"grows.py": BUGGY, "edited.py": buggy("reshape") + BUGGY + "    log(self)\n"})
    repository.git("switch", "--quiet", "main")
    repository.commit({"same.py": FIXED})
    repository.git("switch", "--quiet", "topic")
    repository.write({"untracked.py": BUGGY})
    assert repository.found("--diff", "main") == ["edited.py:reshape", "grows.py:resize", "untracked.py:resize"]
    assert "no merge base of nothing" in repository.check("--diff", "nothing", code=2).stderr


def test_diff_in_a_shallow_clone_says_what_to_fetch(repository):
    repository.commit()
    repository.git("switch", "--quiet", "--create", "topic")
    repository.commit({"a.py": BUGGY})
    repository.git("clone", "--quiet", "--depth", "1", f"file://{repository.path}", "../shallow")
    advice = repository.check("--diff", "origin/main", cwd="../shallow", code=2).stderr.splitlines()[1]
    run("bash", "-c", advice.strip(" |"), cwd=repository.path / "../shallow")
    assert repository.found("--diff", "origin/main", cwd="../shallow") == ["a.py:resize"]


def test_fix_asks_and_keeps_mode_and_links(repository):
    repository.write({"real": BUGGY + buggy("reshape") + buggy("rescale"), "z.py": BUGGY})
    (repository.path / "real").chmod(0o751)
    (repository.path / "link.py").symlink_to("real")
    (repository.path / "link2.py").symlink_to("real")
    repository.check("--fix")
    assert repository.read("link.py").count(b"height = width") == 3
    assert "1 repaired" in repository.check("--fix", stdin=b"n\nwhat\ny\nq\ny\n").stderr
    assert repository.read("real").decode() == BUGGY + FIXED.replace("resize", "reshape") + buggy("rescale")
    assert (repository.path / "link.py").is_symlink() and (repository.path / "real").stat().st_mode & 0o777 == 0o751
    assert repository.read("z.py") == BUGGY.encode()


def test_fix_leaves_a_file_that_changed_while_it_asked(repository):
    repository.write({"a.py": BUGGY})
    command = [TOCOPO, "check", "--fix", "--no-cache", *LENIENT]
    with subprocess.Popen(command, cwd=repository.path, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"help: the repair" in line)
        repository.write({"a.py": "# edited\n" + BUGGY})
        assert b"changed since it was checked" in process.communicate(b"y\n")[1]
    assert repository.read("a.py").decode() == "# edited\n" + BUGGY


def test_advice_is_off_by_default_and_is_no_finding(repository):
    repository.write({"a.py": ADVISABLE})
    assert "advice" not in repository.report(code=0)["files"][0]
    [file] = repository.report("--advice", "function-name,exception-type,docstring-mismatch", code=0)["files"]
    assert [(advice["kind"], advice["line"], advice["column"]) for advice in file["advice"]] == [
        ("exception-type", 4, 5),
        ("docstring-mismatch", 10, 5),
        ("function-name", 14, 5),
    ]
    assert "`ImportError`" in file["advice"][0]["message"]


ADVISABLE = '''\
def load_yaml():
    try:
        import yaml
    except:
        return None
    return yaml


def create_user(self, name, password):
    """Draw a line between two points on the canvas."""
    return self.client.post("/users", json={"name": name, "password": password})


def f(self, offset, whence=0):
    return self.file.seek(offset, whence)
'''


def test_the_cache_answers_without_the_engine_and_heals(repository):
    repository.write({"a.py": BUGGY, "b.py": FIXED})
    cold = repository.report()
    assert repository.report(env=NO_ENGINE) == cold
    repository.check("--no-cache", env=NO_ENGINE, code=2)
    repository.check("--advice", "function-name", env=NO_ENGINE, code=2)

    [stored] = (repository.path.parent / "cache").glob("*.reviews")
    for damaged in [b"", stored.read_bytes()[:50], stored.read_bytes().replace(b'"height"', b'"weight"')]:
        stored.write_bytes(damaged)
        assert repository.report() == cold == repository.report(env=NO_ENGINE)
    repository.write({"a.py": FIXED, "b.py": BUGGY})
    assert repository.found() == ["b.py:resize"]


def test_concurrent_runs_all_reach_the_cache(repository):
    names = [f"{number}.py" for number in range(6)]
    repository.write(dict.fromkeys(names, BUGGY))
    with ThreadPoolExecutor(len(names)) as pool:
        assert list(pool.map(repository.found, names)) == [[f"{name}:resize"] for name in names]
    assert len(repository.found(env=NO_ENGINE)) == len(names)


def test_a_terminal_gets_a_progress_bar(repository):
    repository.write({"a.py": FIXED})
    ours, theirs = pty.openpty()
    subprocess.run(
        [TOCOPO, "check", "--no-cache"],
        cwd=repository.path,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    assert b"/1 files" in os.read(ours, 10_000)


def test_a_server_gives_the_same_results(repository, server):
    repository.write({f"{n}.py": BUGGY + "    log(self)\n" * n + ADVISABLE + "def f(:\n" for n in range(20)})
    options = ["--no-cache", "--advice", "exception-type"]
    assert repository.report(*options, "--server", server, env=NO_ENGINE) == repository.report(*options)


def test_a_server_gets_the_key_and_is_tried_again_when_busy(repository, server):
    class Gateway(Server):
        busy = 2

        def answer(self, request):
            if request.token != "secret":
                return Reply(401, {})
            self.busy -= 1
            if self.busy >= 0:
                return Reply(429, {}, {"Retry-After": "0"})
            return Reply(200, urllib.request.urlopen(server + request.path, request.body or None).read())

    repository.write({"a.py": BUGGY})
    with Gateway() as gateway:
        assert "API key" in repository.check("--server", gateway.url, code=2).stderr
        assert repository.found("--server", gateway.url, env={"TOCOPO_API_KEY": "secret"}) == ["a.py:resize"]
        gateway.answer = lambda _: time.sleep(3) or Reply(200, {})
        assert "timeout" in repository.check("--server", gateway.url, "--timeout", "1", code=2).stderr


def test_ignore_files_above_the_repository_do_not_hold(repository):
    repository.write({"../.gitignore": "*", "a.py": BUGGY})
    assert repository.found() == ["a.py:resize"]


def test_the_exclude_flag_counts_from_the_current_folder(repository):
    repository.write({"p/gen/a.py": BUGGY})
    repository.check("--exclude", "gen/a.py", cwd="p", code=0)
    repository.check("--exclude", "./p/gen", code=0)


def test_projects_can_share_a_baseline(repository):
    for name in "pq":
        repository.write(
            {f"{name}/{name}.py": BUGGY, f"{name}/pyproject.toml": "tool.tocopo.baseline = '../ci/b.json'"}
        )
    repository.check("--update-baseline", code=0)
    repository.check(code=0)
    assert [entry["path"] for entry in json.loads(repository.read("ci/b.json"))["findings"]] == [
        "../p/p.py",
        "../q/q.py",
    ]


def test_diff_sees_copies_standard_input_and_nested_repositories(repository):
    method = "".join(f"    {line}" for line in BUGGY.splitlines(True))
    old = f"class A:\n{method}"
    repository.commit({"a.py": old})
    repository.check("--diff", "main", "--stdin-filename", "a.py", stdin=f"# new\n{old}".encode(), code=0)
    repository.write({"a.py": f"{old}class Z:\n{method}", "nested/b.py": BUGGY})
    repository.git("init", "--quiet", "nested")
    assert repository.found("--diff", "main") == ["a.py:Z.resize"]
    assert "1 in other repositories" in repository.check("--diff", "main").stderr


def test_a_newer_server_may_send_codes_rules_and_fields_that_are_unknown(repository, server):
    class Newer(Server):
        def answer(self, request):
            reply = json.load(urllib.request.urlopen(server + request.path, request.body or None))
            for file in reply.get("files", []):
                file["findings"][0] |= {"rule": "wrong-planet", "omens": [{"message": "It is Mars."}]}
                file["skipped"] = [{"line": 1, "code": "too-red", "message": "it is too red", "shade": 7}]
            return Reply(200, reply | {"novelty": True})

    repository.write({"a.py": BUGGY})
    with Newer() as newer:
        [file] = repository.report("--server", newer.url)["files"]
        assert (file["findings"][0]["rule"], file["skipped"][0]["code"]) == ("wrong-planet", "too-red")
        assert "warning[wrong-planet]" in repository.check("--server", newer.url).stdout
        newer.answer = lambda _: Reply(402, {"error": {"code": "quota-spent", "message": "pay up"}})
        assert "402, quota-spent: pay up" in repository.check("--server", newer.url, code=2).stderr


def test_a_server_on_this_machine_is_reached_without_the_proxy(repository, server):
    repository.write({"a.py": BUGGY})
    with Server() as proxy:
        variables = {"ALL_PROXY": proxy.url, "HTTPS_PROXY": proxy.url, "NO_PROXY": "", "no_proxy": ""}
        assert repository.found("--server", server, env=variables) == ["a.py:resize"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "utf-16-be"])
def test_settings_and_baselines_are_read_as_windows_saves_them(repository, encoding):
    def resaved(text):
        return ("\ufeff" * ("16" in encoding) + text.replace("\n", "\r\n")).encode(encoding)

    repository.write({"a.py": BUGGY, "générée.py": BUGGY})
    repository.write({"pyproject.toml": resaved("[tool.tocopo]\nexclude = ['générée.py']\n")})
    assert repository.found() == ["a.py:resize"]
    repository.check("--update-baseline", code=0)
    repository.write({"tocopo-baseline.json": resaved(repository.read("tocopo-baseline.json").decode())})
    assert "1 in the baseline" in repository.check(code=0).stderr


def test_rule_explains_one_rule_or_lists_all(tmp_path):
    listed = [line.split()[0] for line in run(TOCOPO, "rule", cwd=tmp_path).stdout.splitlines()]
    assert {"swapped-arguments", "exception-type"} <= set(listed)
    explained = run(TOCOPO, "rule", "swapped-arguments", cwd=tmp_path).stdout
    assert "isinstance(value, int)" in explained and "ignore[swapped-arguments]" in explained
    assert "swapped-arguments" in run(TOCOPO, "rule", "swaped-arguments", cwd=tmp_path, code=2).stderr
