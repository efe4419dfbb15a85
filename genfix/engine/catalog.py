"""Finds the faults' records, and the order of their wrappers."""

import importlib
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from types import ModuleType

from genfix import faults
from genfix.faults.record import Patch


def _folders_in(package: ModuleType) -> Iterator[ModuleType]:
    for found in sorted(pkgutil.iter_modules(package.__path__), key=lambda found: found.name):
        if found.ispkg:
            yield importlib.import_module(f"{package.__name__}.{found.name}")


PATCHES: dict[str, Patch] = {
    fault.PATCH.name: fault.PATCH for subject in _folders_in(faults) for fault in _folders_in(subject)
}


def by_subject(names: Iterable[str]) -> dict[str, list[str]]:
    """The names under the titles of their subjects."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(sys.modules[PATCHES[name].subject].TITLE, []).append(name)
    return groups


def outer_patches(patches: Mapping[str, Patch]) -> dict[str, list[str]]:
    """For each patch, those that are declared to go around it."""
    outer = {name: [other.name for other in patch.inside] for name, patch in patches.items()}
    for name, patch in patches.items():
        for other in patch.around:
            outer[other.name].append(name)
    return outer


def outermost_first(patches: Mapping[str, Patch]) -> list[str]:
    return list(TopologicalSorter(outer_patches(patches)).static_order())
