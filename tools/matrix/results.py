"""The stored results of the last full run, from which docs/support.md is written."""

import json
from collections import Counter, defaultdict
from pathlib import Path

from tools.environments import in_order

TOGETHER = "all-together"  # The name for the tests that belong to no one patch.
FAILED = "failed"
FILE = Path(__file__).with_name("results.json")


def load():
    return json.loads(FILE.read_text(encoding="utf-8"))


def of_each_release(folder, releases):
    """What the probe found for each patch, on those of the releases that have a file in a full run's folder."""
    files = {release: folder / f"{release}.json" for release in releases}
    return {release: json.loads(file.read_text())["results"] for release, file in files.items() if file.is_file()}


def add_to(folder, found, commit):
    """Puts later results in the place of a full run's, each with its own commit."""
    earlier = of_each_release(folder, found)
    for release, seen in found.items():
        later = {name: {**result, "commit": commit} for name, result in seen["results"].items()}
        (folder / f"{release}.json").write_text(json.dumps({**seen, "results": earlier.get(release, {}) | later}))


def summarize(commit, machines, ranges, by_release, skipped=()):
    """`by_release` has what the probe found for each patch, and `ranges` each patch's range at that commit."""
    releases, verdicts, failures, forced = in_order(by_release), defaultdict(dict), [], defaultdict(list)
    for release in releases:
        for name, found in by_release[release].items():
            verdict = FAILED if found["problems"] else found.get("verdict", "passed")
            verdicts[name].setdefault(verdict, []).append(release)
            failures += [[name, release, problem] for problem in found["problems"]]
            if "forced" in found:
                forced[found["forced"] == "applied"].append(name)
    later = Counter(found["commit"] for seen in by_release.values() for found in seen.values() if "commit" in found)
    return {
        "commit": commit,
        "again": dict(later),
        "machines": sorted(machines),
        "releases": releases,
        "not_run": in_order(set(skipped) - set(releases)),
        "failures": failures,
        "forced": {"applied": len(forced[True]), "misfits": sorted(set(forced[False]))},
        "patches": {name: {"range": ranges.get(name), **found} for name, found in verdicts.items()},
    }


def save(summary):
    """With a line for each patch, so that a diff shows which have changed."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in summary.items() if key != "patches"]
    patches = ",\n".join(f"  {json.dumps(name)}: {json.dumps(found)}" for name, found in summary["patches"].items())
    FILE.write_text("{\n" + ",\n".join([*lines, f'"patches": {{\n{patches}\n}}']) + "\n}\n", encoding="utf-8")
