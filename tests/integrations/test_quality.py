"""A gate on the shipped bundle: the mistakes that it finds in real packages, and its false alarms there."""

import hashlib
import json
from collections import Counter

import bundles
import pytest
import quality
from servers import Server

# The comments give what was measured. The slack covers processors whose confidences all differ by 0.01.
# Move these with a new model, and keep them as tight.
LEAST_REPORTED = 40  # 42 of 106, at the default thresholds for changed lines
LEAST_BEST_GUESSES = 68  # 70, at any confidence
LEAST_CONFIDENCE = 0.081  # 0.084, the mean over all mistakes, in which a wrong best guess counts as 0
MOST_FALSE_ALARMS = 1  # 0
LEAST_EVERYDAY = 16  # 17 of 60

# The edge types and the families of features that each part of the graph consists of.
PARTS = {
    "data flow": (["last-use", "last-write", "computed-from"], []),
    "callee context": (["belongs-at", "fits-parameter"], ["parameter", "belongs", "claimed", "wanted"]),
    "name similarity": (["named-by", "fits-better", "same-name", "similar-name", "similar-variable"], ["fit", "rival"]),
    "who reads a write": (["unread"], ["unread", "readers", "first-reader", "only-reader"]),
    "copied lines": (["twin"], ["copied", "edited"]),
    "one edge type": (["guarded-by"], []),
}


@pytest.fixture(scope="module")
def sources():
    return quality.fetch_sources()


@pytest.fixture(scope="module")
def mistakes(sources):
    return quality.load_mistakes(sources)


def read(path):
    return json.loads(path.read_text())


def blind_to(folder, edge_types, families):
    """The shipped bundle, with these renamed in its vocabulary, so that it no longer sees them in a graph."""
    vocabulary = read(bundles.SHIPPED / "vocabulary.json")
    for table, hidden in [("edge_types", edge_types), ("features", families)]:
        names = vocabulary[table]
        assert set(hidden) <= {name.partition("=")[0] for name in names}
        vocabulary[table] = [f"hidden-{name}" if name.partition("=")[0] in hidden else name for name in names]
    data = json.dumps(vocabulary).encode()
    files = read(bundles.SHIPPED / "manifest.json")["files"]
    bundles.copy(folder, files=files | {"vocabulary.json": hashlib.sha256(data).hexdigest()})
    (folder / "vocabulary.json").write_bytes(data)
    return folder


def shortfalls(server, sources, mistakes):
    """Each way in which the server fails the gate, the quickest to measure first. `pytest -rP` shows the figures."""
    reported = quality.repairs(server, mistakes)
    by_rule = Counter(mistake.rule for mistake, _ in reported)
    print(f"reported: {len(reported)} of {len(mistakes)}, {dict(by_rule)}")
    if len(reported) < LEAST_REPORTED:
        yield "too few mistakes are reported"
    if by_rule.keys() != {mistake.rule for mistake in mistakes}:
        yield "a rule reports nothing"

    guessed = quality.repairs(server, mistakes, min_confidence=0)
    confidence = sum(finding["confidence"] for _, finding in guessed) / len(mistakes)
    print(f"right best guesses: {len(guessed)}, mean confidence: {confidence:.3f}")
    if len(guessed) < LEAST_BEST_GUESSES:
        yield "too few best guesses are right"
    if confidence < LEAST_CONFIDENCE:
        yield "too little confidence in the right repairs"

    alarms = quality.false_alarms(server, sources)
    print(f"false alarms: {len(alarms)}", *(f"{alarm['path']}:{alarm['line']}" for alarm in alarms))
    if len(alarms) > MOST_FALSE_ALARMS:
        yield "too many false alarms"


def test_the_shipped_bundle_passes(sources, mistakes):
    with Server() as server:
        assert list(shortfalls(server, sources, mistakes)) == []


def test_everyday_mistakes_of_every_rule(sources):
    mistakes = quality.load_mistakes(sources, "everyday.toml")
    with Server() as server:
        reported = quality.repairs(server, mistakes)
    print(f"reported: {len(reported)} of {len(mistakes)}, {dict(Counter(mistake.rule for mistake, _ in reported))}")
    assert len(mistakes) == 60 and len(reported) >= LEAST_EVERYDAY


@pytest.mark.parametrize("part", PARTS)
def test_it_fails_without_a_part_of_the_graph(sources, mistakes, tmp_path, part):
    with Server("--model", blind_to(tmp_path, *PARTS[part])) as server:
        assert any(shortfalls(server, sources, mistakes))


def test_it_fails_with_a_rule_off(sources, mistakes, tmp_path):
    calibration = read(bundles.SHIPPED / "manifest.json")["calibration"]
    calibration["wrong-operator"]["default"] = False
    with Server("--model", bundles.copy(tmp_path, calibration=calibration)) as server:
        assert "a rule reports nothing" in shortfalls(server, sources, mistakes)


def test_it_fails_with_a_judge_that_expects_many_bugs(sources, mistakes, tmp_path):
    judge = read(bundles.SHIPPED / "manifest.json")["judge"]
    judge["bias"] += 4
    # One package has enough false alarms to show it.
    few = {path: source for path, source in sources.items() if path.startswith("mido/")}
    with Server("--model", bundles.copy(tmp_path, judge=judge)) as server:
        assert list(shortfalls(server, few, mistakes)) == ["too many false alarms"]
