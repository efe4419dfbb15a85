"""Generates a batch stock and patched, and finds the patches behind each difference."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from genfix.engine.catalog import PATCHES
from genfix.verify.model import Model, Output

Patches = frozenset[str]
Run = Callable[[Patches], list[Output]]
Differ = Callable[[Output, Output], bool]
_STOCK: Patches = frozenset()


class BothFail(Exception):
    """generate() raises with and without genfix, so there is nothing to compare."""


@dataclass
class Result:
    stock: Output
    patched: Output
    patches: list[str] = field(default_factory=list)  # behind a change of text or tokens
    padding_patches: list[str] = field(default_factory=list)  # behind a change of padding ids alone


class Comparison:
    def __init__(self, model: Model, options: dict[str, Any], seed: int, patches: Patches) -> None:
        self._model, self._options, self._seed, self._patches = model, options, seed, patches
        self._suspects = _STOCK
        self.stock_repeats: bool | None = None

    def compare(self, prompts: list[list[int]]) -> list[Result]:
        generate = partial(self._model.generate, prompts, self._options, self._seed)
        run: Run = cache(generate)
        stock = run(_STOCK)
        if self.stock_repeats is None and stock[0].error is None:
            self.stock_repeats = generate(_STOCK) == stock
        results = [Result(*outputs) for outputs in zip(stock, run(self._patches), strict=True)]
        if results[0].stock.error and results[0].patched.error:
            raise BothFail(results[0].patched.error)
        if not _reproduces(run, _STOCK, self._patches):
            needed = self._needed(run)
            for row, result in enumerate(results):
                if _answers_differ(result.stock, result.patched):
                    result.patches = _responsible(run, needed, row, _answers_differ)
                    if result.stock.texts == result.patched.texts:
                        result.stock, result.patched = map(self._model.spelled_out, (result.stock, result.patched))
                elif _ids_differ(result.stock, result.patched):
                    result.padding_patches = _responsible(run, needed, row, _ids_differ)
        return results

    def _needed(self, run: Run) -> Patches:
        """A set of patches that gives the patched batch, found by dropping halves. Earlier finds go first."""
        needed = self._suspects if _reproduces(run, self._suspects, self._patches) else self._patches
        groups = [sorted(needed)]
        while groups:
            group = groups.pop()
            if _reproduces(run, needed - set(group), self._patches):
                needed -= set(group)
            elif len(group) > 1:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        self._suspects |= needed
        return needed


def _answers_differ(first: Output, second: Output) -> bool:
    return (first.texts, first.unpadded_ids) != (second.texts, second.unpadded_ids)


def _ids_differ(first: Output, second: Output) -> bool:
    # A row's width follows its longest batch-mate, and is no change of its own.
    rows = zip(first.ids, second.ids, strict=False)
    return _answers_differ(first, second) or any(a[: len(b)] != b[: len(a)] for a, b in rows)


def _reproduces(run: Run, some: Patches, every: Patches) -> bool:
    return not any(map(_ids_differ, run(some), run(every)))


def _responsible(run: Run, needed: Patches, row: int, differ: Differ) -> list[str]:
    names = [name for name in PATCHES if name in needed]
    # If the row can do without each one, several patches mend it, and any would do.
    return [name for name in names if differ(run(needed - {name})[row], run(needed)[row])] or names
