"""`genfix explain`. It reads the records and the package metadata, and so needs neither torch nor transformers."""

import json
import textwrap
from argparse import Namespace
from importlib import metadata

from packaging.version import Version

from genfix.cli.common import describe_record, forecast_for
from genfix.cli.terminal import complain
from genfix.engine import lookup
from genfix.engine.catalog import PATCHES
from genfix.engine.report import PatchStatus, Report, State
from genfix.engine.upstream import MEANINGS, Change

_MOST_IN_FULL = 3


def run(arguments: Namespace) -> int:
    query = " ".join(arguments.query)
    names, (release, report) = lookup.find(query), _state_here()
    changes = lookup.find_changes(query)
    if arguments.json:
        patches = {
            name: {
                **report.as_dict()[name],
                **describe_record(PATCHES[name]),
                "releases": str(PATCHES[name].releases),
                "example": str(PATCHES[name].example),
                "text": lookup.manual_entry(PATCHES[name]),
            }
            for name in names
        }
        found = {"patches": patches, "changes": [change._asdict() for change in changes]}
        print(json.dumps({"query": query, "versions": {"transformers": release}, **found}, indent=2))
    elif names or changes:
        here = f"transformers {release}" if release else "here"
        sections = [_in_full(name, report[name], here) for name in names[:_MOST_IN_FULL]]
        if others := [f"  {name} ({report[name].state}): {PATCHES[name].summary}" for name in names[_MOST_IN_FULL:]]:
            sections.append("\n".join(["These match too:", *others]))
        print(*sections, *map(_verdict_on, changes), sep="\n\n")
    if not (names or changes):
        complain(f"no entry matches {query!r:.200}; try fewer words, or a part of the error's text")
    return 0 if names or changes else 1


def _verdict_on(change: Change) -> str:
    title = f"Upstream {change.number}, in" if change.number else "Upstream's change in"
    return f"{title} {change.release}: {MEANINGS[change.verdict]}\n  {change.text}"


def _state_here() -> tuple[str | None, Report]:
    try:
        release = metadata.version("transformers")
    except metadata.PackageNotFoundError:
        return None, Report(dict.fromkeys(PATCHES, PatchStatus(State.UNSUPPORTED, "transformers is not installed.")))
    return release, forecast_for(Version(release))


def _in_full(name: str, status: PatchStatus, here: str) -> str:
    patch = PATCHES[name]
    facts = [f"Releases: {patch.releases}.", f"Effect: {patch.effect}.", f"Added in genfix {patch.added_in}."]
    for label, values in (("Companions", patch.companions), ("Upstream", patch.upstream)):
        facts += [f"{label}: {', '.join(map(str, values))}."] if values else []
    body = "\n\n".join([f"{status.reason}\n{' '.join(facts)}", str(patch.example), lookup.manual_entry(patch)])
    return f"{name}: {status.state} ({here})\n{textwrap.indent(body, '  ')}"
