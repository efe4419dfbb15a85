"""The checkout's genfix, and that of another commit, in one process. Only one is ever switched on."""

import importlib
import sys
from contextlib import contextmanager
from functools import cache

from tools.search.commits import folder_of


class Genfix:
    def __init__(self, folder):
        self._folder, self._modules, self._selection = folder, {}, None
        with self._imported():
            self._package = importlib.import_module("genfix")
            self.hits = self._package.hits
            self.patches = importlib.import_module("genfix.engine.catalog").PATCHES

    @contextmanager
    def patched(self, only):
        """Within it, the same selection costs no second switch."""
        if only is self._selection:
            yield
            return
        with self._imported(), self._package.patched(only=[name for name in only if name in self.patches]):
            self._selection = only
            try:
                yield
            finally:
                self._selection = None

    @contextmanager
    def _imported(self):
        """genfix imports its fixes late, so its modules must have their names while it runs."""
        if self._folder is None:
            yield
            return
        checkouts = _take_modules()
        sys.modules.update(self._modules)
        sys.path.insert(0, self._folder)
        try:
            yield
        finally:
            sys.path.remove(self._folder)
            self._modules = _take_modules()
            sys.modules.update(checkouts)


@cache
def genfix_at(commit):
    """None stands for the checkout."""
    return Genfix(commit and str(folder_of(commit)))


def _take_modules():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "genfix"}
