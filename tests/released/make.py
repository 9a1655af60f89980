"""Has a release's binaries write their files into that release's folder here. README.md says how to run it."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integrations"))

from released import EXPORT, TRAIN, infills, predictions, public_names, review, scores
from support import TOCOPO, Repository, run

KEPT = ["corpus", "dataset", "fixes.jsonl", "alarms.json", "bundle", "run", "infiller-bundle", "infiller-run"]
# Each is a mistake that the made-up history fixes: the right text, and the wrong one.
MISTAKES = [("self.limit = limit", "self.limit = owner"), ("total +=", "total -="), ("item in shelf", "shelf in item")]


def train(folder: Path, arguments: str) -> None:
    run(TRAIN, *arguments.split(), cwd=folder)


def mine_fixes(folder: Path) -> None:
    history = Repository(folder / "history")
    source = (folder / "samples/shop/orders.py").read_text()
    for fixed in range(len(MISTAKES) + 1):
        version = source
        for right, wrong in MISTAKES[fixed:]:
            version = version.replace(right, wrong)
        history.write({"orders.py": version})
        history.git("add", "--all")
        history.git("commit", "--message", "Fix a bug" if fixed else "Open the shop")
    train(folder, "mine history --out fixes.jsonl")


def write_files(folder: Path) -> None:
    train(folder, "corpus --manifest corpus.toml --out corpus")
    splits = " ".join(f"--{split} samples/java" for split in ["train", "validation", "test"])
    train(folder, f"convert java --out dataset --max-paths 3 {splits}")
    mine_fixes(folder)
    train(folder, "train recipe.toml --corpus corpus --fixes fixes.jsonl --out run --precision single")
    train(folder, "infiller infiller.toml --corpus corpus --out infiller-run --precision single")
    for prefix in ["", "infiller-"]:
        run(EXPORT, f"{prefix}run/last.safetensors", "--out", f"{prefix}bundle", cwd=folder)
    train(folder, "calibrate bundle --corpus corpus")
    train(folder, "screen bundle --corpus corpus --share 1 --out alarms.json")
    for name in ["run/best.safetensors", "run/lock", "infiller-run/lock"]:
        (folder / name).unlink()


def record_answers(folder: Path) -> dict[str, object]:
    (folder / "project/accepted.json").write_text('{"format": 1, "findings": []}')
    answers = {
        "predictions": predictions(folder / "bundle", folder / "dataset"),
        "infills": infills(folder / "infiller-bundle"),
        "review": review(folder, code=1),
        "dataset": scores(folder, "--data", "dataset"),
        "fixes": scores(folder, "--examples", "0", "--fixes", "fixes.jsonl"),
    }
    run(TOCOPO, "check", "--no-cache", "--model", folder / "bundle", "--update-baseline", cwd=folder / "project")
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the release's folder here, with its samples, recipes and settings")
    parser.add_argument("checkout", type=Path, help="the release's source")
    arguments = parser.parse_args()
    release: Path = arguments.release
    with tempfile.TemporaryDirectory() as work:
        folder = Path(shutil.copytree(release, Path(work, "release"), ignore=shutil.ignore_patterns(*KEPT)))
        write_files(folder)
        (release / "answers.json").write_text(json.dumps(record_answers(folder), indent=1) + "\n")
        for name in [*KEPT, "project/accepted.json"]:
            if (folder / name).is_dir():
                shutil.copytree(folder / name, release / name, dirs_exist_ok=True)
            else:
                shutil.copy(folder / name, release / name)
    (release / "names.txt").write_text("".join(f"{name}\n" for name in sorted(public_names(arguments.checkout))))


if __name__ == "__main__":
    main()
