"""Has genfix's modules come from memory: mutated, or with a note before each statement of whether it runs."""

import ast
import builtins
from importlib.machinery import SourceFileLoader
from pathlib import Path


def replace_sources(sources):
    """`sources` has, by path, a text or a syntax tree. It holds for the rest of the process."""
    get_code = SourceFileLoader.get_code

    def get_other_code(loader, name):
        return compile(sources[loader.path], loader.path, "exec") if loader.path in sources else get_code(loader, name)

    SourceFileLoader.get_code = get_other_code


def note_statements(paths, note):
    """Has each statement of these files call `note(path, line)` first. A tracer would slow transformers down too."""
    builtins._note_statement = note
    replace_sources({path: _Noting(path).visit(ast.parse(Path(path).read_bytes())) for path in paths})


class _Noting(ast.NodeTransformer):
    def __init__(self, path):
        self._path = path

    def visit(self, node):
        node = self.generic_visit(node)
        if not isinstance(node, ast.stmt) or isinstance(node, ast.ImportFrom):  # `__future__` must come first.
            return node
        return [*ast.parse(f"_note_statement({self._path!r}, {node.lineno})").body, node]
