"""Tells the logits processors that generate() builds from those that the user passed."""

from collections.abc import Iterator
from typing import Any


def default_processors(processors: list[Any], users_own: list[Any] | None) -> Iterator[tuple[str, Any]]:
    """Yields (class name, processor) for each built one. Those belong to one call, so a patch may change them."""
    for processor in processors:
        kind = type(processor)
        if kind.__module__.startswith("transformers.") and not any(processor is own for own in users_own or ()):
            yield kind.__name__, processor


def rows_per_input(config: Any) -> int:
    return max(config.num_beams or 1, config.num_return_sequences or 1)


def is_guided(config: Any) -> bool:
    return config.guidance_scale not in (None, 1)
