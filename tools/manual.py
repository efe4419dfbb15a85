"""Writes the generated pages of docs/, from the faults' records and the matrix's results: `nox -s docs`."""

import sys

from genfix.engine.catalog import PATCHES, by_subject
from tools import upstream_page
from tools.environments import ROOT, numbers
from tools.matrix import results, support_page

_FRAME = ROOT / "tools" / "patches.md.in"
_SYMPTOM = "\n\nSymptom: "  # the last paragraph of a record's docstring
_UPSTREAM = "https://github.com/huggingface/transformers/issues"
_LAST_OF_4 = "4.57.6"


def pages():
    return {
        "patches.md": _entries(),
        "symptoms.md": _symptoms(),
        "support.md": support_page.render(results.load()),
        "upstream.md": upstream_page.render(),
    }


def span(releases):
    if releases.fixed_in is None:
        return f"{_series(releases.first)} on"
    major, minor, patch = numbers(releases.fixed_in)
    last = f"{major}.{minor}.{patch - 1}" if patch else f"{major}.{minor - 1}" if minor else _LAST_OF_4
    return last if last in (releases.first, _series(releases.first)) else f"{_series(releases.first)} to {last}"


def _series(release):
    return release.removesuffix(".0")


def _entries():
    sections = []
    for title, names in by_subject(PATCHES).items():
        sections += [f"## {title}", *(_entry(PATCHES[name]) for name in names)]
    return _FRAME.read_text(encoding="utf-8").replace("{patches}", "\n\n".join(sections))


def _entry(patch):
    gap = f" Not covered on {span(patch.not_covered.releases)}." if patch.not_covered else ""
    facts = f"Releases: {span(patch.releases)}.{gap} Effect: `{patch.effect}`. Added in {patch.added_in}."
    for label, links in (
        ("Companions", [f"[`{name}`](#{name})" for name in patch.companions]),
        ("Upstream", [f"[{number}]({_UPSTREAM}/{number})" for number in patch.upstream]),
    ):
        facts += f"\n{label}: {', '.join(links) or 'none'}."
    example = f"```python\n{patch.example}\n```"
    return f"### `{patch.name}`\n\n{example}\n\n{facts}\n\n{_text_and_symptom(patch)[0]}"


def _symptoms():
    lines = [
        "<!-- `nox -s docs` writes this page from the docstrings under genfix/faults/. -->",
        "",
        "# From symptom to patch",
    ]
    for title, names in by_subject(PATCHES).items():
        lines += ["", f"## {title}", "", "| You see | Releases | Patch |", "|---|---|---|"]
        for name in names:
            symptom = " ".join(_text_and_symptom(PATCHES[name])[1].split())
            lines.append(f"| {symptom} | {span(PATCHES[name].releases)} | [`{name}`](patches.md#{name}) |")
    return "\n".join(lines) + "\n"


def _text_and_symptom(patch):
    text, separator, symptom = sys.modules[patch.home].__doc__.strip().rpartition(_SYMPTOM)
    if not separator:
        raise ValueError(f"the docstring of {patch.home} must end with a paragraph that begins with 'Symptom: '")
    return text, symptom


if __name__ == "__main__":
    for name, text in pages().items():
        (ROOT / "docs" / name).write_text(text, encoding="utf-8")
