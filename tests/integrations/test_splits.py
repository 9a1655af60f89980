"""No project serves two purposes."""

import itertools
import json
import tomllib

from support import ROOT


def pointed_to(split):
    return {json.loads(line)["repository"] for line in (ROOT / f"train/fixes/{split}.jsonl").read_text().splitlines()}


def short(names):
    """A repository and its package under one name, as far as the names show it."""
    return {name.split("/")[-1].lower().removesuffix("-python").removeprefix("pytorch-") for name in names}


def test_each_project_is_in_one_split():
    repositories = tomllib.loads((ROOT / "train/fixes/projects.toml").read_text()) | {"train": pointed_to("train")}
    repositories["train"] |= set(repositories["more"])
    assert pointed_to("more") <= repositories["train"]
    corpus = tomllib.loads((ROOT / "train/corpus.toml").read_text())
    splits = {
        split: short(repositories[split]) | short(package["name"] for package in corpus.get(split, []))
        for split in ["train", "judge", "validation", "test"]
    }
    for first, second in itertools.combinations(splits, 2):
        assert splits[first] and not splits[first] & splits[second], (first, second)
    assert not short(repositories["spare"]) & short(repositories["test"])
    for split in ["judge", "validation", "test", "spare"]:
        assert pointed_to(split) <= set(repositories[split])
