"""Runs a batch stock and patched, and finds the patches behind each difference."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

from genfix.verify.trials import STOCK, Exercise, Patches, fewest, in_order
from genfix.verify.values import are_equal


class Output(NamedTuple):
    """What one prompt gave, with an entry for each returned sequence; or an error."""

    texts: tuple[str, ...] = ()
    ids: tuple[list[int], ...] = ()
    unpadded_ids: tuple[list[int], ...] = ()
    error: str | None = None
    value: list[Any] | None = None  # the one result of a function


class Subject(Protocol):
    """A model or a function."""

    def generate(self, prompts: list[Any], options: dict[str, Any], seed: int, patches: Patches) -> list[Output]: ...

    def spelled_out(self, output: Output) -> Output: ...


Run = Callable[[Patches], list[Output]]
Differ = Callable[[Output, Output], bool]


@dataclass
class Result:
    stock: Output
    patched: Output
    is_changed: bool = False
    patches: list[str] = field(default_factory=list)  # behind a change of text or tokens
    padding_patches: list[str] = field(default_factory=list)  # behind a change of padding ids alone


class Comparison:
    def __init__(self, subject: Subject, seed: int, patches: Patches, exercise: Exercise) -> None:
        self._subject, self._seed, self._patches, self._exercise = subject, seed, patches, exercise
        self._suspects = STOCK
        self.stock_repeats: bool | None = None

    def compare(self, prompts: list[Any], options: dict[str, Any]) -> list[Result]:
        generate = partial(self._subject.generate, prompts, options, self._seed)
        run: Run = cache(generate)
        stock = run(STOCK)
        if self.stock_repeats is None and stock[0].error is None:
            self.stock_repeats = not any(map(_ids_differ, generate(STOCK), stock))
        with self._exercise.recording():
            with_patches = run(self._patches)
        results = [Result(*outputs) for outputs in zip(stock, with_patches, strict=True)]

        def suffice(some: Patches) -> bool:
            return not any(map(_ids_differ, run(some), with_patches))

        if not suffice(STOCK):
            needed = fewest(suffice, self._suspects, self._exercise.triggered, self._patches)
            self._suspects |= needed
            for row, result in enumerate(results):
                if _answers_differ(result.stock, result.patched):
                    result.is_changed, result.patches = True, _responsible(run, needed, row, _answers_differ)
                    if result.stock.texts == result.patched.texts:
                        result.stock, result.patched = map(self._subject.spelled_out, (result.stock, result.patched))
                elif _ids_differ(result.stock, result.patched):
                    result.padding_patches = _responsible(run, needed, row, _ids_differ)
        return results


def _answers_differ(first: Output, second: Output) -> bool:
    if first.value is not None and second.value is not None:
        return not are_equal(first.value, second.value)
    return (first.texts, first.unpadded_ids, first.error) != (second.texts, second.unpadded_ids, second.error)


def _ids_differ(first: Output, second: Output) -> bool:
    # A row's width follows its longest batch-mate, and is no change of its own.
    rows = zip(first.ids, second.ids, strict=False)
    return _answers_differ(first, second) or any(a[: len(b)] != b[: len(a)] for a, b in rows)


def _responsible(run: Run, needed: Patches, row: int, differ: Differ) -> list[str]:
    names = in_order(needed)
    # If the row can do without each one, several patches correct it, and any would do.
    return [name for name in names if differ(run(needed - {name})[row], run(needed)[row])] or names
