"""Runs prompts without and with some patches, and finds the patches behind each difference."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, Protocol

from genfix.verify.trials import STOCK, Exercise, Patches, fewest, in_order


class Output(NamedTuple):
    """What one prompt gave, with an entry for each returned sequence; or an error."""

    texts: tuple[str, ...] = ()
    ids: tuple[list[int], ...] = ()
    unpadded_ids: tuple[list[int], ...] = ()
    error: str | None = None
    value: Any = None  # It is what the JSON shows.
    fingerprint: str | None = None  # A function's results are compared by it.
    hidden_contents: str | None = None  # It is a fingerprint of the objects in a result that `value` only describes.
    exact_texts: tuple[str, ...] = ()  # They show a change that `texts` hide, such as one of special tokens or of type.


class Subject(Protocol):
    """A model or a function."""

    def generate(
        self, prompts: list[Any], options: dict[str, Any], patches: Patches, exercise: Exercise | None = None
    ) -> Iterable[Output]: ...


Run = Callable[[Patches], list[Output]]
Differ = Callable[[Output, Output], bool]


@dataclass
class Result:
    stock: Output
    patched: Output
    is_changed: bool = False
    patches: list[str] = field(default_factory=list)  # They are behind a change of text or tokens.
    padding_patches: list[str] = field(default_factory=list)  # They are behind a change of padding ids alone.


class Comparison:
    """The baseline has the patches in `base`. The other side has `added` too, and only those are blamed."""

    def __init__(self, subject: Subject, base: Patches, added: Patches, batch_size: int) -> None:
        self._subject, self._base, self._added, self.batch_size = subject, base, added, batch_size
        self._suspects = STOCK
        self.exercise = Exercise()
        self.repeats: bool | None = None
        self.results: list[Result] = []  # They are those of the latest call, as far as it has come.

    def compare(
        self, prompts: list[Any], options: dict[str, Any], earlier: Sequence[Output] | None = None
    ) -> list[Result]:
        """`earlier` has the results of another run, to take the place of the baseline."""
        self.results = results = []
        baseline = list(self._subject.generate(prompts, options, self._base)) if earlier is None else earlier
        differ = _answers_differ if earlier is None else _values_differ
        outputs = self._subject.generate(prompts, options, self._base | self._added, self.exercise)
        for before, after in zip(baseline, outputs, strict=True):
            results.append(Result(before, after, differ(before, after)))
        differs_at_all = _ids_differ if earlier is None else _values_differ
        if changed := [row for row, result in enumerate(results) if differs_at_all(result.stock, result.patched)]:
            self._explain(prompts, options, changed, has_a_baseline=earlier is None)
        elif self.repeats is None and results[0].patched.error is None:
            self.repeats = True
        for result in results:
            if result.is_changed and result.stock.texts == result.patched.texts and earlier is None:
                result.stock, result.patched = (o._replace(texts=o.exact_texts) for o in (result.stock, result.patched))
        return results

    def _explain(
        self, prompts: list[Any], options: dict[str, Any], changed: list[int], *, has_a_baseline: bool
    ) -> None:
        """Checks that both sides repeat their results, and then finds the patches to blame.

        It runs only the batches with a change again. If those give other results alone, they may depend on the batches
        before them, so it then runs them all.
        """
        batches = {row // self.batch_size for row in changed}
        every_row = tuple(range(len(prompts)))
        rows_of_changed_batches = tuple(row for row in every_row if row // self.batch_size in batches)
        for rows in dict.fromkeys([rows_of_changed_batches, every_row]):
            results, run = [self.results[row] for row in rows], self._runner([prompts[row] for row in rows], options)
            sides = [(STOCK, [result.stock for result in results])] * has_a_baseline
            sides.append((self._added, [result.patched for result in results]))
            self.repeats = not any(any(map(_ids_differ, run(added), outputs)) for added, outputs in sides)
            if self.repeats:
                if has_a_baseline:
                    self._blame(run, results)
                return

    def _runner(self, prompts: list[Any], options: dict[str, Any]) -> Run:
        return cache(lambda added: list(self._subject.generate(prompts, options, self._base | added)))

    def _blame(self, run: Run, results: list[Result]) -> None:
        def suffice(some: Patches) -> bool:
            return not any(map(_ids_differ, run(some), run(self._added)))

        needed = fewest(suffice, self._suspects, self._added & self.exercise.triggered, self._added)
        self._suspects |= needed
        for row, result in enumerate(results):
            if result.is_changed:
                result.patches = _responsible(run, needed, row, _answers_differ)
            elif _ids_differ(result.stock, result.patched):
                result.padding_patches = _responsible(run, needed, row, _ids_differ)


def _answers_differ(first: Output, second: Output) -> bool:
    if first.fingerprint and second.fingerprint:
        return first.fingerprint != second.fingerprint
    return (first.texts, first.unpadded_ids, first.error) != (second.texts, second.unpadded_ids, second.error)


def _values_differ(first: Output, second: Output) -> bool:
    """By what the JSON of a run holds. Releases word the same error differently."""
    if first.hidden_contents and first.hidden_contents != second.hidden_contents:
        return True
    return (first.value, first.error is None) != (second.value, second.error is None)


def _ids_differ(first: Output, second: Output) -> bool:
    # A row's width follows its longest batch-mate, and is no change of its own.
    rows = zip(first.ids, second.ids, strict=False)
    return _answers_differ(first, second) or any(a[: len(b)] != b[: len(a)] for a, b in rows)


def _responsible(run: Run, needed: Patches, row: int, differ: Differ) -> list[str]:
    names = in_order(needed)
    # If the row can do without each one, several patches correct it, and any would do.
    return [name for name in names if differ(run(needed - {name})[row], run(needed)[row])] or names
