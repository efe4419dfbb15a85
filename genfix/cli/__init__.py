"""The `genfix` command. Exit status: 0 fine, 1 something is wrong, 2 bad usage, 130 interrupted."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from genfix import __version__
from genfix.cli import sitecustomize
from genfix.cli.terminal import INTERRUPTED, complain
from genfix.engine.problems import UsageError, one_line


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stderr is None:  # It is closed. Otherwise print() would send complaints to standard output.
        sys.stderr = io.StringIO()
    arguments = _parser().parse_args(argv)
    if sys.stdout is None:
        complain("standard output is closed, so the results would be lost")
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The commands say what matters themselves.
            exit_status = _run(arguments)
        sys.stdout.flush()
    except UsageError as error:
        complain(str(error))
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # A closed pipe, as under `| head`, needs no message.
            complain(one_line(error))
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # The flush at exit must not fail again.
        return 1
    return exit_status


def _run(arguments: argparse.Namespace) -> int:
    if arguments.command == "sitecustomize":  # It works before genfix's dependencies are installed.
        return sitecustomize.run(arguments)
    from genfix.cli import comparing, doctor, explain, model_doctor, status

    if arguments.command == "doctor" and arguments.model is not None:
        return model_doctor.run(arguments)
    commands = {"status": status, "doctor": doctor, "compare": comparing, "explain": explain}
    return int(commands[arguments.command].run(arguments))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, as for all other bad input."""
        order = (
            "; they go before --only, --skip and --base" if message.endswith(("MODEL, PROMPTS", ": PROMPTS")) else ""
        )
        complain(f"{message}{order} (see `{self.prog} --help`)")
        self.exit(2)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("genfix", description="Corrects text-generation bugs in transformers.")
    parser.add_argument("--version", action="version", version=f"genfix {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    states = command("status", "show the versions, the start-up route and the state of each patch")
    states.add_argument("--check", action="store_true", help="exit with 1 unless start-up gives all that is needed")
    states.add_argument(
        "--only", action="extend", nargs="+", metavar="NAME", help="only these patches or groups must be live"
    )
    states.add_argument("--release", metavar="X", help="what that transformers release would get")
    checks = command("doctor", "run each fault on this install, stock and then patched")
    checks.add_argument("patches", nargs="*", metavar="NAME", help="patches or groups; default: all")
    checks.add_argument("--model", metavar="NAME", help="run the laws on this hub name or folder instead")
    entries = command("explain", "find a patch by its name, an upstream number, an error or a symptom")
    entries.add_argument("query", nargs="+", metavar="QUERY")
    command("sitecustomize", "print the folder to put on PYTHONPATH for start-up without a .pth file")

    compare = command("compare", "list the prompts whose output genfix changes")
    compare.add_argument("model", metavar="MODEL", help="a hub name, a folder, or pkg.module:function")
    compare.add_argument("prompts", metavar="PROMPTS", help="lines of text, JSON Lines, a JSON array, CSV, TSV, or -")
    compare.add_argument("--options", default="{}", metavar="JSON", help="an object of generate() arguments")
    compare.add_argument("--batch-size", type=_positive, default=8, metavar="N", help="default: 8")
    compare.add_argument("--limit", type=_positive, metavar="N", help="take only the first N prompts")
    compare.add_argument(
        "--format", choices=("text", "jsonl", "json", "csv", "tsv"), help="default: by the file's name and first line"
    )
    compare.add_argument("--seed", type=int, default=0, help="default: 0")
    compare.add_argument("--column", metavar="NAME", help="the column or key that holds the prompt; default: prompt")
    for flag, purpose in (("--only", "use only these patches or groups"), ("--skip", "leave these off")):
        compare.add_argument(flag, action="extend", nargs="+", metavar="NAME", help=purpose)
    baseline = compare.add_mutually_exclusive_group()
    baseline.add_argument("--base", action="extend", nargs="+", metavar="NAME", help="have these on, on both sides")
    baseline.add_argument("--against", metavar="FILE", help="compare with the patched results of an earlier --json")
    compare.add_argument("--check", action="store_true", help="exit with 1 if an output changes, or none was compared")

    for subparser in (checks, compare):
        subparser.add_argument("--device", default="cpu", help="default: cpu")
        subparser.add_argument("--dtype", choices=("auto", "float32", "float64", "float16", "bfloat16"))
        subparser.add_argument("--trust-remote-code", action="store_true", help="let the model's own code run")
    for subparser in (states, checks, compare, entries):
        subparser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _positive(text: str) -> int:
    digits = text.lstrip("0")
    if not digits.isdecimal() or not any(map(int, digits)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return min(int(digits[:20]), sys.maxsize)  # No file has more prompts, and islice takes no more.
