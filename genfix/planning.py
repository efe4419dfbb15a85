"""Decides, without changing anything, whether a patch can go into the transformers that is imported."""

import importlib
import importlib.util
import sys
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from genfix import releases
from genfix.catalog import OLDEST_RELEASE, Patch
from genfix.problems import logger, one_line
from genfix.report import PatchStatus, State
from genfix.shape import mismatch
from genfix.slots import Layer, Slot, as_function, find_method

Slots = dict[tuple[type, str], Slot]


class Placement(NamedTuple):
    owner: type
    attribute: str
    layer: Layer


class Plan(NamedTuple):
    status: PatchStatus
    placements: tuple[Placement, ...] = ()


def is_importing(module_name: str) -> bool:
    return bool(getattr(getattr(sys.modules.get(module_name), "__spec__", None), "_initializing", False))


def is_installed() -> bool:
    return sys.modules.get("transformers") is not None or importlib.util.find_spec("transformers") is not None


def find_release() -> Version | PatchStatus:
    """The version of the imported transformers, or the status of every patch while none is usable."""
    # Not the metadata: it can describe another copy.
    text = getattr(sys.modules.get("transformers"), "__version__", None)
    if text is None and (sys.modules.get("transformers") is None or is_importing("transformers")):
        if is_installed():
            return PatchStatus(State.PENDING, "It waits for the import of transformers.")
        return PatchStatus(State.UNSUPPORTED, "transformers is not installed.")
    try:
        version = Version(str(text))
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


def plan(patch: Patch, just_imported: str | None, slots: Slots) -> Plan:
    """Where the patch's wrappers go: all of them, or none but those that only observe."""
    try:
        return _plan(patch, just_imported, slots)
    except Exception as error:
        logger.debug("%s failed", patch.name, exc_info=True)
        return Plan(failure(error))


def failure(error: Exception) -> PatchStatus:
    return PatchStatus(State.FAILED, f"{one_line(error).rstrip('.')}.")


def _plan(patch: Patch, just_imported: str | None, slots: Slots) -> Plan:
    owners = {}
    awaited = None
    for target in patch.targets:
        module = sys.modules.get(target.module)
        class_name, attribute = target.path.split(".")
        owner = getattr(module, class_name, None)
        if module is None or (owner is None and target.module != just_imported and is_importing(target.module)):
            awaited = awaited or target.module
        elif not isinstance(owner, type) or not hasattr(owner, attribute):
            return Plan(PatchStatus(State.UNSUPPORTED, f"{target.module} has no {target.path}."))
        else:
            owners[target] = owner, attribute

    placements = []
    for target, (owner, attribute) in owners.items():
        if awaited and not target.only_observes:
            continue
        wrapper = getattr(importlib.import_module(patch.module), target.wrapper)
        slot = slots.get((owner, attribute))
        method = slot.stock if slot and slot.is_usable() else as_function(find_method(owner, attribute), owner)
        if problem := mismatch(method, wrapper, target.uses):
            return Plan(PatchStatus(State.UNSUPPORTED, f"{target.path} has an unexpected shape: {problem}."))
        placements.append(Placement(owner, attribute, Layer(wrapper, bool(target.uses))))
    if awaited:
        return Plan(PatchStatus(State.PENDING, f"It waits for the import of {awaited}."), tuple(placements))
    return Plan(PatchStatus(State.APPLIED, patch.summary), tuple(placements))
