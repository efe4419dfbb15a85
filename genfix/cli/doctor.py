"""`genfix doctor`"""

import json
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from genfix.cli.common import load_transformers, selected, versions, versions_line
from genfix.cli.terminal import complain, progress
from genfix.problems import one_line
from genfix.report import State

if TYPE_CHECKING:
    from genfix.doctor import Finding


def run(arguments: Namespace) -> int:
    names = selected(arguments.patches)
    progress("importing transformers")
    if not load_transformers():
        return 1
    try:
        from genfix.doctor import examine
    except Exception as error:
        complain(f"cannot load the demonstrations on this install: {one_line(error)}")
        return 1

    findings = []
    for finding in examine(names):
        findings.append(finding)
        progress(f"{len(findings)}/{len(names)} {finding.patch}")
    progress()

    counts = Counter(finding.verdict.value for finding in findings)
    if arguments.json:
        patches = {finding.patch: _as_json(finding) for finding in findings}
        print(json.dumps({"versions": versions(), "summary": counts, "patches": patches}, indent=2))
    else:
        summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        print(versions_line(), *map(_as_text, findings), summary, sep="\n\n")
    return 1 if any(finding.is_wrong for finding in findings) else 0


def _as_json(finding: "Finding") -> dict[str, Any]:
    return {"verdict": finding.verdict, **asdict(finding.status), "checks": list(map(asdict, finding.checks))}


def _as_text(finding: "Finding") -> str:
    lines = [f"{finding.patch}: {finding.verdict.value}"]
    if finding.status.state is State.NOT_COVERED or (finding.is_wrong and finding.status.state is not State.APPLIED):
        lines.append(f"  The patch's state is {finding.status.state}. {finding.status.reason}")
    for check in finding.checks:
        lines += [f"  {check.title}", f"    stock    {check.stock!r}", f"    patched  {check.patched!r}"]
        if check.verdict.value not in ("fixed", "not affected"):
            lines.append(f"    right    {check.right!r}")
    return "\n".join(lines)
