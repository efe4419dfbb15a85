"""`genfix compare`"""

import json
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from genfix.cli.common import load_transformers, selected
from genfix.cli.comparing_output import Printer
from genfix.cli.terminal import INTERRUPTED, complain, progress
from genfix.engine.problems import UsageError
from genfix.engine.report import broken
from genfix.engine.selection import from_variable
from genfix.interface import patched
from genfix.verify.options import check_option_names, known_options, nearest, parse_options, problem_with_values
from genfix.verify.prompts import Prompt, PromptFile, open_prompts


def run(arguments: Namespace) -> int:
    patches = selected(arguments.only, arguments.skip)
    options = parse_options(arguments.options)
    if not 0 <= arguments.seed < 2**64:
        raise UsageError("--seed must be from 0 to 2**64 - 1")
    with open_prompts(arguments.prompts, arguments.format) as prompts:
        total = sum(1 for _ in islice(prompts, arguments.limit))
        if total == 0:
            raise UsageError(f"{prompts.name} is empty: it has no prompts")
        if prompts.notice:
            complain(prompts.notice)
        printer = Printer(total, arguments.json)
        try:
            progress("importing transformers")
            if not load_transformers():
                return 1
            _compare(arguments, prompts, options, patches, printer)
        except KeyboardInterrupt:
            printer.finish(interrupted=True)
            return INTERRUPTED
        except UsageError:
            if printer.done:  # A late batch that fails must not cost the results before it.
                printer.finish(interrupted=True)
            raise
    printer.finish(interrupted=False)
    return 1 if arguments.check and not printer.is_clear() else 0


def _compare(
    arguments: Namespace, prompts: PromptFile, options: dict[str, Any], patches: frozenset[str], printer: Printer
) -> None:
    from genfix.verify.comparison import Comparison, Result
    from genfix.verify.function import Function, names_a_function
    from genfix.verify.loading import Checkpoint
    from genfix.verify.model import Model
    from genfix.verify.trials import Exercise, in_order

    check_option_names(options)
    is_function = names_a_function(arguments.model)
    usable = set() if is_function else known_options()
    _check_other_keys(prompts, arguments.limit, usable)
    patches, exercise = _in_effect(patches), Exercise()
    progress(f"loading {arguments.model}")
    subject: Function | Model
    if is_function:
        given = {"--options": options, "--dtype": arguments.dtype, "--device": arguments.device != "cpu"}
        if flags := [flag for flag, value in given.items() if value]:
            complain(f"{', '.join(flags)} not used: {arguments.model} gets only the prompts")
        subject, printer.function = Function(arguments.model, arguments.seed, patches, exercise), arguments.model
    else:
        subject = Model(Checkpoint(arguments.model, arguments.device, arguments.dtype, arguments.trust_remote_code))

    def encoded() -> Iterator[_Line]:
        for prompt in islice(prompts, arguments.limit):
            try:
                yield _Line(prompt, subject.encode(prompt), {**options, **_own_options(prompt, usable)})
            except ValueError as error:
                raise prompts.error(prompt.line, str(error)) from None

    for _ in encoded():  # A prompt that does not fit should not show itself only after hours.
        pass

    comparison, remaining = Comparison(subject, arguments.seed, patches, exercise), encoded()
    while batch := list(islice(remaining, arguments.batch_size)):
        printer.show_progress()
        results: dict[int, Result] = {}
        for lines in _by_options(batch):
            found = comparison.compare([line.inputs for line in lines.values()], next(iter(lines.values())).options)
            if isinstance(subject, Model) and found[0].stock.error and (error := found[0].patched.error):
                line = max(lines.values(), key=lambda line: len(line.inputs))
                cause = f"generate() fails on this line's batch with and without genfix: {error}"
                raise prompts.error(line.prompt.line, cause + _hint(error, len(line.inputs), subject.context))
            results.update(zip(lines, found, strict=True))
        printer.reached, printer.unreached = in_order(patches & exercise.reached), in_order(patches - exercise.reached)
        printer.add([line.prompt for line in batch], [results[n] for n in sorted(results)], comparison.stock_repeats)


class _Line(NamedTuple):
    prompt: Prompt
    inputs: Any
    options: dict[str, Any]


def _by_options(batch: list[_Line]) -> list[dict[int, _Line]]:
    """The lines that can share a call, by their place in the batch."""
    groups: dict[str, dict[int, _Line]] = {}
    for place, line in enumerate(batch):
        groups.setdefault(json.dumps(line.options, sort_keys=True), {})[place] = line
    return list(groups.values())


def _other_keys(prompt: Prompt) -> dict[str, Any]:
    """Options may stand beside the prompt, or in an object of their own."""
    others = dict(prompt.others)
    return {**others.pop("options"), **others} if isinstance(others.get("options"), dict) else others


def _own_options(prompt: Prompt, usable: set[str]) -> dict[str, Any]:
    # Exports of tables write null for what a line does not give.
    return {key: value for key, value in _other_keys(prompt).items() if key in usable and value not in (None, ...)}


def _check_other_keys(prompts: PromptFile, limit: int | None, usable: set[str]) -> None:
    unused: dict[str, str] = {}
    for prompt in islice(prompts, limit):
        if problem := problem_with_values(_own_options(prompt, usable)):
            raise prompts.error(prompt.line, f"it {problem}")
        for key, value in _other_keys(prompt).items():
            if key not in unused and (value is ... or key not in usable):
                what = (
                    f"column {key!r} is not used" if value is ... else f"key {key!r} is not used{nearest(key, usable)}"
                )
                unused[key] = str(prompts.error(prompt.line, f"the {what}"))
    for warning in unused.values():
        complain(warning)


def _hint(error: str, prompt_length: int, context: int | None) -> str:
    """What an error of generate() means in this command's terms."""
    if "batch_size = 1" in error:
        return " (pass --batch-size 1)"
    if "custom_generate" in error or "trust_remote_code" in error:
        return " (this decoding mode is remote code, which needs --trust-remote-code)"
    if context and "index" in error:  # as when new tokens pass the last position
        return f" (the prompt has {prompt_length} tokens, and the model's context is {context})"
    return ""


def _in_effect(patches: frozenset[str]) -> frozenset[str]:
    from genfix.verify.trials import in_effect

    if skipped := patches & from_variable("GENFIX_SKIP")[0]:
        complain(f"GENFIX_SKIP keeps these patches out of the comparison: {', '.join(sorted(skipped))}")
    with patched(only=patches) as report:
        for name, status in broken(report).items():
            complain(f"{name} is {status.state}: {status.reason}")
    if not (live := in_effect(patches)):
        complain(f"nothing to compare, as this release gets none of these: {', '.join(sorted(patches)) or 'none'}")
    return live
