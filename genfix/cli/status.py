"""`genfix status`"""

import json
import os
from argparse import Namespace

from genfix import interface, startup
from genfix.catalog import PATCHES
from genfix.cli.common import versions, versions_line
from genfix.cli.terminal import complain, escape, progress
from genfix.engine import import_targets, notices
from genfix.report import Report, State, broken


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
        print(f"{versions_line()}\nStart-up: {escape(_describe_startup())}\n\n{report}")
    for notice in notices():
        complain(notice)
    return 1 if broken(report) else 0


def _describe_startup() -> str:
    if startup.routes:
        skip = f", GENFIX_SKIP={names}" if (names := os.environ.get("GENFIX_SKIP")) else ""
        return f"on, by {' and '.join(startup.routes)} (GENFIX={startup.requested}{skip})."
    if startup.is_asked_for():
        return "off. GENFIX is set, but no route ran: put the folder from `genfix sitecustomize` on PYTHONPATH."
    return "off, as GENFIX is unset or off. The table shows what genfix.apply() does here."
