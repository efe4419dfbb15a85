"""Prints the results of `genfix compare`: as text while they come, or as JSON at the end."""

import json
import os
import sys
import textwrap
import time
from collections import Counter
from typing import TYPE_CHECKING, Any

from genfix.cli.common import versions
from genfix.cli.terminal import complain, escape, progress
from genfix.verify.prompts import Prompt
from genfix.verify.values import as_json

if TYPE_CHECKING:
    from genfix.verify.comparison import Output, Result

_SCOPE = "This exercises generate(), and so not the pipeline's and the streamer's patches."
_UNREPEATABLE = "Stock does not repeat itself on this device, so a change may be noise and not the work of genfix."
_MARK = "[>>]"
_SECONDS_BETWEEN_LOG_LINES = 10


class Printer:
    def __init__(self, total: int, as_json: bool) -> None:
        self.changed = 0
        self.function: str | None = None
        self.reached: list[str] = []
        self.unreached: list[str] = []
        self._raised = 0
        self._logged_at: float | None = None
        self._total = total
        self.done = 0
        self._padding_only = 0
        self._patches: Counter[str] = Counter()
        self._padding_patches: Counter[str] = Counter()
        self._stock_repeats: bool | None = None
        self._entries: list[dict[str, Any]] | None = [] if as_json else None

    def show_progress(self) -> None:
        progress(text := f"{self.done}/{self._total} prompts, {self.changed} changed")
        self._logged_at = self._logged_at or time.monotonic()
        if not sys.stderr.isatty() and time.monotonic() - self._logged_at > _SECONDS_BETWEEN_LOG_LINES:
            self._logged_at = time.monotonic()
            complain(text)

    def is_clear(self) -> bool:
        return bool(self.reached) and not self.changed and not self._raised

    def add(self, prompts: list[Prompt], results: list["Result"], stock_repeats: bool | None) -> None:
        if stock_repeats is False and self._stock_repeats is None:
            complain(_UNREPEATABLE)
        self._stock_repeats = stock_repeats
        for prompt, result in zip(prompts, results, strict=True):
            self.done += 1
            self.changed += result.is_changed
            self._raised += bool(result.patched.error)
            self._padding_only += bool(result.padding_patches)
            self._patches.update(result.patches)
            self._padding_patches.update(result.padding_patches)
            if self._entries is not None:
                self._entries.append(_entry(prompt, result))
            elif result.is_changed or result.patched.error:
                progress()
                print(_describe(prompt, result), end="\n\n", flush=True)

    def finish(self, interrupted: bool) -> None:
        progress()
        scope = f"This exercises {self.function}." if self.function else _SCOPE
        if self.unreached and not self.reached:
            subject = self.function or "generate()"
            complain(f"none of the selected patches acts on {subject} in this run: {', '.join(self.unreached)}")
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
            }
            found = versions(may_import=False)  # Importing torch again after Ctrl-C broke off its import can crash.
            print(json.dumps({"versions": found, "summary": summary, "results": self._entries}, indent=2))
            return
        print(scope)
        if self.unreached:
            print(
                textwrap.fill(
                    f"Not reached, and so not compared: {', '.join(self.unreached)}.", 120, break_on_hyphens=False
                )
            )
        if self._raised:
            print(f"{self._raised} of {self.done} raise with genfix.")
        if self._stock_repeats is False:
            print(_UNREPEATABLE)
        if interrupted:
            print(f"Interrupted after {self.done} of {self._total} prompts.")
        if self._padding_only:
            print(f"Only the padding ids differ in {self._padding_only} of {self.done}{_tally(self._padding_patches)}")
        unproven = "" if self.reached or interrupted else ", but the run reached no selected patch"
        print(f"{self.changed} of {self.done} outputs change{_tally(self._patches)}{unproven}")


def _tally(counts: Counter[str]) -> str:
    return ": " + ", ".join(f"{name} {count}" for name, count in counts.most_common()) if counts else ""


def _entry(prompt: Prompt, result: "Result") -> dict[str, Any]:
    def text(output: "Output") -> Any:
        if output.value is not None:
            return as_json(output.value[0])
        return None if output.error else output.texts[0] if len(output.texts) == 1 else list(output.texts)

    return {
        "line": prompt.line,
        "prompt": prompt.content,
        "stock": text(result.stock),
        "patched": text(result.patched),
        "changed": result.is_changed,
        "patches": result.patches,
        "padding_patches": result.padding_patches,
        "stock_error": result.stock.error,
        "patched_error": result.patched.error,
    }


def _describe(prompt: Prompt, result: "Result") -> str:
    content = prompt.content if isinstance(prompt.content, str) else json.dumps(prompt.content, ensure_ascii=False)
    lines = [f"line {prompt.line}: {content}"]
    if result.stock.error or result.patched.error:
        for label, output in (("stock", result.stock), ("patched", result.patched)):
            lines += [f"  {label:9}{text}" for text in output.texts or [f"raises {output.error}"]]
    for before, after in zip(result.stock.texts, result.patched.texts, strict=False):
        if before != after:
            same = os.path.commonprefix([before, after])  # noqa: RUF071 (these are no paths)
            lines += [
                f"  {label:9}{same}{_MARK}{t[len(same) :]}" for label, t in (("stock", before), ("patched", after))
            ]
    if result.is_changed:
        lines.append(f"  {'by':9}{', '.join(result.patches) or 'no patch'}")
    return "\n".join(map(escape, lines))
