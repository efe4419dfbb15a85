"""What generate() builds from its options, as against the user's own processors."""

from collections.abc import Iterator
from typing import Any


def built_by_stock(processors: list[Any], users_own: list[Any] | None) -> Iterator[tuple[str, Any]]:
    """(class name, processor) for each one that belongs to this call alone, and so may be changed."""
    for processor in processors:
        kind = type(processor)
        if kind.__module__.startswith("transformers.") and not any(processor is own for own in users_own or ()):
            yield kind.__name__, processor


def rows_for_each_input(config: Any) -> int:
    return max(config.num_beams or 1, config.num_return_sequences or 1)
