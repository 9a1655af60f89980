"""What a release wrote still opens and means the same, and the names that it offered are still there."""

import gzip
import json
import shutil
import tomllib

import pytest
from released import EXPORT, TRAIN, infills, predictions, public_names, review, scores
from support import ROOT, run

RELEASES = sorted(path.parent for path in (ROOT / "tests/released").glob("*/answers.json"))
assert RELEASES

# At these rates a step leaves the weights as they are, so whatever the model then knows was read from the file.
STANDING_STILL = [f"--set=optimizer.{kind}_rate=1e-12" for kind in ["matrix", "table", "vector"]]
TRAINING = [TRAIN, "train", "recipe.toml", "--corpus", "corpus", "--fixes", "fixes.jsonl"]
INFILLER_TRAINING = [TRAIN, "infiller", "infiller.toml", "--corpus", "corpus"]


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


@pytest.fixture
def recorded(folder):
    return read(folder / "answers.json")


def read(path):
    return json.loads(path.read_text())


def assert_agrees(actual, expected, path=""):
    """Numbers may differ by 0.001, objects may have gained fields, and messages may be reworded."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key in expected.keys() - {"message"}:
            assert_agrees(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_agrees(*pair, f"{path}[{index}]")
    else:
        assert actual == (pytest.approx(expected, abs=0.001) if isinstance(expected, float) else expected), path


def export(folder, checkpoint):
    run(EXPORT, checkpoint, "--out", "exported", cwd=folder)
    return folder / "exported"


def test_no_public_name_is_gone(folder):
    names = set((folder / "names.txt").read_text().splitlines())
    assert names and sorted(names - public_names(ROOT)) == []


def test_the_bundles_give_the_recorded_answers(folder, recorded):
    assert_agrees(predictions(folder / "bundle", folder / "dataset"), recorded["predictions"])
    assert_agrees(infills(folder / "infiller-bundle"), recorded["infills"])


def test_the_checkpoints_export_to_the_same_models(folder, recorded):
    assert_agrees(predictions(export(folder, "run/last.safetensors"), folder / "dataset"), recorded["predictions"])
    shutil.rmtree(folder / "exported")
    assert_agrees(infills(export(folder, "infiller-run/last.safetensors")), recorded["infills"])


def test_training_resumes_from_the_checkpoint(folder, recorded):
    steps = read(folder / "bundle/manifest.json")["steps"]
    done = run(*TRAINING, *STANDING_STILL, f"--set=schedule.steps={steps + 2}", "--out", "run", cwd=folder)
    assert f"from step {steps}" in done.stderr
    bundle = export(folder, "run/last.safetensors")
    assert read(bundle / "manifest.json")["steps"] == steps + 2
    assert_agrees(predictions(bundle, folder / "dataset"), recorded["predictions"])


def test_the_infiller_resumes_from_its_checkpoint(folder, recorded):
    steps = tomllib.loads((folder / "infiller.toml").read_text())["schedule"]["steps"]
    flags = [f"--set=schedule.steps={steps + 2}", "--out", "infiller-run"]
    log = run(*INFILLER_TRAINING, *STANDING_STILL, *flags, cwd=folder).stderr
    assert f"from step {steps}" in log and f"step {steps + 2}/" in log
    assert_agrees(infills(export(folder, "infiller-run/last.safetensors")), recorded["infills"])


def test_a_run_starts_from_the_bundle_and_takes_the_alarms(folder, recorded):
    flags = ["--from", "bundle", "--set=schedule.steps=2", "--set=alarms.weight=50", "--alarms", "alarms.json"]
    run(*TRAINING, *STANDING_STILL, *flags, "--out", "tuned", cwd=folder)
    assert_agrees(predictions(export(folder, "tuned/last.safetensors"), folder / "dataset"), recorded["predictions"])


def test_the_recipe_trains_the_same_kind_of_model(folder):
    run(*TRAINING, "--set=schedule.steps=2", "--out", "fresh", cwd=folder)
    manifest, released = (
        read(export(folder, "fresh/last.safetensors") / "manifest.json"),
        read(folder / "bundle/manifest.json"),
    )
    for key in ["name", "licence", "architecture", "tasks", "graph_tasks"]:
        assert_agrees(manifest[key], released[key], key)


def test_the_corpus_gives_the_same_functions_and_graphs(folder):
    run(TRAIN, "screen", "bundle", "--corpus", "corpus", "--share", "1", "--out", "screened.json", cwd=folder)

    def alarms(name):
        return sorted(read(folder / name)["alarms"], key=lambda alarm: alarm["line"])

    assert alarms("alarms.json")
    assert_agrees(alarms("screened.json"), alarms("alarms.json"))


def test_the_manifest_builds_the_same_corpus(folder):
    run(TRAIN, "corpus", "--manifest", "corpus.toml", "--out", "rebuilt", cwd=folder)

    def functions(corpus, split):
        lines = gzip.decompress((folder / corpus / f"{split}.jsonl.gz").read_bytes()).splitlines()
        return sorted([each[key] for key in ["project", "path", "line", "source"]] for each in map(json.loads, lines))

    for split in ["train", "validation", "test"]:
        assert functions("rebuilt", split) == functions("corpus", split) != []


def test_the_data_set_and_the_fixes_get_the_recorded_scores(folder, recorded):
    assert_agrees(scores(folder, "--data", "dataset"), recorded["dataset"])
    assert_agrees(scores(folder, "--examples", "0", "--fixes", "fixes.jsonl"), recorded["fixes"])


def test_the_settings_hold_and_the_baseline_hides_its_findings(folder, recorded):
    files = review(folder, code=0)["files"]
    assert files and not any(file["findings"] or file.get("advice") for file in files)
    (folder / "project/accepted.json").write_text('{"format": 1, "findings": []}')
    assert_agrees(review(folder, code=1), recorded["review"])
