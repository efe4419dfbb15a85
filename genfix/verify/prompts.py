"""Reads a file of prompts as a stream."""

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
from typing import IO, Any, NamedTuple

from genfix.engine.problems import UsageError

MAX_LINE_BYTES = 10_000_000
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
# The decoder reads ahead, so a bad byte is marked, and reported when its line comes up.
codecs.register_error("genfix-mark", lambda error: ("\udcff", error.end))


class Prompt(NamedTuple):
    line: int
    content: str | list[dict[str, Any]]  # text, or chat messages


class PromptFile:
    """Can be read several times, one pass after another."""

    def __init__(self, stream: IO[bytes], name: str, form: str | None) -> None:
        self.name = name
        self._form = form or ("jsonl" if name.lower().endswith(_JSON_SUFFIXES) else None)
        self._text = io.TextIOWrapper(stream, json.detect_encoding(stream.read(4)), errors="genfix-mark")

    def __iter__(self) -> Iterator[Prompt]:
        form = self._form
        for number, line in self._lines():
            form = form or self._guess_form(line)
            yield Prompt(number, self._parse(number, line) if form == "jsonl" else line)

    def error(self, line: int, cause: str) -> UsageError:
        return UsageError(f"{self.name}, line {line}: {cause}")

    def _lines(self) -> Iterator[tuple[int, str]]:
        self._text.seek(0)
        for number, line in enumerate(iter(lambda: self._text.readline(MAX_LINE_BYTES + 2), ""), start=1):
            line = line.removesuffix("\n").removeprefix("\ufeff")  # Files that were joined have several BOMs.
            if found := _NOT_TEXT.search(line):
                what = "it has a NUL" if found[0] == "\x00" else "it has bytes of another encoding"
                raise self.error(
                    number, f"cannot decode it, as {what}; save the file as UTF-8, or as UTF-16 with a BOM"
                )
            if len(line.encode()) > MAX_LINE_BYTES:
                raise self.error(number, "it is longer than 10 MB")
            if line.strip():
                yield number, line

    def _guess_form(self, first_line: str) -> str:
        try:
            value = json.loads(first_line)
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, dict) and ("prompt" in value or "messages" in value):
            return "jsonl"
        looks_like_json = isinstance(value, str) or re.match(r'\s*\{\s*"', first_line)
        return "jsonl" if looks_like_json and not self.name.lower().endswith(".txt") else "text"

    def _parse(self, number: int, line: str) -> str | list[dict[str, Any]]:
        if line.lstrip().startswith("["):
            raise self.error(number, "a JSON array is not valid JSON Lines; put each prompt on a line of its own")
        try:
            value = json.loads(line)
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise self.error(number, "it has a \\u escape that is half a character") from None
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            raise self.error(number, f"not valid JSON ({cause}); for plain text, pass --format text") from None

        if isinstance(value, dict):
            if ("prompt" in value) == ("messages" in value):
                raise self.error(number, 'an object needs either "prompt" or "messages"')
            if "messages" in value:
                if not _is_chat(value["messages"]):
                    raise self.error(number, '"messages" must be a list of objects with "role" and "content"')
                return list(value["messages"])
            value = value["prompt"]
        if not isinstance(value, str):
            raise self.error(number, 'a prompt must be a string, or an object with a "prompt" string or "messages"')
        if not value:
            raise self.error(number, "the prompt is empty")
        return value


def _is_chat(messages: Any) -> bool:
    if not isinstance(messages, list) or not messages:
        return False
    return all(isinstance(m, dict) and isinstance(m.get("role"), str) and "content" in m for m in messages)


@contextmanager
def open_prompts(path: str, form: str | None = None) -> Iterator[PromptFile]:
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
            prompts = PromptFile(stream, name, form)
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror or error}") from None
        yield prompts
