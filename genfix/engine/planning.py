"""Decides, without changing anything, whether a patch can go into the transformers that is imported."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from genfix.engine import releases
from genfix.engine.problems import logger, one_line
from genfix.engine.report import PatchStatus, State
from genfix.engine.shape import mismatch
from genfix.engine.slots import Place, Slot
from genfix.engine.supported import OLDEST_RELEASE
from genfix.support.record import Patch, Target
from genfix.support.targets import TEXT_PIPELINE, is_optional_module

SlotAt = Callable[[Place], Slot]


class Placement(NamedTuple):
    place: Place
    wrapper: Any  # With `adds`, this is the attribute's value.
    adds: bool
    only_observes: bool


class Plan(NamedTuple):
    status: PatchStatus
    placements: tuple[Placement, ...] = ()


def is_importing(module_name: str) -> bool:
    return bool(getattr(getattr(sys.modules.get(module_name), "__spec__", None), "_initializing", False))


def is_installed() -> bool:
    return sys.modules.get("transformers") is not None or importlib.util.find_spec("transformers") is not None


def find_release() -> Version | PatchStatus:
    """The version of the imported transformers, or the status of every patch while none is usable."""
    # The package metadata is not used, because it can describe another copy.
    text = getattr(sys.modules.get("transformers"), "__version__", None)
    if text is None and (sys.modules.get("transformers") is None or is_importing("transformers")):
        if is_installed():
            return PatchStatus(State.PENDING, "It waits for the import of transformers.")
        return PatchStatus(State.UNSUPPORTED, "transformers is not installed.")
    return _read_release(str(text))


@cache  # With one object for each text, the caches that have it as a key need not compare versions.
def _read_release(text: str) -> Version | PatchStatus:
    try:
        version = Version(text)
    except InvalidVersion:
        return PatchStatus(State.UNSUPPORTED, f"transformers gives its version as {text!r}, which cannot be read.")
    if releases.is_too_old(version):
        return PatchStatus(State.UNSUPPORTED, f"transformers {version} is older than {OLDEST_RELEASE}.")
    return version


def out_of_range(patch: Patch, version: Version) -> PatchStatus | None:
    if releases.includes(patch.releases, version):
        return None
    if patch.not_covered and releases.includes(patch.not_covered.releases, version):
        return PatchStatus(State.NOT_COVERED, patch.not_covered.reason)
    return PatchStatus(State.NOT_NEEDED, f"transformers {version} does not have this fault.")


def targets_on(patch: Patch, version: Version) -> list[Target]:
    return [t for t in patch.targets if t.releases is None or releases.includes(t.releases, version)]


def plan(patch: Patch, version: Version, just_imported: str | None, slot_at: SlotAt) -> Plan:
    """Where the patch's wrappers go. While a required module is not imported, only those that observe are placed.

    A wrapper for one model or one pipeline is placed when the program imports its module.
    """
    try:
        return _plan(patch, version, just_imported, slot_at)
    except Exception as error:
        logger.debug("%s failed", patch.name, exc_info=True)
        return Plan(failure(error))


def failure(error: Exception) -> PatchStatus:
    return PatchStatus(State.FAILED, f"{one_line(error).rstrip('.')}.")


def _plan(patch: Patch, version: Version, just_imported: str | None, slot_at: SlotAt) -> Plan:
    places = {}
    awaited = optional = None
    targets = targets_on(patch, version)
    # Where pipelines are imported one by one, a program with another pipeline may never import the text one.
    has_other_use = any(is_optional_module(t.module) and t.module in sys.modules for t in targets)
    for target in targets:
        module = sys.modules.get(target.module)
        class_name, _, attribute = target.path.rpartition(".")
        is_there = hasattr(module, class_name or attribute)
        if module is None or (not is_there and target.module != just_imported and is_importing(target.module)):
            may_never_come = is_optional_module(target.module) or (has_other_use and target.module == TEXT_PIPELINE)
            if may_never_come or target.only_observes:
                optional = optional or target.module  # It holds back no other target.
            else:
                awaited = awaited or target.module
            continue
        owner = getattr(module, class_name, None) if class_name else module
        needed = target.beside if target.adds else (attribute, *target.beside)
        missing = next((name for name in needed if not hasattr(owner, name)), None)
        if owner is not None and missing is None:
            places[target] = owner, attribute
        elif not (target.releases and version.is_prerelease):  # Such a build may have the old name or the new.
            path = ".".join(filter(None, (class_name, missing)))
            return Plan(PatchStatus(State.UNSUPPORTED, f"{target.module} has no {path}."))

    placements = []
    for target, place in places.items():
        if awaited and not target.only_observes:
            continue
        wrapper = getattr(importlib.import_module(f"{patch.home}.fix"), target.wrapper)
        if not target.adds and (problem := _misfit(slot_at, place, wrapper, target.uses)):
            return Plan(PatchStatus(State.UNSUPPORTED, f"{target.path} has an unexpected shape: {problem}."))
        placements.append(Placement(place, wrapper, target.adds, target.only_observes))
    if awaited := awaited or (None if placements else optional):
        return Plan(PatchStatus(State.PENDING, f"It waits for the import of {awaited}."), tuple(placements))
    return Plan(PatchStatus(State.APPLIED, patch.summary), tuple(placements))


def _misfit(slot_at: SlotAt, place: Place, wrapper: Any, uses: tuple[str, ...]) -> str | None:
    try:
        signature = slot_at(place).signature
    except (TypeError, ValueError):
        return "it is not a function"
    return mismatch(signature, wrapper, uses)
