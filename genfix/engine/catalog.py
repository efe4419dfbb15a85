"""Finds the faults' records, and the order of their wrappers."""

import importlib
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType

from genfix import faults
from genfix.faults.order import Constraint
from genfix.support.record import Patch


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


def outermost_first(names: Iterable[str], constraints: Iterable[Constraint]) -> list[str]:
    """The names in their own order, except that each comes after all that must wrap it."""
    outers: dict[str, list[str]] = {name: [] for name in names}
    for outer, inner, _ in constraints:
        outers[inner].append(outer)

    def with_outers(name: str) -> list[str]:
        return [*(found for outer in outers[name] for found in with_outers(outer)), name]

    return list(dict.fromkeys(found for name in outers for found in with_outers(name)))
