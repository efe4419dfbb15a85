"""What several commands need: patch names from arguments, and the install that they run on."""

import importlib
import os
import platform
import sys
from collections.abc import Iterable
from typing import Any

from packaging.version import Version

from genfix import __version__, startup
from genfix.cli.terminal import complain
from genfix.engine import needs, planning
from genfix.engine.problems import UsageError, one_line
from genfix.engine.report import PatchStatus, Report
from genfix.engine.selection import EVERY_PATCH, from_variable, select
from genfix.support.record import Patch


def selected(only: list[str] | None, skip: list[str] | None = None) -> frozenset[str]:
    """As `select`, and an argument may hold several names with commas."""
    try:
        return select(
            *([name for word in words for name in word.split(",")] if words else None for words in (only, skip))
        )
    except ValueError as error:
        raise UsageError(str(error)) from None


def describe_record(patch: Patch) -> dict[str, Any]:
    """The keys of a patch's record that the commands' JSON has."""
    return {key: getattr(patch, key) for key in ("effect", "added_in", "companions", "upstream")}


def forecast_for(release: Version) -> Report:
    """What that release gets under GENFIX and GENFIX_SKIP, or from `apply()` if GENFIX is off."""
    selection = from_variable("GENFIX")[0] if startup.is_asked_for() else EVERY_PATCH
    return needs.forecast(release, selection - from_variable("GENFIX_SKIP")[0])


def off_at_start_up(names: Iterable[str]) -> list[str]:
    """Those that GENFIX leaves off. If it is unset, the program's own code decides, and so there are none."""
    if not os.environ.get("GENFIX", "").strip():
        return []
    return [name for name in names if name not in from_variable("GENFIX")[0]]


def versions(*, may_import: bool = True) -> dict[str, str | None]:
    found: dict[str, str | None] = {"genfix": __version__, "python": platform.python_version()}
    for name in ("transformers", "torch"):
        try:
            found[name] = str((importlib.import_module(name) if may_import else sys.modules[name]).__version__)
        except Exception:
            found[name] = None
    return found


def versions_line() -> str:
    return ", ".join(f"{name} {version or 'not found'}" for name, version in versions().items())


def load_transformers() -> bool:
    """Import transformers and quieten it. If it cannot be used, say why and return False."""
    try:
        if planning.is_installed():
            importlib.import_module("transformers")
        if isinstance(release := planning.find_release(), PatchStatus):
            complain(release.reason)
            return False
        importlib.import_module("torch")
        logging = importlib.import_module("transformers.utils.logging")
    except Exception as error:
        complain(f"cannot import torch and transformers: {one_line(error)}")
        return False
    logging.set_verbosity(logging.CRITICAL)
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    return True
