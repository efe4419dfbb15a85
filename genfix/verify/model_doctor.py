"""Runs the laws on the user's own model, stock and patched."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from genfix.engine.problems import one_line
from genfix.verify.model_laws import LAWS, Law, NotApplicable, Probe
from genfix.verify.picture_laws import PICTURE_LAWS, PictureProbe
from genfix.verify.trials import STOCK, Exercise, Patches, fewest, in_effect, in_order, trial
from genfix.verify.whisper_laws import WHISPER_LAWS, WhisperProbe

RIGHT, CORRECTED, RAISES, WRONG, NOT_APPLICABLE = "right", "corrected", "raises", "silently wrong", "not applicable"
# The error that rounding alone may cause. docs/interface.md has the measurements.
_TOLERANCES = {torch.float16: 0.02, torch.bfloat16: 0.1}
_FULL_PRECISION = 1e-3


@dataclass(frozen=True)
class Observation:
    outcome: str
    error: float | None = None  # It is the error of the scores, as a share of their spread.
    message: str | None = None


@dataclass(frozen=True)
class LawFinding:
    law: Law
    stock: Observation
    patched: Observation
    patches: list[str]

    @property
    def verdict(self) -> str:
        return CORRECTED if self.patched.outcome == RIGHT != self.stock.outcome else self.patched.outcome

    @property
    def is_wrong(self) -> bool:
        return self.verdict == WRONG or (self.stock.outcome, self.verdict) == (RIGHT, RAISES)


def tolerance_for(model: Any) -> float:
    return _TOLERANCES.get(model.dtype, _FULL_PRECISION)


def examine_model(model: Any, names: Patches, processor: Any = None) -> Iterator[LawFinding]:
    """With a processor, the model is one that sees."""
    probe: Probe | PictureProbe | WhisperProbe
    laws: tuple[Law, ...]
    if processor is not None:
        probe, laws = PictureProbe(model, processor), PICTURE_LAWS
    elif model.config.model_type == "whisper":
        probe, laws = WhisperProbe(model), WHISPER_LAWS
    else:
        probe, laws = Probe(model), LAWS
    patches = in_effect(names)
    return (_examine(law, probe, patches, tolerance_for(model)) for law in laws)


def _examine(law: Law, probe: Any, patches: Patches, tolerance: float) -> LawFinding:
    @cache
    def observe(selection: Patches) -> Observation:
        with trial(selection, seed=0):
            try:
                error = law.check(probe)
            except NotApplicable as reason:
                return Observation(NOT_APPLICABLE, message=str(reason))
            except Exception as failure:
                return Observation(RAISES, message=f"{one_line(failure):.200}")
        return Observation(RIGHT if error <= tolerance else WRONG, error if math.isfinite(error) else None)

    stock, exercise = observe(STOCK), Exercise()
    with exercise.recording():
        with_patches = observe(patches)
    needed = STOCK
    if with_patches.outcome == RIGHT != stock.outcome:
        needed = fewest(lambda some: observe(some).outcome == RIGHT, exercise.triggered, patches)
    return LawFinding(law, stock, with_patches, in_order(needed))
