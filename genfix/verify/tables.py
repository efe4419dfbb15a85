"""Reads the column of prompts in a CSV or TSV file."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

Lines = Callable[[], Iterator[str]]  # It gives all of the file's lines from its start, with their line ends.
_DELIMITERS = "\t,;"
_ONE_COLUMN = "\x1f"  # Such a file has no delimiter, and its writer may have left the others unquoted.
_MOST_TITLE_ROWS = 50


class BadRow(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    column: str


def find_header(lines: Lines, column: str) -> Header | None:
    """The first of the widest rows that name the column. Those above it are a title."""
    found = []
    for delimiter in _DELIMITERS:
        with suppress(BadRow):  # With the wrong delimiter, a later row may not parse.
            for line, cells in islice(_rows(lines(), delimiter, 1), _MOST_TITLE_ROWS):
                if folded(column) in map(folded, cells):
                    found.append(Header(line, delimiter if len(cells) > 1 else _ONE_COLUMN, cells, column))
    return max(found, key=lambda header: (sum(map(bool, header.names)), -header.line), default=None)


def read_rows(lines: Lines, header: Header) -> Iterator[tuple[int, str, list[str]]]:
    """Each row's line and prompt, and the names of its other filled columns."""
    columns = [index for index, name in enumerate(header.names) if folded(name) == folded(header.column)]
    if len(columns) > 1:
        raise BadRow(header.line, f"{len(columns)} columns are called {header.column}; rename all but one")
    # A prompt keeps its spaces, unless the header shows that a space follows each delimiter.
    is_spaced = len(header.names) > 1 and all(name.startswith(" ") for name in header.names[1:])
    rest = islice(lines(), header.line - 1, None)
    for line, cells in _rows(rest, header.delimiter, header.line, strict=True, skipinitialspace=is_spaced):
        if line == header.line or cells == header.names:  # Files that were joined repeat it.
            continue
        if any(cell.strip() for cell in cells[len(header.names) :]):
            cause = f"it has {len(cells)} cells, and the header has {len(header.names)}"
            raise BadRow(line, f"{cause}; put a prompt that holds {header.delimiter!r} in double quotes")
        filled = {index: cell for index, cell in enumerate(cells) if cell.strip()}
        prompt = filled.pop(columns[0], "")
        yield line, prompt, [header.names[index].strip() for index in filled if header.names[index].strip()]


def has_marks(line: str) -> bool:
    """Whether a table's reader would make something else of the line than its text."""
    return line.startswith('"') or any(delimiter in line for delimiter in _DELIMITERS)


def _rows(lines: Iterator[str], delimiter: str, first: int, **dialect: Any) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(2**31 - 1)
    reader, line = csv.reader(lines, delimiter=delimiter, **dialect), first
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise BadRow(line, f"its quotes are not closed or not doubled ({error})") from None


def folded(name: str) -> str:
    return name.strip().casefold()
