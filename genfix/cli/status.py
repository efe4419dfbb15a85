"""`genfix status`"""

import json
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from packaging.version import InvalidVersion, Version

from genfix import __version__, interface, startup
from genfix.cli.common import describe_record, forecast_for, selected, versions, versions_line
from genfix.cli.terminal import complain, escape, progress
from genfix.engine import AtStartUp, companions, needs, planning
from genfix.engine.catalog import PATCHES, by_subject
from genfix.engine.core import import_targets, notices
from genfix.engine.problems import UsageError
from genfix.engine.report import PatchStatus, Report, State, broken


def run(arguments: Namespace) -> int:
    gated = selected(arguments.only)
    release: Version | PatchStatus
    if arguments.release is None:
        report, release, found = _installed(), planning.find_release(), versions()
    else:
        release = _parsed(arguments.release)
        report = forecast_for(release)
        found = {"genfix": __version__, "transformers": str(release)}

    if arguments.json:
        start = {"on": bool(startup.routes), "routes": startup.routes}
        variables = {name: os.environ.get(name) for name in ("GENFIX", "GENFIX_SKIP")}
        lacking = companions.missing(
            PATCHES, frozenset(n for n, s in report.items() if s.state is not State.OFF), release
        )
        patches = {
            name: {
                **entry,
                "needed": isinstance(release, Version) and needs.is_needed(name, release),
                **describe_record(PATCHES[name]),
                "missing_companions": lacking.get(name, []),
            }
            for name, entry in report.as_dict().items()
        }
        print(json.dumps({"versions": found, "startup": start | variables, "patches": patches}, indent=2))
    else:
        title = versions_line() if arguments.release is None else f"What transformers {release} would get"
        print(f"{title}\nStart-up: {escape(_describe_startup())}", *_sections(report), sep="\n\n")
    objections: list[str | None] = []
    if arguments.check:
        objections = [needs.shortfall(report, gated, release)] if startup.routes else [_why_off()]
    for notice in filter(None, (*notices(release), *objections)):
        complain(notice)
    return 1 if gated & broken(report).keys() or any(objections) else 0


def _installed() -> Report:
    progress("importing transformers")
    # Under GENFIX, the table is what start-up did; otherwise it is what a call to apply() does.
    report = interface.status() if startup.is_asked_for() else interface.apply()
    failures = import_targets([PATCHES[name] for name, status in report.items() if status.state is State.PENDING])
    versions()  # With every patch off, nothing has imported transformers.
    progress()
    return Report({**interface.status(), **failures})


def _parsed(release: str) -> Version:
    try:
        return Version(release)
    except InvalidVersion:
        raise UsageError(f"--release takes a version of transformers, such as 4.57.6, not {release!r}") from None


def _why_off() -> str:
    cause = "GENFIX is set, but no route ran" if startup.is_asked_for() else "GENFIX is unset or off"
    return f"start-up is off: {cause}"


def _sections(report: Report) -> Iterator[str]:
    name_width, state_width = max(map(len, report)), max(len(status.state) for status in report.values())
    for title, names in by_subject(report).items():
        lines = [title]
        for name in sorted(names, key=lambda name: report[name].state is State.NOT_NEEDED):
            state, reason = report[name].state, report[name].reason
            shown = "" if state is State.NOT_NEEDED else reason  # It would be the same sentence on each line.
            record = f"{PATCHES[name].effect:7}  {PATCHES[name].added_in}"
            lines.append(f"  {name:{name_width}}  {state.value:{state_width}}  {record}  {shown}".rstrip())
        yield "\n".join(lines)
    counts = Counter(status.state.value for status in report.values())
    yield ", ".join(f"{count} {state}" for state, count in counts.most_common())


def _describe_startup() -> str:
    if startup.routes:
        skip = f", GENFIX_SKIP={names}" if (names := os.environ.get("GENFIX_SKIP")) else ""
        return f"on, by {' and '.join(startup.routes)} (GENFIX={AtStartUp.requested}{skip})."
    if startup.is_asked_for():
        return "off. GENFIX is set, but no route ran: put the folder from `genfix sitecustomize` on PYTHONPATH."
    return "off, as GENFIX is unset or off. The table shows what genfix.apply() does."
