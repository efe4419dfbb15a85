"""Finds which patches' wrappers a piece of code runs through. It costs nothing until somebody asks."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from genfix.engine.planning import Placement


class Reach:
    def __init__(self) -> None:
        self._askers: dict[object, set[str]] = {}
        self._noting = functools.cache(self._make_noting)  # A slot keeps a chain for each list of wrappers.

    @contextmanager
    def noted(self) -> Iterator[set[str]]:
        """The names, for patches that are switched on within this block."""
        asker = object()
        try:
            yield self._askers.setdefault(asker, set())
        finally:
            del self._askers[asker]

    def through(self, name: str, placements: tuple[Placement, ...]) -> tuple[Placement, ...]:
        if not self._askers:
            return placements
        return tuple(
            p if p.adds or p.only_observes else p._replace(wrapper=self._noting(name, p.wrapper)) for p in placements
        )

    def _make_noting(self, name: str, wrapper: Any) -> Any:
        def note() -> None:
            for reached in list(self._askers.values()):
                reached.add(name)

        note._dynamo_marked_constant = True  # type: ignore[attr-defined]

        @functools.wraps(wrapper)
        def noting(*args: Any, **kwargs: Any) -> Any:
            note()
            return wrapper(*args, **kwargs)

        return noting
