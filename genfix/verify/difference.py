"""`genfix.compare`: the user's own code, stock and patched."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from genfix.engine.selection import Names, select
from genfix.verify.trials import STOCK, Exercise, Patches, fewest, in_effect, in_order, trial
from genfix.verify.values import are_equal


@dataclass(frozen=True, eq=False)
class Difference:
    stock: Any  # what the function returned, or the exception that it raised
    patched: Any
    changed: bool
    patches: list[str]  # those behind the change
    unreached: list[str]  # selected and needed, but the function never ran their code
    stock_repeats: bool | None  # False: a change may be noise. It is tried only after a change.


def compare(function: Callable[[], Any], seed: int = 0, only: Names = None, skip: Names = None) -> Difference:
    """Call `function` without genfix and with it, from the same seed. The selection is the same afterwards."""
    names = select(only, skip)
    if not callable(function):
        raise TypeError(f"compare needs a function to call, not {type(function).__name__}")
    patches, exercise = in_effect(names), Exercise()

    @cache
    def run(selection: Patches) -> Any:
        with trial(selection, seed):
            return outcome_of(function)

    stock = run(STOCK)
    with exercise.recording():
        with_patches = run(patches)
    unreached = in_order(patches - exercise.reached)
    if are_equal(stock, with_patches):
        return Difference(stock, with_patches, False, [], unreached, None)
    if not are_equal(run.__wrapped__(STOCK), stock):
        return Difference(stock, with_patches, True, in_order(exercise.triggered), unreached, False)
    needed = fewest(lambda some: are_equal(run(some), with_patches), exercise.triggered, patches)
    return Difference(stock, with_patches, True, in_order(needed), unreached, True)


def outcome_of(function: Callable[[], Any]) -> Any:
    try:
        result = function()
        return list(result) if isinstance(result, Iterator) else result  # It would run under other patches.
    except Exception as error:
        return error
