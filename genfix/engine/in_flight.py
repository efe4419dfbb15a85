"""Lets a call of generate() or of a pipeline end with the patches that it began with, despite any switch."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from types import FrameType
from typing import Any

from genfix.faults.hits import COUNTED
from genfix.faults.modules import GENERATION, PIPELINE

Arrangement = dict[Any, Callable[..., Any] | None]  # by slot, what its entry calls


class Role(Enum):
    PLAIN = "plain"
    WHOLE_CALL = "whole call"
    # Reached right at the start of a whole call, also of one made through a reference from before `apply()`.
    OPENING = "opening"


ROLES = {
    (GENERATION, "GenerationMixin", "generate"): Role.WHOLE_CALL,
    (GENERATION, "GenerationMixin", "_prepare_generation_config"): Role.OPENING,
    (PIPELINE, "Pipeline", "__call__"): Role.WHOLE_CALL,
    (PIPELINE, "Pipeline", "get_iterator"): Role.OPENING,
    (PIPELINE, "Pipeline", "run_single"): Role.OPENING,
}
_WHOLE_CALLS = {(module, name) for (module, _, name), role in ROLES.items() if role is Role.WHOLE_CALL}
_ENGINE = __name__.rpartition(".")[0]
_STOCK: Arrangement = {}


class Calls:
    def __init__(self, on_last_use: Callable[[], None]) -> None:
        self.latest: Arrangement = {}
        self._on_last_use = on_last_use
        self._running: dict[object, Arrangement] = {}
        self._call: ContextVar[object] = ContextVar("genfix_call", default=None)
        # A period lasts while some patch is in. A call from before it has no entry that could have noted it.
        self._period = object()
        self._began_within: ContextVar[object] = ContextVar("genfix_period", default=None)

    def publish(self, arrangement: Arrangement, *, is_switch: bool) -> None:
        """What is no switch, such as a target's late import, reaches the calls in flight too."""
        if not self.latest:
            self._period = object()
        if is_switch:
            self.latest = arrangement
        else:
            self.latest.update(arrangement)
            for slot in self.latest.keys() - arrangement.keys():
                del self.latest[slot]

    def slots_in_use(self) -> set[Any]:
        return set(self.latest).union(*list(self._running.values()))

    def in_force(self) -> Arrangement:
        pinned = self._running.get(self._call.get())
        if pinned is not None:
            return pinned
        latest = self.latest
        if self._began_within.get() is not (period := self._period):
            if _is_in_unnoted_call(sys._getframe()):
                return _STOCK
            self._began_within.set(period)
        return latest

    def at_opening(self) -> Arrangement:
        if self._call.get() not in self._running:
            self._began_within.set(self._period)
        return self.in_force()

    @contextmanager
    def whole_call(self) -> Iterator[Arrangement]:
        call, arrangement = object(), None
        # Until the call is noted, a switch may take its slots away. So it looks again after each note.
        while arrangement is not (arrangement := self.in_force()):
            self._running[call] = arrangement
        is_outermost = self._call.get() not in self._running
        token, counted = self._call.set(call), COUNTED.set(set() if is_outermost else COUNTED.get())
        try:
            yield arrangement
        finally:
            self._call.reset(token)
            COUNTED.reset(counted)
            del self._running[call]
            if arrangement is not self.latest:
                self._on_last_use()

    def forget_other_threads(self) -> None:
        """After a fork, their calls never end."""
        own = self._running.get(self._call.get())
        self._running = {call: used for call, used in self._running.items() if used is own}


def _is_in_unnoted_call(frame: FrameType | None) -> bool:
    """Whether this thread is in a whole call with no entry of genfix above it."""
    is_unnoted = False
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        is_engines = module.rpartition(".")[0] == _ENGINE
        is_unnoted = (module, frame.f_code.co_name) in _WHOLE_CALLS or (is_unnoted and not is_engines)
        frame = frame.f_back
    return is_unnoted
