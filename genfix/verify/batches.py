"""Takes a file's prompts through a comparison, batch by batch."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from genfix.verify.comparison import Comparison, Output, Result
from genfix.verify.function import Function
from genfix.verify.model import Model
from genfix.verify.options import line_options
from genfix.verify.prompts import Prompt, PromptFile
from genfix.verify.values import shown

Report = Callable[[list[tuple[Prompt, Result]]], None]


class Line(NamedTuple):
    prompt: Prompt
    inputs: Any
    options: dict[str, Any]
    earlier: Output | None  # It is the baseline, if that comes from an earlier run.


def lines_of(
    prompts: PromptFile,
    count: int,
    subject: Function | Model,
    options: dict[str, Any],
    earlier: list[dict[str, Any]] | None,
) -> Iterator[Line]:
    """`earlier` has the entries of an earlier run's JSON."""
    for index, prompt in enumerate(islice(prompts, count)):
        try:
            inputs = subject.encode(prompt)
        except ValueError as error:
            raise prompts.error(prompt.line, str(error)) from None
        baseline = None if earlier is None else _as_output(earlier[index], subject)
        yield Line(prompt, inputs, {**options, **line_options(prompt, subject.option_names)}, baseline)


def compare_in_one_run(comparison: Comparison, lines: list[Line], report: Report) -> None:
    """A function gets all its batches in one process, and so has the state that a server would have."""
    try:
        _compare(comparison, lines)
    finally:  # After Ctrl-C, the prompts that both sides have answered are still shown.
        report(list(zip((line.prompt for line in lines), comparison.results, strict=False)))


def compare_by_batch(
    comparison: Comparison, lines: Iterator[Line], report: Report, prompts: PromptFile, context: int | None
) -> None:
    """It stops once a result does not repeat. `context` is the model's."""
    while batch := list(islice(lines, comparison.batch_size)):
        results: dict[int, Result] = {}
        for rows in _by_options(batch):
            group = [batch[row] for row in rows]
            results.update(zip(rows, _compare(comparison, group), strict=True))
            _refuse_a_failing_batch(prompts, group, results[rows[0]], context)
            if comparison.repeats is False:
                break
        report([(batch[row].prompt, results[row]) for row in sorted(results)])
        if comparison.repeats is False:
            return


def _compare(comparison: Comparison, lines: list[Line]) -> list[Result]:
    earlier = [line.earlier for line in lines if line.earlier is not None]
    return comparison.compare([line.inputs for line in lines], lines[0].options, earlier or None)


def _as_output(entry: dict[str, Any], subject: Function | Model) -> Output:
    if error := entry.get("patched_error"):
        return Output(error=error)
    value = entry["patched"]
    sequences = value if isinstance(subject, Model) and isinstance(value, list) else [value]
    return Output(tuple(map(shown, sequences)), value=value, hidden_contents=entry.get("patched_digest"))


def _by_options(batch: list[Line]) -> Iterable[list[int]]:
    """The rows that can share a call."""
    groups: dict[str, list[int]] = {}
    for row, line in enumerate(batch):
        groups.setdefault(json.dumps(line.options, sort_keys=True), []).append(row)
    return groups.values()


def _refuse_a_failing_batch(prompts: PromptFile, lines: list[Line], result: Result, context: int | None) -> None:
    if result.stock.error and (error := result.patched.error):
        line = max(lines, key=lambda line: len(line.inputs))
        cause = f"generate() fails on this line's batch with and without genfix: {error}"
        raise prompts.error(line.prompt.line, cause + _hint(error, len(line.inputs), context))


def _hint(error: str, prompt_length: int, context: int | None) -> str:
    """What an error of generate() means in this command's terms."""
    if "batch_size = 1" in error:
        return " (pass --batch-size 1)"
    if "custom_generate" in error or "trust_remote_code" in error:
        return " (this decoding mode is remote code, which needs --trust-remote-code)"
    if context and "index" in error:  # New tokens may have passed the model's last position.
        return f" (the prompt has {prompt_length} tokens, and the model's context is {context})"
    return ""
