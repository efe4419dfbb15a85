"""All the mutants of the fixes and of the code that they share."""

import ast
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code

from tools.environments import ROOT
from tools.mutants.operators import OPERATORS

_FOLDERS = (ROOT / "genfix" / "faults", ROOT / "genfix" / "support")
# The records, the order and the doctor's demonstrations correct nothing.
_LEFT_OUT = ("__init__.py", "proof.py", "faults/order.py")


@dataclass
class Mutant:
    path: Path
    original: str
    operator: object
    occurrence: int
    line: int
    function: str
    # A test can notice the mutant only if it runs the statement on this line. None is for what runs at import.
    statement: int | None

    @cached_property
    def source(self):
        return mutate_code(self.original, self.operator, self.occurrence)

    @cached_property
    def key(self):
        """The file, the function, and the line before and after. None of them changes when lines shift."""
        lines = self.original.splitlines()
        index, after = next((i, new) for i, new in enumerate(self.source.splitlines()) if new != lines[i])
        start = max((i for i in range(index) if f"def {self.function.rpartition('.')[2]}(" in lines[i]), default=0)
        twins = [line.strip() for line in lines[start:index]].count(lines[index].strip())
        function = f"{self.function}#{twins + 1}" if twins else self.function
        return self.path.relative_to(ROOT).as_posix(), function, " ".join(lines[index].split()), " ".join(after.split())

    def __str__(self):
        path, function, before, after = self.key
        return f"{path}:{self.line} {function}\n- {before}\n+ {after}"


def files():
    return sorted(path for folder in _FOLDERS for path in folder.rglob("*.py") if not any(map(path.match, _LEFT_OUT)))


def mutants_of(path):
    source, seen = path.read_text(), Counter()
    nodes = list(ast.walk(ast.parse(source)))
    annotations = [
        found for node in nodes for name in ("annotation", "returns") if (found := getattr(node, name, None))
    ]
    spans = [((one.lineno, one.col_offset), (one.end_lineno, one.end_col_offset)) for one in annotations]
    for node in ast_nodes(get_ast(source)):
        for operator in OPERATORS:
            for start, _ in operator.mutation_positions(node):
                seen[operator] += 1
                is_a_marker = node.type == "operator" and node.parent.type == "parameters"  # `/` divides nothing there.
                if not is_a_marker and not any(first <= start < last for first, last in spans):
                    yield Mutant(path, source, operator, seen[operator] - 1, start[0], *_place(nodes, start[0]))


def _place(nodes, line):
    around = [node for node in nodes if isinstance(node, ast.stmt) and node.lineno <= line <= node.end_lineno]
    names = [node.name for node in around if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    is_called = any(isinstance(node, ast.FunctionDef) for node in around[:-1])
    return ".".join(names) or "<module>", around[-1].lineno if is_called else None
