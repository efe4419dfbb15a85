"""What several commands need: patch names from arguments, and the install that they run on."""

import importlib
import platform
import sys

from genfix import __version__
from genfix.cli.terminal import complain
from genfix.engine import planning
from genfix.engine.problems import UsageError, one_line
from genfix.engine.report import PatchStatus
from genfix.engine.selection import select


def selected(only: list[str] | None, skip: list[str] | None = None) -> frozenset[str]:
    """As `select`, and an argument may hold several names with commas."""
    try:
        return select(
            *([name for word in words for name in word.split(",")] if words else None for words in (only, skip))
        )
    except ValueError as error:
        raise UsageError(str(error)) from None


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
