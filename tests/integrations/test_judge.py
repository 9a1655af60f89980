"""`tocopo-train judge`, on histories whose bugs we know."""

import json

import bundles
from support import TARGET, TOCOPO, Repository, run

TRAIN = TARGET / "debug/tocopo-train"


def setter(number, is_wrong):
    a, b = f"left_{number}", f"right_{number}"
    return f"def set_{number}(self, {a}, {b}):\n    self.{a} = {a}\n    self.{b} = {a if is_wrong else b}\n"


def decoy(number):
    """The network suspects it, and nobody ever changes it."""
    return f"def area_{number}(width, height):\n    return width * width\n"


def history(folder, numbers):
    """Each commit fixes four files. Gives the file that points to the fixes."""
    repository = Repository(folder)
    repository.commit({f"m{number}.py": setter(number, True) + decoy(number) for number in numbers})
    for start in range(0, len(numbers), 4):
        repository.write({f"m{number}.py": setter(number, False) + decoy(number) for number in numbers[start:][:4]})
        repository.git("commit", "--quiet", "--all", "--message", "Fix setters")
    run(TRAIN, "mine", folder, "--out", folder.with_suffix(".jsonl"), cwd=folder)
    return folder.with_suffix(".jsonl")


def test_a_judge_learns_which_proposals_people_took_up(tmp_path):
    fixes, held_out = history(tmp_path / "a", range(120)), history(tmp_path / "b", range(200, 208))
    model = bundles.copy(tmp_path / "model", judge=None)
    judge = [TRAIN, "judge", model, "a", "b"]
    assert "both for training and" in run(*judge, "--fixes", fixes, "--validation", fixes, cwd=tmp_path, code=2).stderr
    assert "it takes 100" in run(*judge, "--fixes", held_out, "--validation", fixes, cwd=tmp_path, code=2).stderr

    table = run(*judge, "--fixes", fixes, "--validation", held_out, "--alarms", "0", cwd=tmp_path).stdout
    assert "% of 8 bugs repaired, at each share of 16 functions flagged" in table and "without flow" in table
    scored = run(*judge, "--score", held_out, cwd=tmp_path).stdout.splitlines()
    assert "flagged in a scan" in table and len(scored) > 10 and set(scored) <= set(table.splitlines())

    (tmp_path / "new.py").write_text(setter(300, True) + decoy(300))
    check = [TOCOPO, "check", "new.py", "--model", model, "--no-cache", "--output-format", "json"]
    [file] = json.loads(run(*check, cwd=tmp_path, code=1).stdout)["files"]
    # The threshold is just above eight decoys, so a ninth may pass it by a hair.
    confidences = {"area_300": 0} | {finding["function"]: finding["confidence"] for finding in file["findings"]}
    assert confidences["set_300"] > 0.1 and confidences["area_300"] < 0.001
