"""Turns an error from deep in transformers into a `ValueError` that names its cause.

A patch needs that where a corrected call can meet an error which stock's wrong tokens avoided.
"""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from genfix.support.hits import hit


@contextmanager
def explaining_errors(fix: str, cause: Callable[[], str | None]) -> Iterator[None]:
    """`cause` is asked once there is an error. If it has no answer, the error stays as it is."""
    try:
        yield
    except (IndexError, KeyError, RuntimeError) as error:
        if not _comes_from_transformers(error) or not (explanation := cause()):
            raise
        hit(fix)
        raise ValueError(f"on this release, {explanation}") from error


def _comes_from_transformers(error: Exception) -> bool:
    """False for a lack of memory, and for an error of the user's own streamer, processor or hook."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    *_, innermost = (module for module in modules if not module.startswith("torch."))
    return innermost.startswith("transformers.") and not isinstance(error, torch.cuda.OutOfMemoryError)
