"""`genfix status`"""

import json
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from genfix import interface, startup
from genfix.cli.common import versions, versions_line
from genfix.cli.terminal import complain, escape, progress
from genfix.engine import AtStartUp
from genfix.engine.catalog import PATCHES, by_subject
from genfix.engine.core import import_targets, notices
from genfix.engine.report import Report, State, broken


def run(arguments: Namespace) -> int:
    progress("importing transformers")
    # Under GENFIX, the table is what start-up did; otherwise it is what a call to apply() does.
    report = interface.status() if startup.is_asked_for() else interface.apply()
    failures = import_targets([PATCHES[name] for name, status in report.items() if status.state is State.PENDING])
    report = Report({**interface.status(), **failures})
    progress()

    if arguments.json:
        start = {"on": bool(startup.routes), "routes": startup.routes}
        variables = {name: os.environ.get(name) for name in ("GENFIX", "GENFIX_SKIP")}
        print(json.dumps({"versions": versions(), "startup": start | variables, "patches": report.as_dict()}, indent=2))
    else:
        print(f"{versions_line()}\nStart-up: {escape(_describe_startup())}", *_sections(report), sep="\n\n")
    for notice in notices():
        complain(notice)
    return 1 if broken(report) else 0


def _sections(report: Report) -> Iterator[str]:
    name_width, state_width = max(map(len, report)), max(len(status.state) for status in report.values())
    for title, names in by_subject(report).items():
        lines = [title]
        for name in sorted(names, key=lambda name: report[name].state is State.NOT_NEEDED):
            state, reason = report[name].state, report[name].reason
            shown = "" if state is State.NOT_NEEDED else reason  # It would be the same sentence on each line.
            lines.append(f"  {name:{name_width}}  {state.value:{state_width}}  {shown}".rstrip())
        yield "\n".join(lines)
    counts = Counter(status.state.value for status in report.values())
    yield ", ".join(f"{count} {state}" for state, count in counts.most_common())


def _describe_startup() -> str:
    if startup.routes:
        skip = f", GENFIX_SKIP={names}" if (names := os.environ.get("GENFIX_SKIP")) else ""
        return f"on, by {' and '.join(startup.routes)} (GENFIX={AtStartUp.requested}{skip})."
    if startup.is_asked_for():
        return "off. GENFIX is set, but no route ran: put the folder from `genfix sitecustomize` on PYTHONPATH."
    return "off, as GENFIX is unset or off. The table shows what genfix.apply() does here."
