#!/usr/bin/env python3
"""Gives the paired differences between two replays of the same histories, with 95% bootstrap intervals.

Usage: scripts/compare_replays.py OLD.json NEW.json
"""

import json
import random
import statistics
import sys
from pathlib import Path

RESAMPLES = 2000


def outcomes(path: str) -> dict[str, dict[str, bool]]:
    replay = json.loads(Path(path).read_text())
    return {
        "bugs caught": {json.dumps(bug["fix"]): bug["finding"] is not None for bug in replay["bugs"]},
        "commits with a comment": {commit["commit"]: bool(commit["findings"]) for commit in replay["commits"]},
    }


def main(old_path: str, new_path: str) -> None:
    new_outcomes = outcomes(new_path)
    for measure, old in outcomes(old_path).items():
        new = new_outcomes[measure]
        if not old or old.keys() != new.keys():
            sys.exit(f"the two replays must have the same bugs and commits, and some of each ({measure})")
        differences = [100 * (new[key] - old[key]) for key in old]
        rng = random.Random(0)
        means = [statistics.fmean(rng.choices(differences, k=len(differences))) for _ in range(RESAMPLES)]
        low, *_, high = statistics.quantiles(means, n=40)
        print(f"{measure}: {statistics.fmean(differences):+.1f} points ({low:.1f} to {high:.1f}), of {len(old)}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
