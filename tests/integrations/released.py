"""Questions whose answers are recorded for a release, and asked again of the current binaries."""

import json
import re

import yaml
from servers import Server, free_port, predict
from support import BUGGY, TOCOPO, run

TRAIN = TOCOPO.with_name("tocopo-train")
EXPORT = TOCOPO.with_name("tocopo-export")
LOADTEST = TOCOPO.with_name("tocopo-loadtest")

SNIPPET = '''def fee(count, rate, limit):
    """Adds up what the items cost."""
    try:
        return min(count * rate - count, limit)
    except ValueError:
        return limit
'''
TASKS = [
    "variable-misuse",
    "wrong-operator",
    "swapped-operands",
    "docstring-mismatch",
    "exception-type",
    "variable-misuse-repair",
    "repair",
    "function-name",
]


def predictions(bundle, dataset):
    """Each task's results."""
    inputs = {task: [{"source": SNIPPET}] for task in TASKS}
    inputs["exception-type"] = [{"source": SNIPPET.replace("ValueError", "__HOLE__")}]
    inputs["java-names"] = [{"graph": json.loads(line)} for line in (dataset / "test.jsonl").read_text().splitlines()]
    with Server("--model", bundle) as server:
        requests = [{"task": task, "inputs": each, "top_k": 2} for task, each in inputs.items()]
        return {request["task"]: server.call("/v1/predict", request).json["results"] for request in requests}


def infills(bundle):
    """Each format's results."""
    request = {"source": "def total_price(items):\n    return __HOLE__\n", "max_tokens": 4, "max_lines": 1}
    with Server("--generator", bundle) as server:
        replies = {name: server.call("/v1/infill", request | {"format": name}) for name in ["masks", "psm", "spm"]}
    return {name: reply.json["results"] for name, reply in replies.items()}


def review(folder, *flags, code):
    """What `check` says of the release's project, with the release's bundle."""
    command = [TOCOPO, "check", "--no-cache", "--output-format", "json", "--model", folder / "bundle", *flags]
    return json.loads(run(*command, cwd=folder / "project", code=code).stdout)


def scores(folder, *flags):
    """The count and value of each metric of the release's bundle."""
    run(TRAIN, "eval", "bundle", "--corpus", "corpus", "--json", "scores.json", *flags, cwd=folder)
    rows = json.loads((folder / "scores.json").read_text())
    return {row["metric"]: [row["count"], row["value"]] for row in rows}


def command_names(binary, *words):
    """The command, its flags with their variables and values, and the same for its subcommands."""
    command = " ".join([binary.name, *words])
    usage = run(binary, *words, "--help", cwd=binary.parent).stdout
    yield f"command {command}"
    yield from (f"variable {command} {name}" for name in re.findall(r"\bTOCOPO_[A-Z_]+", usage))
    for entry in re.split(r"\n(?= {2}-\w\b| {6}--\w)", usage)[1:]:
        flags = re.match(r" +((?:-\w, )?\S+)", entry)[1].split(", ")
        yield from (f"flag {command} {flag}" for flag in flags)
        yield from (f"flag {command} {flags[-1]} ${name}" for name in re.findall(r"\[env: (\w+)", entry))
        values = re.findall(r"^ +- ([\w-]+)", entry, re.MULTILINE)
        for listed in re.findall(r"\[possible values: (.*?)\]", entry, re.DOTALL):
            values += listed.replace(",", " ").split()
        yield from (f"flag {command} {flags[-1]}={value}" for value in values)
    for listed in re.findall(r"^Commands:\n(.*?)\n\n", usage, re.DOTALL | re.MULTILINE):
        for name in re.findall(r"^  (?!help\b)(\S+)", listed, re.MULTILINE):
            yield from command_names(binary, *words, name)


def field_names(document, schema, owner, path=""):
    """Fields go by their path from the body, since a client never sees the names of schemas."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for part in [*schema.get("allOf", []), *schema.get("oneOf", []), *schema.get("anyOf", [])]:
        yield from field_names(document, part, owner, path)
    for name, field in schema.get("properties", {}).items():
        yield f"field {owner} {path}.{name}"
        yield from field_names(document, field, owner, f"{path}.{name}")
    if isinstance(schema.get("items"), dict):
        yield from field_names(document, schema["items"], owner, f"{path}[]")
    yield from (f"value {path.rpartition('.')[2]}={value}" for value in schema.get("enum", []))


def route_names(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield f"route {route}"
            yield from (f"parameter {route} {each['name']}" for each in operation.get("parameters", []))
            bodies = [("request", operation.get("requestBody", {})), *operation["responses"].items()]
            for status, body in bodies:
                role = {"request": "request", "200": "reply"}.get(status, "failure")
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                yield from field_names(document, schema, f"{route} {role}")


def metric_names(text):
    yield from (f"metric {name} {kind}" for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.MULTILINE))
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.MULTILINE):
        for label, value in re.findall(r'(\w+)="(.*?)"', labels):
            # The bounds of a histogram's buckets may be tuned.
            if label != "le":
                yield f"metric {name} {label}={value}"


def public_names(checkout):
    """Every name that users script against, one to a line."""
    names = {name for binary in [TOCOPO, TRAIN, EXPORT, LOADTEST] for name in command_names(binary)}
    # Only a server with a shared cache has that cache's metrics, whether or not the cache answers.
    with Server("--shared-cache", f"redis://127.0.0.1:{free_port()}") as server:
        server.call("/v1/predict", predict(BUGGY))
        names |= set(metric_names(server.call("/metrics").text))
        names |= set(route_names(server.call("/openapi.json").json))
        [model] = server.call("/v1/models").json["models"]
    names |= {f"task {task}" for task in model["tasks"]} | {f"rule {rule['name']}" for rule in model["rules"]}
    names |= {f"action input {name}" for name in yaml.safe_load((checkout / "action.yml").read_text())["inputs"]}
    hooks = yaml.safe_load((checkout / ".pre-commit-hooks.yaml").read_text())
    return names | {f"hook {hook['id']}" for hook in hooks}
