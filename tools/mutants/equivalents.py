"""Reads the list of mutants that change no behaviour."""

from pathlib import Path

LIST = Path(__file__).with_name("equivalents.txt")


def reasons():
    """By the mutant's key. An entry is a survivor as it is printed, and then a line with the reason."""
    found = {}
    for entry in LIST.read_text().strip().split("\n\n"):
        if not entry.startswith("#"):
            place, before, after, reason = entry.splitlines()
            path, function = place.split()
            found[path.partition(":")[0], function, before.removeprefix("- "), after.removeprefix("+ ")] = reason
    return found
