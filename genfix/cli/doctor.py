"""`genfix doctor`"""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from genfix.cli.common import load_transformers, off_at_start_up, selected, versions, versions_line
from genfix.cli.terminal import complain, progress
from genfix.engine.catalog import by_subject
from genfix.engine.problems import UsageError, one_line
from genfix.engine.report import State

if TYPE_CHECKING:
    from genfix.verify.doctor import Finding


def run(arguments: Namespace) -> int:
    names = selected(arguments.patches)
    if arguments.dtype or arguments.trust_remote_code or arguments.device != "cpu":
        raise UsageError("--dtype, --device and --trust-remote-code go with --model")
    progress("importing transformers")
    if not load_transformers():
        return 1
    findings = []
    try:
        from genfix.verify.doctor import examine

        for finding in examine(names):
            findings.append(finding)
            progress(f"{len(findings)}/{len(names)} {finding.patch}")
    except Exception as error:
        complain(f"cannot load the demonstrations on this install: {one_line(error)}")
        return 1
    progress()

    counts = Counter(finding.verdict.value for finding in findings)
    if arguments.json:
        patches = {finding.patch: _as_json(finding) for finding in findings}
        print(json.dumps({"versions": versions(), "summary": counts, "patches": patches}, indent=2))
    else:
        summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        if off := sum(map(_is_fixed_but_off, findings)):
            summary += f"; {off} of the fixed are off under this GENFIX"
        print(versions_line(), *_sections(findings, is_brief=not arguments.patches), summary, sep="\n\n")
    return 1 if any(finding.is_wrong for finding in findings) else 0


def _as_json(finding: "Finding") -> dict[str, Any]:
    found = {"verdict": finding.verdict, **asdict(finding.status), "off_under_genfix": _is_fixed_but_off(finding)}
    return {**found, "checks": list(map(asdict, finding.checks))}


def _is_fixed_but_off(finding: "Finding") -> bool:
    return finding.verdict == "fixed" and bool(off_at_start_up([finding.patch]))


def _sections(findings: "list[Finding]", *, is_brief: bool) -> Iterator[str]:
    by_name = {finding.patch: finding for finding in findings}
    for title, names in by_subject(by_name).items():
        unaffected = [name for name in names if is_brief and by_name[name].verdict == "not affected"]
        yield f"{title}\n{'-' * len(title)}"
        yield from (_as_text(by_name[name]) for name in names if name not in unaffected)
        if unaffected:
            yield "\n".join(f"{name}: not affected" for name in unaffected)


def _as_text(finding: "Finding") -> str:
    lines = [f"{finding.patch}: {finding.verdict.value}"]
    if _is_fixed_but_off(finding):
        lines.append("  The patch is off under this GENFIX, so your processes still have the fault.")
    if finding.status.state is State.NOT_COVERED or (finding.is_wrong and finding.status.state is not State.APPLIED):
        lines.append(f"  The patch's state is {finding.status.state}. {finding.status.reason}")
    for check in finding.checks:
        lines.append(f"  {check.title}")
        if check.skipped_because:
            lines.append(f"    skipped: {check.skipped_because}")
            continue
        lines += [f"    stock    {check.stock!r}", f"    patched  {check.patched!r}"]
        if check.verdict.value not in ("fixed", "not affected"):
            lines.append(f"    right    {check.right!r}")
    return "\n".join(lines)
