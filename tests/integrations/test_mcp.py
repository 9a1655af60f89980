"""`tocopo mcp`, with the official Python client."""

import asyncio
import os

from mcp import Client, StdioServerParameters
from support import BUGGY, FIXED, TOCOPO, buggy

QUIET = "def area(width, height):\n    return width * width\n"


def ask(root, *calls):
    """Gives the list of tools, and then the result of each call. A call may also be something to do in between."""

    async def session():
        arguments = ["mcp", str(root), "--cache-dir", str(root.parent / "cache")]
        async with Client(StdioServerParameters(command=str(TOCOPO), args=arguments, env=dict(os.environ))) as client:
            results = [(await client.list_tools()).tools]
            for call in calls:
                results.append(call() if callable(call) else await client.call_tool(*call))
            return results

    return asyncio.run(session())


def places(result):
    assert not result.is_error, result
    return [(finding["path"], finding["function"]) for finding in result.structured_content["findings"]]


def test_an_agent_reviews_its_changes_and_asks_for_more(repository):
    repository.commit({"old.py": BUGGY, "quiet.py": QUIET, "broken.py": "def f(:\n"})
    repository.write({"src/new.py": buggy("reshape")})
    tools, changes, files, suspects, rule, _, fixed = ask(
        repository.path,
        ("review_changes", {}),
        ("review_files", {"paths": ["old.py", "broken.py"], "min_confidence": 0.1}),
        ("list_suspects", {"count": 2}),
        ("explain_rule", {"name": "variable-misuse"}),
        lambda: repository.write({"src/new.py": FIXED}),
        ("review_changes", {"base": "main"}),
    )
    assert len(tools) == 4 and all(tool.annotations.read_only_hint and tool.description for tool in tools)
    assert places(changes) == [("src/new.py", "reshape")] and places(fixed) == []
    [finding] = changes.structured_content["findings"]
    assert (finding["line"], finding["repaired"]) == (3, "    self.height = height") and "never read" in finding[
        "message"
    ]
    assert places(files) == [("old.py", "resize")] and files.structured_content["not_analysed"][0].startswith(
        "broken.py:1"
    )
    assert len(places(suspects)) == 2 and suspects.structured_content["more_findings"] == 1
    assert "ignore[variable-misuse]" in rule.content[0].text


def test_a_wrong_call_says_what_is_wrong(repository):
    repository.commit({"a.py": FIXED})
    _, revision, rule, confidence, missing = ask(
        repository.path,
        ("review_changes", {"base": "--nothing"}),
        ("explain_rule", {"name": "typo"}),
        ("review_files", {"min_confidence": 5}),
        ("review_files", {"paths": ["b.py"]}),
    )
    for result, said in (revision, "no merge base"), (rule, "wrong-operator"), (confidence, "from 0 to 1"):
        assert result.is_error and said in result.content[0].text
    assert missing.structured_content["not_analysed"][0].startswith("b.py: No such file")


def test_nothing_outside_the_root_is_read(repository):
    bank = "def transfer(secret_target, secret_source): pass\n"
    pay = "from bank import transfer\ndef pay(secret_source, secret_target):\n    transfer(secret_source, secret_target)\n"
    outside = {"secret.py": buggy("secret"), "bank.py": bank, "pyproject.toml": "[tool.tocopo]\nsecret = 1"}
    repository.commit(outside | {"root/a.py": BUGGY, "root/pay.py": pay, "root/b/c.py": "x = 1"})
    root = repository.path / "root"
    for link, target in ("link.py", "secret.py"), ("bank.py", "bank.py"), ("up", ""), ("b/tocopo.toml", "secret.py"):
        (root / link).symlink_to(repository.path / target)
    paths = ["../secret.py", str(repository.path / "secret.py"), "link.py", "up/secret.py", "up/../project/secret.py"]
    _, everything, changes, *named, _, baseline = ask(
        root,
        ("list_suspects", {"count": 200}),
        ("review_changes", {"min_confidence": 0}),
        *[("review_files", {"paths": [path]}) for path in paths],
        lambda: (root / "tocopo.toml").write_text("baseline = '../secret.py'"),
        ("review_files", {}),
    )
    assert ("a.py", "resize") in places(everything) and {path for path, _ in places(everything)} <= {
        "a.py",
        "pay.py",
        "b/c.py",
    }
    assert "bank.py" not in str(everything.structured_content["findings"]) and places(changes) == []
    assert "link.py: it leads outside the folders that may be read" in changes.structured_content["not_analysed"]
    assert all(result.is_error and "leads outside" in result.content[0].text for result in [*named, baseline])


def test_before_the_first_commit_every_file_is_new(repository):
    repository.write({"a.py": BUGGY})
    [_, changes] = ask(repository.path, ("review_changes", {}))
    assert places(changes) == [("a.py", "resize")]
