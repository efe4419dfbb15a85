"""Counts the calls that meet each patch's trigger."""

import logging
import os
from collections import Counter
from contextvars import ContextVar
from threading import get_ident

# The patches that have counted a hit in the current call of generate() or of a pipeline.
COUNTED: ContextVar[set[str] | None] = ContextVar("genfix_counted", default=None)
# Each thread writes only its own counts, so there is no lock to wait for, or to inherit from a fork.
_by_thread: dict[int, dict[str, int]] = {}
_first_hitters: dict[str, object] = {}


def hit(fix: str) -> None:
    """`fix` is the `__name__` of a module in the patch's folder."""
    counted = COUNTED.get()
    if counted is not None and fix in counted:
        return
    name = patch_name(fix)
    if counted is not None:
        is_counted = name in counted
        counted.update((fix, name))
        if is_counted:
            return
    own = _by_thread.setdefault(get_ident(), {})
    own[name] = own.get(name, 0) + 1
    if _first_hitters.setdefault(name, mark := object()) is mark:
        logging.getLogger("genfix").info("%s: first hit. A call met its trigger, and may differ from stock's.", name)


# torch.compile then calls it while it traces, and leaves it out of the graph and its guards.
hit._dynamo_marked_constant = True  # type: ignore[attr-defined]


def patch_name(fix: str) -> str:
    return fix.rsplit(".", 2)[-2].replace("_", "-")


def counts() -> Counter[str]:
    total: Counter[str] = Counter()
    for own in list(_by_thread.values()):
        total.update(own.copy())
    return total


def _start_from_zero() -> None:
    _by_thread.clear()
    _first_hitters.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_from_zero)
