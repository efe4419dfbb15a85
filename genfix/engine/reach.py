"""Finds which patches' wrappers a piece of code runs through. It costs nothing outside `Reach.recording`."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from genfix.engine.planning import Placement


class Reach:
    def __init__(self) -> None:
        self._recordings: dict[object, set[str]] = {}
        self._traced = functools.cache(self._make_traced)  # A slot keeps a chain for each list of wrappers.

    @contextmanager
    def recording(self) -> Iterator[set[str]]:
        """Yields the set of patches whose wrappers run, among those that are switched on within the block."""
        key = object()
        try:
            yield self._recordings.setdefault(key, set())
        finally:
            del self._recordings[key]

    def through(self, name: str, placements: tuple[Placement, ...]) -> tuple[Placement, ...]:
        if not self._recordings:
            return placements
        return tuple(
            p if p.adds or p.only_observes else p._replace(wrapper=self._traced(name, p.wrapper)) for p in placements
        )

    def _make_traced(self, name: str, wrapper: Any) -> Any:
        def record() -> None:
            for reached in list(self._recordings.values()):
                reached.add(name)

        record._dynamo_marked_constant = True  # type: ignore[attr-defined]

        @functools.wraps(wrapper)
        def traced(*args: Any, **kwargs: Any) -> Any:
            record()
            return wrapper(*args, **kwargs)

        return traced
