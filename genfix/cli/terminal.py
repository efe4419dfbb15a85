"""Output that is safe on a terminal: escaped text, and progress on standard error."""

import re
import shutil
import sys

INTERRUPTED = 130
# Control characters, line separators, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def escape(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def progress(text: str = "") -> None:
    """Replace the line of progress; with no text, clear it."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"\r\x1b[K{escape(text)[:width]}", end="", file=sys.stderr, flush=True)


def complain(message: str) -> None:
    progress()
    print(f"genfix: {escape(message)}", file=sys.stderr)
