"""`genfix.compare`: the user's own code, stock and patched."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from genfix.engine import too_early
from genfix.engine.report import State
from genfix.engine.selection import Names, select
from genfix.interface import status
from genfix.verify.trials import STOCK, Exercise, Patches, fewest, in_effect, in_order, trial
from genfix.verify.values import are_equal, with_iterators_read


@dataclass(frozen=True, eq=False)
class Difference:
    """The result of `compare`. docs/interface.md describes each attribute."""

    stock: Any
    patched: Any
    changed: bool
    patches: list[str]
    unreached: list[str]
    stock_repeats: bool | None


def compare(
    function: Callable[[], Any], seed: int = 0, only: Names = None, skip: Names = None, *, base: Names = None
) -> Difference:
    """Call `function` without genfix and with it, from the same seed. The selection is the same afterwards.

    The patches in `base` are on for both calls.
    """
    names, base_names = select(only, skip), select(() if base is None else base)
    if not callable(function):
        raise TypeError(f"compare needs a function to call, not {type(function).__name__}")
    patches, exercise = in_effect(names - base_names), Exercise()

    @cache
    def run(added: Patches) -> Any:
        with trial(base_names | added, seed):
            return outcome_of(function)

    stock = run(STOCK)
    with exercise.recording():
        with_patches = run(patches)
    triggered = patches & exercise.triggered
    unreached = in_order((patches - exercise.reached) | _too_late(patches - exercise.triggered))
    if are_equal(stock, with_patches):
        return Difference(stock, with_patches, False, [], unreached, None)
    if not all(are_equal(run.__wrapped__(added), run(added)) for added in (STOCK, patches)):
        return Difference(stock, with_patches, True, [], unreached, False)
    needed = fewest(lambda some: are_equal(run(some), with_patches), triggered, patches)
    return Difference(stock, with_patches, True, in_order(needed), unreached, True)


def _too_late(patches: Patches) -> Patches:
    """Those that cannot reach a live pipeline or PEFT model, such as one that the function made in its first call."""
    with trial(patches, seed=0):
        missed = too_early.missed_by(name for name, found in status().items() if found.state is State.APPLIED)
    return frozenset().union(*missed.values())


def outcome_of(function: Callable[[], Any]) -> Any:
    try:
        return with_iterators_read(function())
    except Exception as error:
        return error
