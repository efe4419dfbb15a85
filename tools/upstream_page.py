"""Writes docs/upstream.md from genfix/engine/upstream.tsv."""

from collections import Counter, defaultdict

from genfix.engine.upstream import MEANINGS, changes

_PULL = "https://github.com/huggingface/transformers/pull"
_METHOD = """\
`genfix explain NUMBER` gives the verdict on one change. The list has every commit from 4.49.0 to 5.15.0 that touches
`generation/`, the caches, Whisper's generation or a pipeline that generates, and a few fixes of one model, some
of which `nox -s agree` found. After 5.15 it has the fixes that a comparison of the wheels shows, outside continuous
batching; those have no numbers.

The verdicts are model-labelled. A commit that is called a fix was judged by its diff, and most others by their title.
A fault with a patch is shown by `genfix doctor`. Most of the others were not reproduced."""


def render():
    counts = Counter(change.verdict for change in changes())
    lines = ["<!-- `nox -s docs` writes this page from genfix/engine/upstream.tsv. -->", "", "# Upstream's fixes", ""]
    lines += ["| Verdict | Changes |", "|---|---|"]
    lines += [f"| {meaning} | {counts[verdict]} |" for verdict, meaning in MEANINGS.items()]
    lines += ["", _METHOD]
    for verdict, meaning in MEANINGS.items():
        lines += [
            "",
            f"## {meaning[0].upper()}{meaning[1:]}",
            "",
            *_table([one for one in changes() if one.verdict == verdict]),
        ]
    return "\n".join(lines) + "\n"


def _table(chosen):
    alike = defaultdict(list)
    for change in chosen:
        alike[change.text, change.patches].append(change)
    yield from ("| What | Changes |", "|---|---|")
    for (text, patches), group in alike.items():
        links = "".join(f" [`{name}`](patches.md#{name})" for name in patches)
        numbers = ", ".join(map(_named, group)) if len(group) < 9 else " ".join(one.number for one in group)
        yield f"| {text}{links} | {numbers} |"


def _named(change):
    return (
        f"[{change.number}]({_PULL}/{change.number}) in {change.release}" if change.number.isdigit() else change.release
    )
