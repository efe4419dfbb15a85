"""`genfix compare`"""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from typing import Any

from genfix.cli.common import load_transformers, selected
from genfix.cli.comparing_output import Printer
from genfix.cli.terminal import INTERRUPTED, complain, progress
from genfix.engine.catalog import PATCHES
from genfix.engine.problems import UsageError
from genfix.engine.report import State, broken
from genfix.engine.selection import from_variable
from genfix.faults import pipeline, text
from genfix.interface import patched
from genfix.verify.options import check_option_names, parse_options
from genfix.verify.prompts import Prompt, PromptFile, open_prompts

_BEYOND_GENERATE = (pipeline.__name__, text.__name__)


def run(arguments: Namespace) -> int:
    patches = selected(arguments.only, arguments.skip)
    options = parse_options(arguments.options)
    if not 0 <= arguments.seed < 2**64:
        raise UsageError("--seed must be from 0 to 2**64 - 1")
    with open_prompts(arguments.prompts, arguments.format) as prompts:
        total = sum(1 for _ in islice(prompts, arguments.limit))
        if total == 0:
            raise UsageError(f"{prompts.name} is empty: it has no prompts")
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
    return 1 if arguments.check and printer.changed else 0


def _compare(
    arguments: Namespace, prompts: PromptFile, options: dict[str, Any], patches: frozenset[str], printer: Printer
) -> None:
    from genfix.verify.comparison import BothFail, Comparison
    from genfix.verify.model import Model

    check_option_names(options)
    progress(f"loading {arguments.model}")
    model = Model(arguments.model, arguments.device, arguments.dtype, arguments.trust_remote_code)

    def encoded() -> Iterator[tuple[Prompt, list[int]]]:
        for prompt in islice(prompts, arguments.limit):
            try:
                yield prompt, model.encode(prompt)
            except ValueError as error:
                raise prompts.error(prompt.line, str(error)) from None

    for _ in encoded():  # A prompt that does not fit should not show itself only after hours.
        pass

    comparison = Comparison(model, options, arguments.seed, _in_effect(patches))
    remaining = encoded()
    while batch := list(islice(remaining, arguments.batch_size)):
        printer.show_progress()
        try:
            results = comparison.compare([ids for _, ids in batch])
        except BothFail as error:
            prompt, ids = max(batch, key=lambda entry: len(entry[1]))
            cause = f"generate() fails on this line's batch with and without genfix: {error}"
            raise prompts.error(prompt.line, cause + _hint(str(error), len(ids), model.context)) from None
        printer.add([prompt for prompt, _ in batch], results, comparison.stock_repeats)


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
    """The patches that can change what generate() gives here."""
    if skipped := patches & from_variable("GENFIX_SKIP")[0]:
        complain(f"GENFIX_SKIP keeps these patches out of the comparison: {', '.join(sorted(skipped))}")
    with patched(only=[name for name in patches if PATCHES[name].subject not in _BEYOND_GENERATE]) as report:
        for name, status in broken(report).items():
            complain(f"{name} is {status.state}: {status.reason}")
    in_effect = frozenset(name for name, status in report.items() if status.state in (State.APPLIED, State.PENDING))
    if not in_effect:
        complain("none of the selected patches acts on generate() in this release, so no output can change")
    return in_effect
