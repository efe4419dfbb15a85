"""Holds the process's selection of patches, and keeps transformers in line with it."""

import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping

from packaging.version import Version

from genfix.engine import AtStartUp, companions, planning, releases
from genfix.engine.catalog import PATCHES, outermost_first
from genfix.engine.import_watcher import ImportWatcher
from genfix.engine.passes import Pass, state_of_imports
from genfix.engine.planning import Plan
from genfix.engine.problems import GenfixWarning, logger, warn_once
from genfix.engine.reach import Reach
from genfix.engine.registry import InstallError, PatchRegistry
from genfix.engine.report import PatchStatus, Report, State, broken
from genfix.engine.selection import from_variable
from genfix.engine.supported import NEWEST_SERIES
from genfix.faults.order import CONSTRAINTS, Constraint
from genfix.support.record import Patch
from genfix.support.targets import is_optional_module

Selection = frozenset[str]

_IMPORT_LOCKS = getattr(sys.modules["_frozen_importlib"], "_module_locks", ())
_OFF = PatchStatus(State.OFF, "It is not switched on.")
_SKIPPED = PatchStatus(State.OFF, "GENFIX_SKIP switches it off.")


class Engine:
    def __init__(self, patches: Mapping[str, Patch], constraints: Iterable[Constraint] = ()) -> None:
        self._patches = patches
        self._order = outermost_first(patches, constraints)
        self._watched = frozenset({"transformers", *(t.module for patch in patches.values() for t in patch.targets)})
        self._last_pass = Pass(None, {}, {})
        self._selection: Selection = frozenset()
        self._selection_before_block: dict[object, Selection] = {}
        self._has_adopted_startup = False
        self._registry = PatchRegistry()
        self._watcher = ImportWatcher(self._watched, self.on_import)
        self._report = Report(dict.fromkeys(patches, _OFF))
        self._passes = 0
        self.reach = Reach()
        self._lock = threading.RLock()
        if hasattr(os, "register_at_fork"):  # A child must not inherit a lock that another thread holds.
            os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", threading.RLock()))

    def select(self, change: Callable[[Selection], Selection]) -> None:
        """Change the selection. `refresh` carries the change out."""
        with self._lock:
            self._adopt_startup_selection()
            self._set_selection(change(self._selection))

    @contextlib.contextmanager
    def selecting(self, names: Selection) -> Iterator[None]:
        """Select exactly `names` for a while. Blocks in different threads or tasks may end in any order."""
        block = object()
        with self._lock:
            self._adopt_startup_selection()
            self._selection_before_block[block] = self._selection
            self._set_selection(names)
        try:
            yield
        finally:
            with self._lock:
                blocks = list(self._selection_before_block)
                later, before = blocks[blocks.index(block) + 1 :], self._selection_before_block.pop(block)
                if later:
                    self._selection_before_block[later[0]] = before
                else:
                    self._selection = before

    def refresh(self) -> Report:
        """Bring transformers in line with the selection."""
        self._adopt_startup_selection()
        for name in self._watched:
            if name in _IMPORT_LOCKS:  # Another thread may have begun to import it before the watcher was installed.
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
        return self._synchronize(None)

    def on_import(self, module_name: str) -> None:
        self._adopt_startup_selection()
        with contextlib.suppress(GenfixWarning):  # It is raised under `-W error`, and has been logged.
            self._synchronize(module_name)

    def replaced_functions(self, name: str) -> list[object]:
        """The functions of transformers that an entry with a wrapper of this patch has replaced."""
        placements = self._plan(self._patches[name], planning.find_release(), None).placements
        return [self._registry.slot_at(found.place).stock for found in placements if not found.adds]

    def objections(self, names: Selection) -> list[str]:
        """Imports the targets of `names`, and returns what would keep them from being applied. It installs nothing."""
        names -= from_variable("GENFIX_SKIP")[0]
        wanted = [patch for name, patch in self._patches.items() if name in names]
        if not wanted:
            return []
        unimportable = import_targets(wanted)
        release = planning.find_release()
        plans = {patch.name: self._plan(patch, release, None).status for patch in wanted}
        return [*_complaints({**plans, **unimportable}), *_untested(release)]

    def _adopt_startup_selection(self) -> None:
        """Applies GENFIX once, before any call of the interface, so that those calls override it."""
        with self._lock:
            if not self._has_adopted_startup and AtStartUp.requested is not None:
                self._has_adopted_startup = True
                self._set_selection(self._selection | from_variable("GENFIX", AtStartUp.requested)[0])

    def _set_selection(self, selection: Selection) -> None:
        self._selection = selection
        if selection:
            self._watcher.install()

    def _synchronize(self, just_imported: str | None) -> Report:
        skipped = from_variable("GENFIX_SKIP")[0]
        while True:
            # Planning imports patch modules. With the lock held, that could deadlock with an importing thread.
            selection, passes = self._selection, self._passes
            release, wanted = planning.find_release() if selection else _OFF, selection - skipped
            purpose, imports = (release, wanted), state_of_imports(self._watched, just_imported)
            unchanged = self._last_pass.still_valid(self._patches, purpose, imports, just_imported)
            plans = {
                name: unchanged.get(name) or self._plan(patch, release, just_imported)
                if name in wanted
                else Plan(_SKIPPED if name in skipped else _OFF)
                for name, patch in self._patches.items()
            }
            lacking = companions.missing(self._patches, wanted, release)
            noted = {
                name: plans[name]._replace(status=companions.with_note(plans[name].status, others))
                for name, others in lacking.items()
            }
            with self._lock:
                if selection == self._selection and passes == self._passes:
                    self._last_pass = Pass(purpose, imports, plans)
                    self._passes += 1
                    report = self._install(plans | noted, wanted)
                    break
        companions.log_once(lacking)
        for message in _complaints(report) + (notices(release) if wanted else []):
            warn_once(f"genfix: {message}")
        return report

    def _plan(self, patch: Patch, release: Version | PatchStatus, just_imported: str | None) -> Plan:
        if isinstance(release, PatchStatus):
            return Plan(release)
        status = planning.out_of_range(patch, release)
        return Plan(status) if status else planning.plan(patch, release, just_imported, self._registry.slot_at)

    def _install(self, plans: dict[str, Plan], selection: Selection) -> Report:
        try:
            self._registry.install(
                {name: self.reach.through(name, plans[name].placements) for name in self._order}, selection
            )
        except InstallError as error:  # Installing again without these patches also removes their other wrappers.
            failed = dict.fromkeys(error.patches, Plan(planning.failure(error.cause)))
            return self._install({**plans, **failed}, selection)
        earlier, self._report = self._report, Report({name: plan.status for name, plan in plans.items()})
        for name, status in self._report.items():
            if status.state != earlier[name].state:
                logger.info("%s: %s. %s", name, status.state, status.reason)
        return self._report


def import_targets(patches: list[Patch]) -> dict[str, PatchStatus]:
    """Import the common modules that these patches wait for. Returns the patches for which that failed."""
    failures = {}
    for patch in patches:
        try:
            if "transformers" not in sys.modules and planning.is_installed():
                importlib.import_module("transformers")
            release = planning.find_release()
            if isinstance(release, Version) and not planning.out_of_range(patch, release):
                for target in planning.targets_on(patch, release):
                    if not is_optional_module(target.module):
                        importlib.import_module(target.module)
        except Exception as error:
            failures[patch.name] = planning.failure(error)
    return failures


def notices(release: Version | PatchStatus) -> list[str]:
    """What the user should know although no patch is broken."""
    typos = [typo for typo in from_variable("GENFIX_SKIP")[1] if typo not in AtStartUp.complaints]
    return typos + _untested(release)


def _complaints(statuses: Report | dict[str, PatchStatus]) -> list[str]:
    names_by_status: dict[PatchStatus, list[str]] = {}
    for name, status in broken(statuses).items():
        names_by_status.setdefault(status, []).append(name)
    return [
        f"{', '.join(names) if len(names) <= 3 else f'{len(names)} patches'} not applied ({s.state}): {s.reason}"
        for s, names in names_by_status.items()
    ]


def _untested(release: Version | PatchStatus) -> list[str]:
    if isinstance(release, Version) and releases.is_untested(release):
        return [f"transformers {release} is untested (the newest tested is {NEWEST_SERIES}); run `genfix doctor`."]
    return []


ENGINE = Engine(PATCHES, CONSTRAINTS)
