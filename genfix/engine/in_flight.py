"""Lets a running call of generate() or of a pipeline keep the patches that it began with, whatever is switched
meanwhile.

Each wrapped function has one entry (see `slots.py`). On every call, the entry asks `RunningCalls` which chain of
wrappers to run. There are three answers:

- Inside a tracked top-level call, the chains that were the latest when that call began.
- Inside a top-level call that began before any patch was installed, no wrappers. No entry saw such a call begin, so it
  is recognised from the stack.
- Otherwise, the latest chains.

Walking the stack is slow. So a thread or task that is once found outside such a call skips the walk from then on. That
memory is reset whenever genfix goes from no patches to some, which begins a new "epoch".

Two kinds of call are not tracked, and follow each switch at once: compiled code, and a call through a bound method that
was saved before `apply()`.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from types import FrameType
from typing import Any

from genfix.support.hits import COUNTED
from genfix.support.switched_on import PATCHES_OF_THE_CALL
from genfix.support.targets import GENERATION, PIPELINE

ActiveChains = dict[Any, Any]  # For each slot, the function that its entry calls.
PATCH_NAMES_KEY = object()  # Under this key, the chains also hold the names of their patches.


class Role(Enum):
    """What a wrapped function means for tracking calls."""

    INNER = "inner"
    TOP_LEVEL = "top-level"  # A call of it keeps its patches until it ends.
    # It runs at the start of a top-level call, even of one made through a bound method that was saved before `apply()`.
    SETUP = "setup"


ROLES = {
    (GENERATION, "GenerationMixin", "generate"): Role.TOP_LEVEL,
    (GENERATION, "GenerationMixin", "_prepare_generation_config"): Role.SETUP,
    (PIPELINE, "Pipeline", "__call__"): Role.TOP_LEVEL,
    (PIPELINE, "Pipeline", "get_iterator"): Role.SETUP,
    (PIPELINE, "Pipeline", "run_single"): Role.SETUP,
}
_TOP_LEVEL_FUNCTIONS = {(module, name) for (module, _, name), role in ROLES.items() if role is Role.TOP_LEVEL}
_ENGINE = __name__.rpartition(".")[0]
_STOCK: ActiveChains = {}


class RunningCalls:
    def __init__(self, on_stale_call_end: Callable[[], None]) -> None:
        """`on_stale_call_end` runs when a call with older chains ends, so that its slots can be withdrawn."""
        self.latest: ActiveChains = {}
        self._on_stale_call_end = on_stale_call_end
        self._running: dict[object, ActiveChains] = {}
        self._current_call: ContextVar[object] = ContextVar("genfix_call", default=None)
        self._epoch = object()
        self._epoch_of_context: ContextVar[object] = ContextVar("genfix_epoch", default=None)

    def publish(self, chains: ActiveChains, *, is_switch: bool) -> None:
        """Makes `chains` the latest.

        A switch of patches replaces the dict, so running calls keep theirs. Any other change, such as the late import
        of a target, updates it in place, and so reaches the calls that share it.
        """
        if not self.latest:
            self._epoch = object()
        if is_switch:
            self.latest = chains
        else:
            self.latest.update(chains)
            for slot in self.latest.keys() - chains.keys():
                del self.latest[slot]

    def slots_in_use(self) -> set[Any]:
        return set(self.latest).union(*list(self._running.values()))

    def active_chains(self) -> ActiveChains:
        pinned = self._running.get(self._current_call.get())
        if pinned is not None:
            return pinned
        latest = self.latest
        if self._epoch_of_context.get() is not (epoch := self._epoch):
            if _is_in_a_call_begun_unpatched(sys._getframe()):
                return _STOCK
            self._epoch_of_context.set(epoch)
        return latest

    def active_chains_at_setup(self) -> ActiveChains:
        """As `active_chains`, for a function that runs at the start of a top-level call.

        A saved bound method bypasses the entry, so its call looks like one that began before any patch. But reaching
        this function shows that it is only starting, and so it gets the latest chains.
        """
        if self._current_call.get() not in self._running:
            self._epoch_of_context.set(self._epoch)
        return self.active_chains()

    @contextmanager
    def top_level_call(self) -> Iterator[ActiveChains]:
        """Tracks a call, and yields the chains that it keeps. A nested call gets those of the call around it."""
        call = object()
        # Until the call is recorded, a switch in another thread may withdraw its slots. So this repeats until the
        # chains are the same before and after recording.
        self._running[call] = chains = self.active_chains()
        while chains is not (latest := self.active_chains()):
            self._running[call] = chains = latest
        is_outermost = self._current_call.get() not in self._running
        token, counted = self._current_call.set(call), COUNTED.set(set() if is_outermost else COUNTED.get())
        patches = PATCHES_OF_THE_CALL.set(chains.get(PATCH_NAMES_KEY, frozenset()))
        try:
            yield chains
        finally:
            PATCHES_OF_THE_CALL.reset(patches)
            self._current_call.reset(token)
            COUNTED.reset(counted)
            del self._running[call]
            if chains is not self.latest:
                self._on_stale_call_end()

    def forget_other_threads(self) -> None:
        """After a fork, other threads' calls never end. One with this thread's chains stays, as it may be its own."""
        own = self._running.get(self._current_call.get())
        self._running = {call: used for call, used in self._running.items() if used is own}


def _is_in_a_call_begun_unpatched(frame: FrameType | None) -> bool:
    """Whether the outermost top-level call on the stack was made without an entry of genfix.

    The walk goes outward. A top-level function of transformers sets the flag, and a frame of the engine clears it.
    """
    is_untracked = False
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        is_engines = module.rpartition(".")[0] == _ENGINE
        is_untracked = (module, frame.f_code.co_name) in _TOP_LEVEL_FUNCTIONS or (is_untracked and not is_engines)
        frame = frame.f_back
    return is_untracked
