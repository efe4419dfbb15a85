"""Holds all slots, and installs or removes a whole set of patches at once."""

import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from genfix.engine.in_flight import PATCH_NAMES_KEY, ROLES, ActiveChains, RunningCalls
from genfix.engine.planning import Placement
from genfix.engine.problems import logger
from genfix.engine.slots import Addition, Place, Slot
from genfix.support.switched_on import remove_additions


class InstallError(Exception):
    """The wrappers of these patches could not be installed on a class."""

    def __init__(self, patches: list[str], cause: Exception) -> None:
        super().__init__(patches, cause)
        self.patches = patches
        self.cause = cause


class PatchRegistry:
    def __init__(self) -> None:
        self._slots: dict[Place, Slot] = {}
        self._additions: dict[Place, Addition] = {}
        self._calls = RunningCalls(on_stale_call_end=self._withdraw_idle)
        self._selection: frozenset[str] = frozenset()
        self._lock = threading.RLock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._recover_from_fork)

    def slot_at(self, place: Place) -> Slot:
        known = self._slots.get(place)
        if known is not None and known.is_usable():
            return known
        fresh = Slot(*place, self._calls)  # It may import torch, so no lock is held.
        with self._lock:
            if self._slots.get(place) is known and not (known and known.is_usable()):
                self._slots[place] = fresh
            return self._slots[place]

    def install(self, placements: Mapping[str, Sequence[Placement]], selection: frozenset[str]) -> None:
        """Where patches share a place, the earlier one is the outer wrapper."""
        by_place: dict[tuple[Place, bool], dict[str, Any]] = {}
        for name, of_patch in placements.items():
            for place, wrapper, adds, _ in of_patch:
                by_place.setdefault((place, adds), {})[name] = wrapper
        with self._lock:
            chains: ActiveChains = {}
            for (place, adds), wrappers in by_place.items():
                try:
                    slot = self._additions.setdefault(place, Addition(*place)) if adds else self.slot_at(place)
                    chains[slot] = slot.place(list(wrappers.values()))
                except Exception as error:
                    raise InstallError(list(wrappers), error) from error
            # These get an entry even without wrappers, so that their calls are tracked.
            for place in _places_with_a_role() if chains else ():
                try:
                    slot = self.slot_at(place)
                    chains.setdefault(slot, slot.place(()))
                except Exception:
                    logger.debug("cannot follow the calls of %s.%s", *place, exc_info=True)
            installed = frozenset(name for name, of_patch in placements.items() if of_patch)
            if chains:
                chains[PATCH_NAMES_KEY] = installed
            remove_additions(still_on=installed)
            self._calls.publish(chains, is_switch=selection != self._selection)
            self._selection = selection
            for slot in self._slots.values():
                slot.set_compiled_chain(chains.get(slot))
            self._withdraw_idle()

    def _withdraw_idle(self) -> None:
        """Restores each function that neither the latest chains nor a running call needs."""
        with self._lock:
            in_use = self._calls.slots_in_use()
            every: list[tuple[Place, Slot | Addition]] = [*self._slots.items(), *self._additions.items()]
            for place, slot in every:
                if slot not in in_use:
                    try:
                        slot.withdraw()
                    except Exception:
                        logger.exception("could not restore %s.%s", *place)

    def _recover_from_fork(self) -> None:
        self._lock = threading.RLock()  # A thread that the child process lacks may hold it.
        self._calls.forget_other_threads()


def _places_with_a_role() -> Iterator[Place]:
    for module, class_name, attribute in ROLES:
        if (owner := getattr(sys.modules.get(module), class_name, None)) is not None:
            yield owner, attribute
