"""Prints the results of `genfix compare`: as text while they come, or as JSON at the end."""

import json
import os
import sys
import time
from collections import Counter
from typing import TYPE_CHECKING, Any

from genfix.cli.common import versions
from genfix.cli.terminal import complain, escape, progress
from genfix.verify.prompts import Prompt

if TYPE_CHECKING:
    from genfix.verify.comparison import Result

_SCOPE = "This exercises generate(), and so not the pipeline's and the streamer's patches."
_UNREPEATABLE = (
    "A run does not repeat itself, so the comparison has stopped and blames no patch. "
    "Leave times, ids and stored state out of the results, or use a deterministic device."
)
_MARK = "[>>]"
_SECONDS_BETWEEN_LOG_LINES = 10


class Printer:
    def __init__(self, total: int, as_json: bool, base: list[str], against: str | None) -> None:
        self._base, self._against = base, against
        self._labels = ("earlier" if against else "base" if base else "stock", "patched")
        self.changed = 0
        self.function: str | None = None
        self.reached: list[str] = []
        self.unreached: list[str] = []
        self._raised = self._raised_on_both_sides = 0
        self._logged_at: float | None = None
        self.total = total
        self.done = 0
        self._padding_only = 0
        self._patches: Counter[str] = Counter()
        self._padding_patches: Counter[str] = Counter()
        self._stock_repeats: bool | None = None
        self._entries: list[dict[str, Any]] | None = [] if as_json else None

    def show_progress(self, batch_size: int) -> None:
        self._show(
            f"{self.done}/{self.total} prompts, {self.changed} changed",
            is_start=self._logged_at is None and self.total > batch_size,
        )

    def show_run(self, number: int, done: int, total: int) -> None:
        sides = ("with genfix",) if self._against else ("the baseline", "with genfix")
        purpose = sides[number - 1] if number <= len(sides) else "finding the cause"
        self._show(f"run {number} of {self.function}, {purpose}: {done}/{total} prompts", is_start=done == 0)

    def _show(self, text: str, *, is_start: bool) -> None:
        """Where there is no terminal, a long run logs a line at its start, and then every few seconds."""
        progress(text)
        self._logged_at = self._logged_at or time.monotonic()
        is_due = is_start or time.monotonic() - self._logged_at > _SECONDS_BETWEEN_LOG_LINES
        if is_due and not sys.stderr.isatty():
            self._logged_at = time.monotonic()
            complain(text)

    def is_clear(self) -> bool:
        is_compared = bool(self.reached or self._against)
        return is_compared and not self.changed and not self._raised and self._stock_repeats is not False

    def has_only_errors(self) -> bool:
        return self._raised_on_both_sides == self.done

    def add(self, results: list[tuple[Prompt, "Result"]], stock_repeats: bool | None) -> None:
        if stock_repeats is False:
            complain(_UNREPEATABLE)
        self._stock_repeats = stock_repeats
        for prompt, result in results:
            self.done += 1
            self.changed += result.is_changed
            self._raised += bool(result.patched.error)
            self._raised_on_both_sides += bool(result.patched.error and result.stock.error)
            self._padding_only += bool(result.padding_patches)
            self._patches.update(result.patches)
            self._padding_patches.update(result.padding_patches)
            if self._entries is not None:
                self._entries.append(_entry(prompt, result))
            elif result.is_changed or result.patched.error:
                progress()
                print(_describe(prompt, result, self._labels), end="\n\n", flush=True)

    def finish(self, interrupted: bool) -> None:
        progress()
        scope = f"This exercises {self.function}." if self.function else _SCOPE
        if self.done and self.has_only_errors():
            complain(f"{self.function} raises on every prompt, with and without genfix, so nothing was compared")
        elif self.unreached and not self.reached and not self._against:
            subject = self.function or "generate()"
            complain(f"none of the selected patches acts on {subject} in this run")
        if self._entries is not None:
            summary = {
                "prompts": self.done,
                "changed": self.changed,
                "patches": self._patches,
                "padding_only": self._padding_only,
                "padding_patches": self._padding_patches,
                "stock_repeats": self._stock_repeats,
                "interrupted": interrupted,
                "scope": scope,
                "raised": self._raised,
                "reached": self.reached,
                "unreached": self.unreached,
                "base": self._base,
                "against": self._against,
            }
            found = versions(may_import=False)  # Importing torch again after Ctrl-C broke off its import can crash.
            print(json.dumps({"versions": found, "summary": summary, "results": self._entries}, indent=2))
            return
        print(scope)
        if self.unreached:
            count = f"{len(self.unreached)} of {len(self.reached + self.unreached)}"
            print(f"Not reached, and so not compared: {count} patches. --json names them.")
        if self._raised:
            print(f"{self._raised} of {self.done} raise with genfix.")
        if self._stock_repeats is False:
            print(_UNREPEATABLE)
        elif interrupted:
            print(f"Interrupted after {self.done} of {self.total} prompts.")
        if self._padding_only:
            print(f"Only the padding ids differ in {self._padding_only} of {self.done}{_tally(self._padding_patches)}")
        unproven = "" if self.reached or interrupted or self._against else ", but the run reached no selected patch"
        print(f"{self.changed} of {self.done} outputs change{_tally(self._patches)}{unproven}")


def _tally(counts: Counter[str]) -> str:
    return ": " + ", ".join(f"{name} {count}" for name, count in counts.most_common()) if counts else ""


def _entry(prompt: Prompt, result: "Result") -> dict[str, Any]:
    return {
        "line": prompt.line,
        "prompt": prompt.content,
        "stock": result.stock.value,
        "patched": result.patched.value,
        "patched_digest": result.patched.hidden_contents,
        "changed": result.is_changed,
        "patches": result.patches,
        "padding_patches": result.padding_patches,
        "stock_error": result.stock.error,
        "patched_error": result.patched.error,
    }


def _describe(prompt: Prompt, result: "Result", labels: tuple[str, str]) -> str:
    content = prompt.content if isinstance(prompt.content, str) else json.dumps(prompt.content, ensure_ascii=False)
    lines = [f"line {prompt.line}: {content}"]
    if result.stock.error or result.patched.error:
        for label, output in zip(labels, (result.stock, result.patched), strict=True):
            lines += [f"  {label:9}{text}" for text in output.texts or [f"raises {output.error}"]]
    for before, after in zip(result.stock.texts, result.patched.texts, strict=False):
        if before != after:
            same = os.path.commonprefix([before, after])  # noqa: RUF071 (these are no paths)
            lines += [
                f"  {label:9}{same}{_MARK}{t[len(same) :]}" for label, t in zip(labels, (before, after), strict=True)
            ]
    if result.patches:
        lines.append(f"  {'by':9}{', '.join(result.patches)}")
    return "\n".join(map(escape, lines))
