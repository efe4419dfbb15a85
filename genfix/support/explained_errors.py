"""Turns an error from deep in transformers into a `ValueError` that names its cause.

A patch needs that where a corrected call can meet an error which stock's wrong tokens avoided.
"""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from genfix.support.hits import hit

# These are torch's words for a text that outgrows a mask or a cache. A size of 0 is from a pass with no tokens instead.
ABOUT_LENGTHS = r"\([1-9]\d*\) must match the [a-z ]+ \([1-9]|is out of bounds for dimension \d with size [1-9]"


class ExplainedError(ValueError):
    """Its subclasses are also of the kind of stock's error, so a program that catches that one catches them."""

    pickled_as: type[Exception] = ValueError

    def __reduce__(self) -> tuple[Any, ...]:
        return self.pickled_as, self.args  # The pickle loads without genfix.


class ExplainedRuntimeError(ExplainedError, RuntimeError):
    pass


class ExplainedIndexError(ExplainedError, IndexError):
    pass


class ExplainedAttributeError(ExplainedError, AttributeError):
    pass


_EXPLAINED: dict[type, type[ExplainedError]] = {
    IndexError: ExplainedIndexError,
    AttributeError: ExplainedAttributeError,
}


@contextmanager
def explaining_errors(
    fix: str, cause: Callable[[], str | None], pattern: str = "", *, is_certain: bool = True
) -> Iterator[None]:
    """`cause` is asked about an error that matches `pattern`. If it has no answer, the error stays as it is.

    Where the error may have another cause, it keeps stock's words, and is pickled as stock's.
    """
    try:
        yield
    except (AttributeError, IndexError, KeyError, RuntimeError) as error:
        is_of_the_kind = re.search(pattern, str(error)) and _comes_from_transformers(error)
        if not is_of_the_kind or not (explanation := cause()):
            raise
        hit(fix)
        kind = next((ours for base, ours in _EXPLAINED.items() if isinstance(error, base)), ExplainedRuntimeError)
        if is_certain:
            raise kind(f"on this release, {explanation}") from error
        explained = kind(f"{error} (on this release, {explanation})")
        explained.pickled_as = type(error)
        raise explained from error


def _comes_from_transformers(error: Exception) -> bool:
    """False for a full GPU, and for an error of the user's own streamer, processor or hook."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    *_, innermost = (module for module in modules if not module.startswith("torch."))
    return innermost.startswith("transformers.") and not isinstance(error, torch.cuda.OutOfMemoryError)
