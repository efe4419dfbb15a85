"""Finds patches by a name, a group, an upstream number, an error's text or the words of a symptom."""

import math
import re
import sys

from genfix.engine import upstream
from genfix.engine.catalog import PATCHES
from genfix.engine.selection import GROUPS, normalize
from genfix.support.record import Patch

_NUMBER = re.compile(r"(?:.*\b(?:issues|pull)/|(?:issue|pr)? ?#?)(\d{4,6})(?:[/#?].*)?")
_FILLERS = frozenset(
    "a an and are as at be but by can do does for from get gets has have how i if in is it its me my not of on or so "  # noqa: SIM905
    "t than that the then this to use using was what when why with".split()
)
# An entry must have this share of the query's words, each weighted by how rare it is.
_LEAST_SHARE = 0.7
_MOST_ENTRIES = 5


def manual_entry(patch: Patch) -> str:
    return (sys.modules[patch.home].__doc__ or "").strip()


def find(query: str) -> list[str]:
    """The names of the patches that match, best first."""
    name = normalize(query)
    names = name.replace(",", " ").split()
    if names and all(one in PATCHES or one in GROUPS for one in names):
        return [known for known in PATCHES if any(known in GROUPS.get(one, [one]) for one in names)]
    if number := _NUMBER.fullmatch(name):
        named = {known for change in find_changes(query) for known in change.patches}
        return [known for known, patch in PATCHES.items() if int(number[1]) in patch.upstream or known in named]
    words = _words(query)
    return (_by_phrase(words) or _by_words(words)) if set(words) - _FILLERS else []


def find_changes(query: str) -> list[upstream.Change]:
    """Upstream's change of that number. For words, the faults that are left and whose text has them all."""
    if number := _NUMBER.fullmatch(normalize(query)):
        return [change for change in upstream.changes() if change.number == number[1]]
    words = set(_words(query)) - _FILLERS
    left = (change for change in upstream.changes() if change.verdict == "left")
    return [change for change in left if words and words <= set(_words(change.text))]


def _by_phrase(words: list[str]) -> list[str]:
    """The entries that have the query as it stands, and those whose error text is in it, as in a pasted traceback."""
    phrase = _joined(words)

    def is_quoted(text: str) -> bool:
        return len(known := _words(text)) > 3 and _joined(known) in phrase

    def rank(patch: Patch) -> int:
        if any(map(is_quoted, _errors(patch))) or any(phrase in _joined(_words(text)) for text in _headlines(patch)):
            return 2
        return any(phrase in _joined(_words(text)) for text in _details(patch))

    ranks = {name: rank(patch) for name, patch in PATCHES.items()}
    return sorted(filter(ranks.__getitem__, ranks), key=lambda name: -ranks[name])


def _by_words(words: list[str]) -> list[str]:
    headlines = {name: set(_words(" ".join(_headlines(patch)))) for name, patch in PATCHES.items()}
    every = {name: headlines[name].union(*map(_words, _details(patch))) for name, patch in PATCHES.items()}
    counts = {word: sum(word in known for known in every.values()) for word in set(words) - _FILLERS}
    # A word that no entry has counts against every match, but less than the rarest known word counts for one.
    weights = {word: math.log(1 + len(every) / (count or len(every) / 8)) for word, count in counts.items()}

    def share(known: set[str]) -> float:
        return sum(weight for word, weight in weights.items() if word in known) / sum(weights.values())

    found = [name for name in PATCHES if share(every[name]) >= _LEAST_SHARE]
    return sorted(found, key=lambda name: -share(every[name]) - share(headlines[name]))[:_MOST_ENTRIES]


def _errors(patch: Patch) -> list[str]:
    stock = str(patch.example.stock)
    return [*patch.keywords, *([stock.partition(": ")[2]] if stock.startswith("raises ") else [])]


def _headlines(patch: Patch) -> list[str]:
    return [patch.name, patch.summary, manual_entry(patch).rpartition("Symptom: ")[2], *_errors(patch)]


def _details(patch: Patch) -> list[str]:
    return [manual_entry(patch), str(patch.example), *(target.path for target in patch.targets)]


def _words(text: str) -> list[str]:
    """Without their endings, and without bare numbers, which differ between two instances of one error."""
    found = re.findall(r"[^\W\d_][^\W_]*", text.casefold())
    return [word if word in _FILLERS else re.sub(r"(?<=\w{3})(?:d?ing|d?ed|es|e|s)$", "", word) for word in found]


def _joined(words: list[str]) -> str:
    return f" {' '.join(words)} "
