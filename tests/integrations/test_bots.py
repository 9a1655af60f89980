"""`/v1/review` as a bot uses it, through the wheel's Python client."""

import json
import re
import sys
import tomllib

import pytest
from hosts import Reply
from hosts import Server as StandIn
from servers import Server, call
from support import BUGGY, FIXED, ROOT, TOCOPO, buggy, run

sys.path.append(str(ROOT / "api/python"))
from tocopo import Client, TocopoError, types

BANK = "def transfer(source, target, amount):\n    source.take(amount)\n    target.put(amount)\n"
PAY = "from bank import transfer\ndef pay(source, target, amount):\n    log(amount)\n    transfer(source, target, amount)\n"


def files_of(repository, *names):
    return [{"path": name, "source": repository.read(name).decode()} for name in names]


def findings(review):
    return {file["path"]: file["findings"] for file in review["files"] if file["findings"]}


@pytest.mark.parametrize("context", ["-U0", "-U3"])
def test_a_diff_with_settings_and_a_baseline_gives_what_check_gives(server, repository, context):
    padding = "".join(f"import module_{number}\n" for number in range(20))
    settings = "[tool.tocopo]\nexclude = ['made']\nsensitivity = 'high'\n"
    old = {"edited.py": buggy("old") + FIXED, "old name.py": padding + FIXED, "gone.py": "x = 1", "bank.py": BANK}
    repository.commit(old | {"pay.py": PAY, "crlf.py": FIXED.replace("\n", "\r\n"), "pyproject.toml": settings})
    repository.write({"accepted.py": buggy("accepted")})
    repository.check("--update-baseline", "accepted.py", code=0)
    repository.git("mv", "old name.py", "new é.py")
    repository.git("rm", "--quiet", "gone.py")
    new = {
        "edited.py": buggy("old") + BUGGY.rstrip(),
        "new é.py": padding + BUGGY,
        "b/added.py": BUGGY,
        "made/a.py": BUGGY,
    }
    new |= {"bank.py": BANK.replace("source, target", "target, source"), "crlf.py": BUGGY.replace("\n", "\r\n")}
    repository.commit(new | {"logo.png": b"\0\1"})

    review = Client(server).review(
        files_of(repository, *new, "accepted.py", "pay.py"),
        diff=repository.git("diff", context, "HEAD~"),
        settings=tomllib.loads(settings)["tool"]["tocopo"],
        baseline=json.loads(repository.read("tocopo-baseline.json")),
    )
    command = [TOCOPO, "check", "--no-cache", "--diff", "HEAD~", "--output-format", "json"]
    checked = json.loads(run(*command, cwd=repository.path, code=1).stdout)
    assert findings(review) == findings(checked)
    assert findings(review).keys() == {"edited.py", "new é.py", "b/added.py", "crlf.py", "pay.py"}
    assert [file["path"] for file in review["left_out"]] == ["made/a.py"]
    assert not any("error" in file for file in review["files"])


def test_a_diff_that_does_not_fit_the_files_is_never_a_clean_review(server):
    diff = "".join(
        f"--- a/{name}\n+++ b/{name}\n@@ -3 +3 @@\n-    pass\n+    self.height = width\n"
        for name in ["a.py", "b.py", "c.py"]
    )
    files = [{"path": "a.py", "source": FIXED}, {"path": "b.py", "source": BUGGY}, {"path": "b.py", "source": BUGGY}]
    other, fitting, twice, lacking = Client(server).review(files, diff=diff)["files"]
    assert len(fitting["findings"]) == 1 and lacking["path"] == "c.py"
    for file, said in (other, "does not lead to"), (twice, "twice"), (lacking, "lacks it"):
        assert said in file["error"]["message"]
    assert findings(Client(server).review(files[1:2], diff="")) == {}
    for wrong in (
        {"diff": "not a diff"},
        {"diff": diff + diff},
        {"settings": {"exclud": []}},
        {"baseline": {"format": 2, "findings": []}},
    ):
        with pytest.raises(TocopoError) as refusal:
            Client(server).review(files, **wrong)
        assert refusal.value.status == 400


def test_odd_paths_are_matched_against_exclusions_without_harm(server):
    paths = ["/made/a.py", "", "./made/a.py", ".//made/a.py", "../a.py", "made/" * 2000]
    review = Client(server).review([{"path": path, "source": ""} for path in paths], settings={"exclude": ["made"]})
    assert [file["path"] for file in review["left_out"]] == ["./made/a.py"]


@pytest.mark.parametrize(("lines", "warns"), [((1, 3), False), ((1, 2**32 - 1), False), ((3, 4), True), ((9, 9), True)])
def test_a_range_past_the_end_gets_a_warning(server, lines, warns):
    [file] = Client(server).review([{"path": "a.py", "source": BUGGY, "changed_lines": [lines]}])["files"]
    assert ["ends at line 3" in warning["message"] for warning in file.get("warnings", [])] == [True] * warns


def test_the_docs_show_a_real_request_and_its_response(server):
    section = (ROOT / "docs/server.md").read_text().partition("## Review")[2]
    request, shown = map(json.loads, re.findall(r"```json\n(.*?)```", section, re.DOTALL)[:2])
    answer = call(int(server.rpartition(":")[2]), "/v1/review", request).json
    # The last digits depend on the processor.
    real = answer["files"][0]["findings"][0]
    real["confidence"] = pytest.approx(real["confidence"], abs=0.02)
    assert shown == answer


def test_the_clients_types_are_the_servers(server):
    schemas = call(int(server.rpartition(":")[2]), "/openapi.json").json["components"]["schemas"]

    def fields(schema):
        schema = schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        own = {name: name in schema.get("required", []) for name in schema.get("properties", {})}
        return own | {name: needed for part in schema.get("allOf", []) for name, needed in fields(part).items()}

    renamed = {"Review": "ReviewResponse", "FileWarning": "Warning"}
    for name in [
        "Review",
        "FileReview",
        "Finding",
        "Advice",
        "Skipped",
        "FileWarning",
        "RelatedPlace",
        "LeftOut",
        "Repair",
    ]:
        typed = getattr(types, name)
        own = {field: field in typed.__required_keys__ for field in typed.__annotations__}
        assert own == fields(schemas[renamed.get(name, name)]), name


def test_the_client_sends_its_key_and_waits_for_a_busy_server():
    with Server("--api-keys", "secret") as server:
        assert Client(server.url, api_key="secret").predict("repair", [BUGGY])[0]["label"] == "buggy"
        with pytest.raises(TocopoError, match="401 unauthorized"):
            Client(server.url).predict("repair", [BUGGY])

    replies = [Reply(429, {}, {"Retry-After": "0"}), Reply(200, {"results": []}), Reply(502, b"<html>")]
    with StandIn() as proxy:
        proxy.answer = lambda _: replies.pop(0)
        assert Client(proxy.url).predict("repair", []) == []
        with pytest.raises(TocopoError, match="Bad Gateway"):
            Client(proxy.url).predict("repair", [])
