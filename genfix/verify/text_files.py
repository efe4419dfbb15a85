"""Opens a text file, or standard input, so that its lines can be read several times."""

import codecs
import io
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from genfix.engine.problems import UsageError

MAX_LINE_BYTES = 10_000_000
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
# The decoder reads ahead, so a bad byte is marked, and reported when its line comes up.
codecs.register_error("genfix-mark", lambda error: ("\udcff", error.end))


class TextFile:
    """One pass must end before the next begins."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        self._text = io.TextIOWrapper(stream, json.detect_encoding(stream.read(4)), errors="genfix-mark")

    def error(self, line: int, cause: str) -> UsageError:
        return UsageError(f"{self.name}, line {line}: {cause}")

    def lines(self, most_bytes: int = MAX_LINE_BYTES) -> Iterator[str]:
        """Each with a newline at its end."""
        self._text.seek(0)
        for number, line in enumerate(iter(lambda: self._text.readline(most_bytes + 2), ""), start=1):
            line = line.removesuffix("\n").removeprefix("\ufeff")  # Files that were joined have several BOMs.
            if found := _NOT_TEXT.search(line):
                what = "it has a NUL" if found[0] == "\x00" else "it has bytes of another encoding"
                raise self.error(
                    number, f"cannot decode it, as {what}; save the file as UTF-8, or as UTF-16 with a BOM"
                )
            if len(line.encode()) > most_bytes:
                raise self.error(number, f"it is longer than {most_bytes // 10**6} MB")
            yield line + "\n"


@contextmanager
def open_text(path: str) -> Iterator[TextFile]:
    name = "standard input" if path == "-" else path
    if path == "-" and sys.stdin is None:
        raise UsageError("cannot read standard input: it is closed")
    with ExitStack() as stack:
        try:
            stream: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            if path == "-" or not stream.seekable():  # It is read once to check it, and again to generate.
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                stream = copy
            file = TextFile(stream, name)
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror or error}") from None
        yield file
