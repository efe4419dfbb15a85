"""Calls back once a module has been imported. Interpreter start-up uses it, so it imports nothing.

wrapt's post-import hooks would cost every process 110 ms, and wrapt 1.14 runs them under a lock that
all other imports wait for.
"""

import sys
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class ImportWatcher:
    """A finder that finds nothing itself. It stays in place, as finding a module is not importing it."""

    def __init__(self, names: frozenset[str], callback: "Callable[[str], None]") -> None:
        self._names = names
        self._callback = callback
        self._searches: set[tuple[int, str]] = set()

    def install(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        # Other hooks start the search again from the top, and so come back here.
        if name not in self._names or (search := (get_ident(), name)) in self._searches:
            return None
        self._searches.add(search)
        try:
            for finder in list(sys.meta_path):
                spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _NotifyingLoader(spec.loader, name, self._callback)  # type: ignore[assignment]
                    return spec
            return None
        finally:
            self._searches.discard(search)


class _NotifyingLoader:
    def __init__(self, loader: "Any", name: str, callback: "Callable[[str], None]") -> None:
        self._loader = loader
        self._name = name
        self._callback = callback

    def __getattr__(self, attribute: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), attribute)

    def exec_module(self, module: "Any") -> None:
        if getattr(module, "__loader__", None) is self:
            module.__loader__ = self._loader
        if getattr(module.__spec__, "loader", None) is self:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        try:
            self._callback(self._name)
        except Exception:  # The user's import must survive, also when warnings are errors.
            import logging

            logging.getLogger("genfix").exception("genfix met a problem on the import of %s", self._name)
