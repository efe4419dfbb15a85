"""The stored results of the matrix, from which docs/support.md is written.

A check is one patch on one release. Each keeps the commit that it ran at, so a full run can go on in any checkout.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tools.environments import in_order

TOGETHER = "all-together"  # The name for the tests that belong to no one patch.
FAILED = "failed"
FILE = Path(__file__).with_name("results.json")


@dataclass
class Results:
    planned: list  # The releases of a full run.
    by_release: dict  # For each release and then each patch, what the probe found.

    @property
    def releases(self):
        return in_order(self.by_release)

    def checks(self):
        return [(release, *check) for release in self.releases for check in self.by_release[release].items()]

    def releases_with(self, name, verdict):
        checked = (release for release in self.releases if name in self.by_release[release])
        return [release for release in checked if _verdict(self.by_release[release][name]) == verdict]

    def has_only_range(self, name, releases):
        """Whether the patch was checked, and always with this range in its record."""
        return {seen[name]["range"] for seen in self.by_release.values() if name in seen} == {str(releases)}

    def add(self, release, by_patch, commit):
        stamped = {name: {**found, "commit": commit} for name, found in by_patch.items()}
        self.by_release[release] = self.by_release.get(release, {}) | stamped


def load(file=FILE):
    stored, by_release = json.loads(file.read_text(encoding="utf-8")), defaultdict(dict)
    for name, groups in stored["patches"].items():
        for found, releases in groups:
            for release in releases.split():
                by_release[release][name] = found
    return Results(stored["planned"], dict(by_release))


def save(results, file=FILE):
    """With a line for each patch, so that a diff shows which have changed. Releases with equal results share one."""
    groups = defaultdict(lambda: defaultdict(list))
    for release, name, found in results.checks():
        groups[name][json.dumps(found, sort_keys=True)].append(release)
    lines = (
        f"  {json.dumps(name)}: {json.dumps([[json.loads(found), ' '.join(on)] for found, on in equal.items()])}"
        for name, equal in sorted(groups.items())
    )
    patches = ",\n".join(lines)
    file.write_text(
        f'{{\n"planned": {json.dumps(results.planned)},\n"patches": {{\n{patches}\n}}\n}}\n', encoding="utf-8"
    )


def _verdict(found):
    return FAILED if found["problems"] else found.get("verdict", "passed")
