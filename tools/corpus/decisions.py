"""Notes which statements of the fixes a program runs, and how their conditions come out. Each is one bit of a trace."""

import ast
import builtins
import operator
from collections import defaultdict

from tools.mutants import loading

_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
# Asking a tensor or a cache whether it is true could raise.
_PLAIN = (bool, type(None), int, float, str, list, tuple, dict, set)


class Decisions:
    def __init__(self, paths):
        """The files must not be imported yet."""
        self._seen, self._bits = set(), {}
        self.of_statement, self.of_function = defaultdict(int), defaultdict(int)  # The masks, by path and first line.
        self.function_at = {}
        builtins._note_reached, builtins._note_truth, builtins._note_sides = self._seen.add, self._truth, self._sides
        trees = {str(path): _Noting(str(path), self.function_at).visit(ast.parse(path.read_bytes())) for path in paths}
        loading.replace_sources({path: ast.fix_missing_locations(tree) for path, tree in trees.items()})

    def take_trace(self):
        """Of all that has run since the last one."""
        for decision in self._seen - self._bits.keys():
            self._bits[decision] = bit = 1 << len(self._bits)
            self.of_statement[decision[:2]] |= bit
            self.of_function[self.function_at[decision[:2]]] |= bit
        trace = sum(map(self._bits.get, self._seen))
        self._seen.clear()
        return trace

    def _truth(self, place, value):
        self._seen.add((*place, not isinstance(value, _PLAIN) or bool(value)))
        return value

    def _sides(self, place, name, left, right):
        """A count that is off by one shows only where the sides are close."""
        if isinstance(left, int) and isinstance(right, int):
            self._seen.add((*place, name, max(-2, min(left - right, 2))))
        return getattr(operator, name)(left, right)


class _Noting(ast.NodeTransformer):
    def __init__(self, path, function_at):
        self._path, self._function_at = path, function_at
        self._function, self._statement = None, None

    def visit(self, node):
        around = self._function, self._statement
        if isinstance(node, ast.stmt) and self._function:
            self._statement = (self._path, node.lineno)
            self._function_at[self._statement] = self._function
        if isinstance(node, ast.FunctionDef):
            self._function = self._function or (self._path, node.lineno)
        noted = self.generic_visit(node)
        noted = self._noted(noted) if self._statement else noted
        self._function, self._statement = around
        return noted

    def _noted(self, node):
        if isinstance(node, ast.BoolOp):
            node.values = [self._call("_note_truth", value, value) for value in node.values]
        if isinstance(node, ast.If | ast.IfExp | ast.While):
            node.test = self._call("_note_truth", node.test, node.test)
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and (name := _COMPARISONS.get(type(node.ops[0]))):
            return self._call("_note_sides", node, ast.Constant(name), node.left, *node.comparators)
        if isinstance(node, ast.stmt):
            return [ast.Expr(self._call("_note_reached", node)), node]
        return node

    def _call(self, function, node, *arguments):
        place = ast.Constant((*self._statement, node.lineno, node.col_offset, node.end_col_offset))
        return ast.copy_location(ast.Call(ast.Name(function, ast.Load()), [place, *arguments], []), node)
