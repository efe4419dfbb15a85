"""Applies `GENFIX` when the interpreter starts. Until transformers is imported, it only waits."""

import os
import sys

from genfix.engine import EFFECTS, OFF_WORDS, ON_WORDS, VERSIONS, AtStartUp

routes: list[str] = []  # These start-up routes have found GENFIX on.


def is_asked_for() -> bool:
    return os.environ.get("GENFIX", "").strip().lower() not in OFF_WORDS


def start(route: str | None = None) -> None:
    """The entry of every route. It acts once, however often it is called, and never raises."""
    try:
        if not is_asked_for():
            return
        if route is None:
            caller = sys._getframe(1).f_globals.get("__name__")
            route = "genfix.start" if caller == "site" else f"a call in {caller}"
        if route not in routes:
            routes.append(route)
        if AtStartUp.requested is None:
            requested = AtStartUp.requested = os.environ["GENFIX"]
            _wait_for_transformers()
            _report_typos(requested)
    except Exception as error:
        _say(f"start-up failed: {error!r}")


def _wait_for_transformers() -> None:
    from genfix.engine.import_watcher import ImportWatcher

    ImportWatcher(frozenset({"transformers"}), _hand_over).install()
    if "transformers" in sys.modules:
        _hand_over("transformers")


def _hand_over(module_name: str) -> None:
    from genfix.engine.core import ENGINE

    ENGINE.on_import(module_name)


def _report_typos(value: str) -> None:
    words = {word.strip() for word in f"{value},{os.environ.get('GENFIX_SKIP', '')}".lower().split(",")}
    if words <= {*ON_WORDS, *OFF_WORDS, *EFFECTS, *VERSIONS}:
        return  # Only a patch's name needs the catalogue to be loaded.
    from genfix.engine.selection import from_variable

    AtStartUp.complaints = (*from_variable("GENFIX", value)[1], *from_variable("GENFIX_SKIP")[1])
    for complaint in AtStartUp.complaints:
        _say(complaint)


def _say(message: str) -> None:
    # Not a warning, which `-W error` would make fatal; and not contextlib, which is slow to import.
    try:  # noqa: SIM105
        sys.stderr.write(f"genfix: {message}\n")
    except (AttributeError, OSError, ValueError):  # There may be no standard error.
        pass
