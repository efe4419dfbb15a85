"""`genfix doctor --model`"""

import json
import sys
from argparse import Namespace
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from genfix.cli.common import load_transformers, off_at_start_up, selected, versions, versions_line
from genfix.cli.terminal import escape, progress

if TYPE_CHECKING:
    from genfix.verify.model_doctor import LawFinding


def run(arguments: Namespace) -> int:
    names = selected(arguments.patches)
    progress("importing transformers")
    if not load_transformers():
        return 1
    from genfix.verify.loading import Checkpoint
    from genfix.verify.model_doctor import examine_model, tolerance_for

    progress(f"loading {arguments.model}")
    findings = []
    with redirect_stdout(sys.stderr):  # A model's own code may print.
        checkpoint = Checkpoint(arguments.model, arguments.device, arguments.dtype, arguments.trust_remote_code)
        processor = checkpoint.picture_processor()
        model = checkpoint.model(for_the_doctor=True, with_pictures=processor is not None)
        for finding in examine_model(model, names, processor):
            findings.append(finding)
            progress(f"{finding.law.name}: {finding.verdict}")
    progress()

    dtype, counts = str(model.dtype).removeprefix("torch."), Counter(finding.verdict for finding in findings)
    if arguments.json:
        subject = {"name": arguments.model, "dtype": dtype, "tolerance": tolerance_for(model)}
        laws = {finding.law.name: _as_json(finding) for finding in findings}
        print(json.dumps({"versions": versions(), "model": subject, "summary": counts, "laws": laws}, indent=2))
    else:
        title = escape(f"{arguments.model}, {type(model).__name__} in {dtype}")
        if dtype.endswith("16"):
            title += ". A small fault can pass for rounding; --dtype float32 shows it."
        summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        print(f"{versions_line()}\n{title}", "\n".join(map(_as_text, findings)), summary, sep="\n\n")
    return 1 if any(finding.is_wrong for finding in findings) else 0


def _advice(finding: "LawFinding") -> str | None:
    return finding.law.avoid if finding.verdict in ("raises", "silently wrong") else None


def _as_json(finding: "LawFinding") -> dict[str, Any]:
    runs = {"stock": asdict(finding.stock), "patched": asdict(finding.patched)}
    return {
        "verdict": finding.verdict,
        "patches": finding.patches,
        "avoid": _advice(finding),
        "off_under_genfix": off_at_start_up(finding.patches),
        **runs,
    }


def _as_text(finding: "LawFinding") -> str:
    by = f" by {', '.join(finding.patches)} (stock: {finding.stock.outcome})" if finding.patches else ""
    worse = " with genfix; stock is right" if finding.is_wrong and finding.stock.outcome == "right" else ""
    lines = [f"{finding.law.name}: {finding.verdict}{by}{worse}", f"  The law: {finding.law.claim}."]
    if off := off_at_start_up(finding.patches):
        lines.append(f"  Off under this GENFIX, so your processes still have the fault: {', '.join(off)}.")
    return "\n".join(lines + [f"  {escape(line)}" for line in (finding.patched.message, _advice(finding)) if line])
