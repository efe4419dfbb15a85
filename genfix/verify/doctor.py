"""Runs each patch's demonstrations on this install, stock and then patched, and judges by what happened."""

import importlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

import torch

from genfix.engine import companions
from genfix.engine.catalog import PATCHES
from genfix.engine.problems import one_line
from genfix.engine.report import PatchStatus, State
from genfix.interface import patched, status
from genfix.toys.demonstration import Demonstration, NotInThisRelease, demonstrations_of


class Verdict(str, Enum):
    """From best to worst. A patch has the worst verdict of its checks."""

    NOT_AFFECTED = "not affected"
    SKIPPED = "skipped"
    FIXED = "fixed"
    NOT_COVERED = "not-covered"
    STILL_WRONG = "still wrong"
    MADE_WORSE = "made worse"


@dataclass(frozen=True)
class Check:
    title: str
    stock: Any
    patched: Any
    right: Any
    verdict: Verdict
    skipped_because: str | None = None


@dataclass(frozen=True)
class Finding:
    patch: str
    status: PatchStatus
    checks: list[Check]

    @property
    def verdict(self) -> Verdict:
        return max((check.verdict for check in self.checks), key=list(Verdict).index)

    @property
    def is_wrong(self) -> bool:
        return self.verdict in (Verdict.STILL_WRONG, Verdict.MADE_WORSE)


def examine(names: frozenset[str], beside: frozenset[str] = frozenset()) -> Iterator[Finding]:
    """A finding for each of `names`, which are on together, and with those `beside` them, in the patched runs."""
    for name, patch in PATCHES.items():
        if name in names:
            obstacles = [(d, _missing_package(d)) for d in demonstrations_of(patch)]
            demonstrations = [demonstration for demonstration, obstacle in obstacles if obstacle is None]
            with patched(only=[]):
                stock = [_observe(demonstration.observe) for demonstration in demonstrations]
                right = [_observe(d.right) if callable(d.right) else d.right for d in demonstrations]
            with companions.unlogged(), patched(only=names | beside):
                with_patches = [_observe(demonstration.observe) for demonstration in demonstrations]
                patch_status = status()[name]
            checks = [
                _judge(*row, patch_status.state) for row in zip(demonstrations, stock, with_patches, right, strict=True)
            ]
            checks += [Check(d.title, None, None, None, Verdict.SKIPPED, reason) for d, reason in obstacles if reason]
            yield Finding(name, patch_status, checks)


def _missing_package(demonstration: Demonstration) -> str | None:
    for package in demonstration.needs:
        try:
            importlib.import_module(package)
        except Exception as error:  # One that was built for another torch raises all sorts.
            return f"it needs {package}, which cannot be imported ({one_line(error):.100})"
    return None


def _observe(function: Callable[[], Any]) -> Any:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        try:
            return function()
        except Exception as error:
            return error


def _judge(demonstration: Demonstration, stock: Any, with_patches: Any, right: Any, state: State) -> Check:
    was_right, is_right = (
        isinstance(value, NotInThisRelease) or _agree(value, right) for value in (stock, with_patches)
    )
    if state is State.NOT_COVERED and isinstance(stock, NotInThisRelease):  # The toy does not run, so nothing is shown.
        verdict = Verdict.NOT_COVERED
    elif is_right:
        verdict = Verdict.NOT_AFFECTED if was_right else Verdict.FIXED
    elif was_right:
        verdict = Verdict.MADE_WORSE
    else:
        verdict = Verdict.NOT_COVERED if state is State.NOT_COVERED else Verdict.STILL_WRONG
    return Check(demonstration.title, _for_display(stock), _for_display(with_patches), _for_display(right), verdict)


def _agree(value: Any, right: Any) -> bool:
    if isinstance(value, list) and isinstance(right, list):
        return len(value) == len(right) and all(map(_agree, value, right))
    if isinstance(value, float) and isinstance(right, float):
        return math.isclose(value, right, abs_tol=1e-3)
    return bool(value == right)


def _for_display(value: Any) -> Any:
    if isinstance(value, Exception):
        return f"({value})" if isinstance(value, NotInThisRelease) else f"raises {one_line(value):.100}"
    if isinstance(value, float):
        return round(value, 3) if math.isfinite(value) else str(value)
    return [_for_display(item) for item in value] if isinstance(value, list) else value
