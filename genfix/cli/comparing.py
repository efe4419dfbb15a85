"""`genfix compare`"""

from argparse import Namespace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from genfix.cli.common import load_transformers, selected
from genfix.cli.comparing_output import Printer
from genfix.cli.terminal import INTERRUPTED, complain, progress
from genfix.engine.problems import UsageError
from genfix.engine.report import broken
from genfix.engine.selection import from_variable
from genfix.interface import patched
from genfix.verify.earlier_run import read_entries
from genfix.verify.options import (
    check_option_names,
    check_other_keys,
    known_options,
    parse_options,
)
from genfix.verify.prompts import Prompt, PromptFile, open_prompts

if TYPE_CHECKING:
    from genfix.verify.function import Function
    from genfix.verify.model import Model


def run(arguments: Namespace) -> int:
    patches = selected(arguments.only, arguments.skip)
    base = selected(arguments.base) if arguments.base else frozenset()
    options = parse_options(arguments.options)
    if not 0 <= arguments.seed < 2**64:
        raise UsageError("--seed must be from 0 to 2**64 - 1")
    with open_prompts(arguments.prompts, arguments.format, arguments.column) as prompts:
        total = sum(1 for _ in islice(prompts, arguments.limit))
        if total == 0:
            raise UsageError(f"{prompts.name} is empty: it has no prompts")
        earlier = None
        if arguments.against is not None:
            earlier = read_entries(arguments.against, prompts, total, is_limited=arguments.limit is not None)
        if prompts.notice:
            complain(prompts.notice)
        printer = Printer(total, arguments.json, sorted(base), arguments.against)
        try:
            progress("importing transformers")
            if not load_transformers():
                return 1
            _compare(arguments, prompts, options, base, patches - base, earlier, printer)
        except KeyboardInterrupt:
            printer.finish(interrupted=True)
            return INTERRUPTED
        except UsageError:
            if printer.done:  # A late batch that fails must not cost the results before it.
                printer.finish(interrupted=True)
            raise
    printer.finish(interrupted=printer.done < total)
    return 1 if printer.has_only_errors() or (arguments.check and not printer.is_clear()) else 0


def _compare(
    arguments: Namespace,
    prompts: PromptFile,
    options: dict[str, Any],
    base: frozenset[str],
    added: frozenset[str],
    earlier: list[dict[str, Any]] | None,
    printer: Printer,
) -> None:
    from genfix.verify import batches
    from genfix.verify.comparison import Comparison, Result
    from genfix.verify.function import Function, names_a_function
    from genfix.verify.trials import in_effect, in_order

    check_option_names(options)
    is_function = names_a_function(arguments.model)
    for warning in check_other_keys(prompts, printer.total, Function.option_names if is_function else known_options()):
        complain(warning)
    added = _in_effect(added)
    progress(f"loading {arguments.model}")
    subject = _function(arguments, options, printer) if is_function else _model(arguments, printer)
    comparison = Comparison(subject, in_effect(base), added, arguments.batch_size)
    lines = partial(batches.lines_of, prompts, printer.total, subject, options, earlier)

    def report(results: list[tuple[Prompt, Result]]) -> None:
        reached = comparison.exercise.reached
        printer.reached, printer.unreached = in_order(added & reached), in_order(added - reached)
        printer.add(results, comparison.repeats)

    if isinstance(subject, Function):
        batches.compare_in_one_run(comparison, list(lines()), report)
        return
    for _ in lines():  # A prompt that does not fit should not show itself only after hours.
        pass
    batches.compare_by_batch(comparison, lines(), report, prompts, subject.context)


def _function(arguments: Namespace, options: dict[str, Any], printer: Printer) -> "Function":
    from genfix.verify.function import Function

    given = {"--options": options, "--dtype": arguments.dtype, "--device": arguments.device != "cpu"}
    if flags := [flag for flag, value in given.items() if value]:
        complain(f"{', '.join(flags)} not used: {arguments.model} gets only the prompts")
    printer.function = arguments.model
    return Function(arguments.model, arguments.seed, arguments.batch_size, printer.show_run)


def _model(arguments: Namespace, printer: Printer) -> "Model":
    from genfix.verify.loading import Checkpoint
    from genfix.verify.model import Model

    checkpoint = Checkpoint(arguments.model, arguments.device, arguments.dtype, arguments.trust_remote_code)
    return Model(checkpoint, arguments.seed, partial(printer.show_progress, arguments.batch_size))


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
