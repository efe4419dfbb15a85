"""Tells the processors that generate() built from its options apart from the user's own."""

from collections.abc import Iterator
from typing import Any


def built_by_stock(processors: list[Any], users_own: list[Any] | None) -> Iterator[tuple[int, str, Any]]:
    """(position, class name, processor) for each one that belongs to this call alone, and so may be changed."""
    for position, processor in enumerate(processors):
        if not any(processor is own for own in users_own or ()):
            yield position, type(processor).__name__, processor
