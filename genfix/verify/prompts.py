"""Reads a file of prompts: text, JSON Lines, a JSON array, CSV or TSV."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

from genfix.engine.problems import UsageError
from genfix.verify import tables
from genfix.verify.text_files import TextFile, open_text

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv")
_MAX_ARRAY_BYTES = 10**9  # An array may be one line.
_BETWEEN_ITEMS = re.compile(r"\s*[\[,]\s*")


class Prompt(NamedTuple):
    line: int
    content: str | list[dict[str, Any]]  # It is a text, or chat messages.
    others: dict[str, Any]  # These are an object's other keys. A table's other columns have the value `...`.


class PromptFile:
    """Can be read several times, one pass after another."""

    def __init__(self, file: TextFile, form: str | None, column: str | None) -> None:
        self._is_named, self._column = column is not None, "prompt" if column is None else column
        self._file, self.name, self.error = file, file.name, file.error
        self.notice: str | None = None
        self._form = form or self._guess_form()
        if self._is_named and self._form == "text":
            if form is not None:
                raise UsageError("--column does not go with --format text")
            self._form, self.notice = "csv", None

    def __iter__(self) -> Iterator[Prompt]:
        if self._form in ("csv", "tsv"):
            return self._from_a_table()
        if self._form == "json":
            return self._from_an_array()
        if self._form == "jsonl":
            return (self._from_a_json_line(number, line) for number, line in self._filled_lines())
        return (Prompt(number, line, {}) for number, line in self._filled_lines())

    def _filled_lines(self) -> Iterator[tuple[int, str]]:
        return ((number, line[:-1]) for number, line in enumerate(self._file.lines(), start=1) if line.strip())

    def _guess_form(self) -> str:
        name = self.name.lower()
        number, first = next(
            ((n, line) for n, line in enumerate(self._file.lines(_MAX_ARRAY_BYTES), 1) if line.strip()), (0, "")
        )
        value = _parsed(first)
        if first.lstrip().startswith("[") and (name.endswith(_JSON_SUFFIXES) or self._is_an_array(value)):
            return "json"
        if name.endswith(_JSON_SUFFIXES) or (
            isinstance(value, dict) and (self._is_named or "prompt" in value or "messages" in value)
        ):
            return "jsonl"
        if name.endswith(_TABLE_SUFFIXES):
            if tables.find_header(self._file.lines, self._column) or any(map(tables.has_marks, self._file.lines())):
                return "csv"
            self.notice = f"{self.name} has no prompt column, so each line is a prompt, also the first"
            return "text"
        header = tables.find_header(lambda: islice(self._file.lines(), number), self._column)
        if header and len(header.names) > 1 and all(cell == cell.strip() for cell in header.names):
            return "csv"
        looks_like_json = isinstance(value, str) or re.match(r'\s*\{\s*"', first)
        return "jsonl" if looks_like_json and not name.endswith(".txt") else "text"

    def _is_an_array(self, first_line: Any) -> bool:
        """Text may begin with a bracket too, and a line of a .txt file is taken as it stands."""
        if first_line is not None and self.name.lower().endswith(".txt"):
            return False
        with suppress(UsageError):  # A late line's fault is reported when it comes up.
            whole = _parsed("".join(self._file.lines(_MAX_ARRAY_BYTES)))
            return isinstance(whole, list) and all(isinstance(item, str | dict) or _is_chat(item) for item in whole)
        return False

    def _from_a_table(self) -> Iterator[Prompt]:
        if (header := tables.find_header(self._file.lines, self._column)) is None:
            first = next((line for _, line in self._filled_lines()), "")
            advice = (
                f"its first line is {first!r:.200}"
                if self._is_named
                else "pass --column NAME, or --format text for a prompt on each line"
            )
            raise UsageError(f"{self.name} has no column called {self._column}; {advice}")
        try:
            for number, prompt, columns in tables.read_rows(self._file.lines, header):
                yield self._prompt(number, prompt)._replace(others=dict.fromkeys(columns, ...))
        except tables.BadRow as error:
            raise self.error(error.line, str(error)) from None

    def _from_an_array(self) -> Iterator[Prompt]:
        text = "".join(self._file.lines(_MAX_ARRAY_BYTES))
        if not isinstance(items := self._json(None, text), list):
            raise UsageError(f"{self.name} is not a JSON array; for an object on each line, pass --format jsonl")
        number, start, end = 1, 0, 0
        for item in items:
            gap: Any = _BETWEEN_ITEMS.match(text, end)
            number, start = number + text.count("\n", start, gap.end()), gap.end()
            end = json.JSONDecoder().raw_decode(text, start)[1]
            yield self._prompt(
                number,
                self._by_column(number, item) if self._is_named else {"messages": item} if _is_chat(item) else item,
            )

    def _from_a_json_line(self, number: int, line: str) -> Prompt:
        if line.lstrip().startswith("["):
            raise self.error(number, "a JSON array is not valid JSON Lines; put each prompt on a line of its own")
        value = self._json(number, line)
        return self._prompt(number, self._by_column(number, value) if self._is_named else value)

    def _by_column(self, number: int, value: Any) -> dict[str, Any]:
        """The object as it would be with the named key called "prompt" or "messages"."""
        keys = list(value) if isinstance(value, dict) else []
        found = [key for key in keys if key == self._column] or [
            key for key in keys if tables.folded(key) == tables.folded(self._column)
        ]
        if len(found) != 1:
            count = f"{len(found)} keys" if found else "no key"
            raise self.error(
                number, f"it has {count} called {self._column}; its keys are {', '.join(keys) or 'none':.200}"
            )
        if not isinstance(content := value[found[0]], str | list):
            raise self.error(number, f"{found[0]!r} must be a string or a list of chat messages")
        others = {key: part for key, part in value.items() if key not in (found[0], "prompt", "messages")}
        return {**others, "prompt" if isinstance(content, str) else "messages": content}

    def _json(self, number: int | None, text: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            line = number or getattr(error, "lineno", 1)
            raise self.error(line, f"not valid JSON ({cause}); for plain text, pass --format text") from None

    def _prompt(self, number: int, value: Any) -> Prompt:
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise self.error(number, "it has a \\u escape that is half a character") from None
        others = {}
        if isinstance(value, dict):
            if ("prompt" in value) == ("messages" in value):
                raise self.error(
                    number, 'an object needs either "prompt" or "messages"; for another key, pass --column'
                )
            others = {key: part for key, part in value.items() if key not in ("prompt", "messages")}
            if "messages" in value:
                if not _is_chat(value["messages"]):
                    raise self.error(number, '"messages" must be a list of objects with "role" and "content"')
                return Prompt(number, list(value["messages"]), others)
            value = value["prompt"]
        if not isinstance(value, str):
            raise self.error(number, 'a prompt must be a string, or an object with a "prompt" string or "messages"')
        if not value:
            raise self.error(number, "the prompt is empty")
        return Prompt(number, value, others)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _is_chat(messages: Any) -> bool:
    if not isinstance(messages, list) or not messages:
        return False
    return all(isinstance(m, dict) and isinstance(m.get("role"), str) and "content" in m for m in messages)


@contextmanager
def open_prompts(path: str, form: str | None = None, column: str | None = None) -> Iterator[PromptFile]:
    with open_text(path) as file:
        yield PromptFile(file, form, column)
