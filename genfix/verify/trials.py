"""Runs a piece of code under one set of patches after another, and finds those behind a difference."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy
import torch

from genfix.engine import companions
from genfix.engine.catalog import PATCHES
from genfix.engine.core import ENGINE
from genfix.engine.report import State
from genfix.interface import hits, patched, status

Patches = frozenset[str]
STOCK: Patches = frozenset()


def seed_all(seed: int) -> None:
    random.seed(seed)
    numpy.random.seed(seed % 2**32)
    torch.manual_seed(seed)


@contextmanager
def trial(patches: Patches, seed: int) -> Iterator[None]:
    """Exactly these patches, and all random streams from the seed. Both are put back afterwards."""
    states = random.getstate(), numpy.random.get_state()
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()  # type: ignore[no-untyped-call]
    with companions.unlogged(), patched(only=patches), torch.random.fork_rng(devices=devices):
        seed_all(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            numpy.random.set_state(states[1])


class Exercise:
    """What the patched runs have come to: the patches whose code ran, and those whose trigger was met."""

    def __init__(self) -> None:
        self.reached = self.triggered = STOCK
        self._hits_before: dict[str, int] = {}
        self._wrappers_run: set[str] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        self._hits_before = hits()
        try:
            with ENGINE.reach.recording() as self._wrappers_run:
                yield
        finally:
            status()  # The wrappers that were on before go back in as they were.
        self.update()

    def update(self) -> None:
        """Takes in what the current recording has seen so far."""
        self.triggered |= {name for name, count in hits().items() if count > self._hits_before[name]}
        self.reached |= self._wrappers_run | self.triggered


def in_effect(patches: Patches) -> Patches:
    """Those that this release needs, and that GENFIX_SKIP allows."""
    import transformers  # noqa: F401 (Until then, every patch is pending.)

    with companions.unlogged(), patched(only=patches) as report:
        return frozenset(name for name, found in report.items() if found.state in (State.APPLIED, State.PENDING))


def fewest(suffice: Callable[[Patches], bool], *guesses: Patches) -> Patches:
    """A set that suffices and has no patch to spare, by dropping halves from the first guess that does, or the last."""
    needed = next((guess for guess in guesses[:-1] if suffice(guess)), guesses[-1])
    groups = [sorted(needed)]
    while groups:
        group = groups.pop()
        if suffice(needed - set(group)):
            needed -= set(group)
        elif len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
    return needed


def in_order(patches: Patches) -> list[str]:
    return [name for name in PATCHES if name in patches]
