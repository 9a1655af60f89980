"""Repeats PLUR's comparisons at small, equal budgets, and prints each table beside the paper's.

It needs the corpus of docs/training.md. Run it again to resume. Progress goes to standard error.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VMR = "variable-misuse-repair"

# From table 2 of Chen et al., PLUR, 2021.
ENCODERS = {"great": 86.7, "transformer": 87.2, "ggnn": 84.6}
ABLATIONS = {
    "Full": ([], 87.1),
    "No pointers": (["pointers"], 85.0),
    "No copies": (["copies"], 79.1),
    "Neither": (["pointers", "copies"], 76.3),
}
CUBERT = {
    "exception-type": (53.0, 62.7, 64.8),
    "docstring-mismatch": (86.6, 80.8, 84.3),
    "swapped-operands": (87.7, 90.3, 90.7),
    "variable-misuse": (75.0, 89.6, 90.1),
    "wrong-operator": (80.9, 86.1, 86.4),
    VMR: (78.6, 79.7, 81.0),
}
REPRESENTATIONS = {
    "leaves-only": 51.2,
    "path-lengths": 53.8,
    "fully-collapsed": 52.2,
    "partially-collapsed": 54.2,
    "set-of-paths": 56.4,
}


@dataclass
class Study:
    trainer: Path
    folder: Path
    corpus: Path
    java: Path
    settings: list[str]
    examples: int

    def run(self, *arguments: str | Path | int) -> None:
        subprocess.run([self.trainer, *map(str, arguments)], check=True, stdout=sys.stderr)

    def train(self, name: str, recipe: str, *settings: str) -> Path:
        out, flags = self.folder / name, [f"--set={setting}" for setting in [*self.settings, *settings]]
        if not (out / "done").exists():
            self.run("train", ROOT / "models/recipes" / recipe, "--corpus", self.corpus, "--out", out, *flags)
            (out / "done").touch()
        return out

    def scores(self, checkpoint: Path, task: str, *arguments: str | Path) -> list[str]:
        """Each of the task's figures on the test split, with its interval."""
        saved = checkpoint.with_suffix(f".{task}.json")
        if not saved.exists():
            limits = ["--corpus", str(self.corpus), "--examples", str(self.examples)]
            self.run("eval", checkpoint, "--task", task, "--json", saved, *limits, *arguments)
        rows = json.loads(saved.read_text())
        return [f"{100 * row['value']:.1f} ({100 * row['low']:.1f}-{100 * row['high']:.1f})" for row in rows]

    def one_task(self, task: str, *settings: str) -> list[str]:
        run = self.train(",".join([task, *settings]), "study.toml", f"tasks={{{task}={{}}}}", *settings)
        return self.scores(run / "best.safetensors", task)

    def encoders(self) -> None:
        header("Encoder", "Bugs repaired", "Clean passed", "Paper")
        for encoder, paper in ENCODERS.items():
            settings = [] if encoder == "great" else [f"architecture.encoder={encoder}"]
            row(encoder, *self.one_task(VMR, *settings), paper)

    def ablations(self) -> None:
        header("Decoder", "Bugs repaired", "Clean passed", "Paper")
        for name, (off, paper) in ABLATIONS.items():
            row(name, *self.one_task(VMR, *(f"decoder.{mechanism}=false" for mechanism in off)), paper)

    def multi_task(self) -> None:
        run = self.train("cubert-mt", "study.toml", "tasks={" + ",".join(f"{task}={{}}" for task in CUBERT) + "}")
        header("Task", "Own model", "CuBERT-MT", "Its best checkpoint for the task", "Paper")
        for task, paper in CUBERT.items():
            shared = [self.scores(run / f"{name}.safetensors", task)[0] for name in ["best", f"best-{task}"]]
            row(task, self.one_task(task)[0], *shared, ", ".join(map(str, paper)))

    def representations(self) -> None:
        subprocess.run([ROOT / "scripts/java-sources", self.java], check=True)
        splits = [f"--{split}={self.java / split}" for split in ["train", "validation", "test"]]
        header("Representation", "Subtoken F1", "Paper")
        for name, paper in REPRESENTATIONS.items():
            data = self.folder / f"{name}-data"
            if not (data / "dataset.json").exists():
                shape = ["--representation", name, "--max-paths", "20", "--limit", "15000"]
                self.run("convert", "java", "--out", data, "--deduplicate", "--skip-malformed", *shape, *splits)
            run = self.train(name, "java-names.toml", f"tasks.java-names.data={data}")
            row(name, self.scores(run / "best.safetensors", "java-names", "--data", data)[0], paper)


def row(*cells: str | float) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def main() -> None:
    parts = ["encoders", "ablations", "multi-task", "representations"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--trainer", type=Path, default=ROOT / "scripts/train", help="a built tocopo-train")
    parser.add_argument("--out", type=Path, default=Path("work/study"), help="use a new one for another budget")
    parser.add_argument("--corpus", type=Path, default=Path("work/corpus"))
    parser.add_argument("--java", type=Path, default=Path("work/java"), help="fetched if it is missing")
    parser.add_argument("--set", action="append", default=[], help="for every recipe, as in schedule.steps=5000")
    parser.add_argument("--examples", type=int, default=4000, help="the most test examples for each score")
    given = parser.parse_args()
    study = Study(given.trainer, given.out, given.corpus, given.java, given.set, given.examples)
    for part in given.only:
        getattr(study, part.replace("-", "_"))()


if __name__ == "__main__":
    main()
