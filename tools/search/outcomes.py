"""What one call of a program did."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy
import torch

_OUR_FOLDERS = ("/genfix/faults/", "/genfix/support/", "/tools/search/")


class Grade(IntEnum):
    WRONG = 0
    # Two grades for a model that is wrong on this input with no option at all, as with padding on the right.
    UNLIKE_THE_PLAIN_LOOP = 1
    AS_THE_PLAIN_LOOP = 2
    RIGHT = 3


class NotRunnable(Exception):
    """The release lacks the model or the feature, or the architecture does not shrink to a toy."""


@dataclass
class Outcome:
    value: object = None
    error: Exception | None = None
    hits: frozenset = frozenset()
    random_state: bytes = b""
    costs: dict = field(default_factory=dict)
    passes: list = field(default_factory=list)  # Their shapes, which decide how they round.

    def is_identical_to(self, other):
        if self.error or other.error:
            return bool(self.error and other.error)
        return (_bits(self.value), self.random_state) == (_bits(other.value), other.random_state)

    def is_an_error_of_stocks_own(self):
        places = [frame.filename for frame in self._frames()] if self.error else []
        return bool(places) and not any(folder in places[-1] for folder in _OUR_FOLDERS)

    def _frames(self):
        """Without the search's stand-in for a function of torch."""
        return [frame for frame in traceback.extract_tb(self.error.__traceback__) if frame.name != "noted_multinomial"]

    def fingerprint(self):
        """Small, and within one process equal for outcomes that are the same. The hits come first."""
        ending = self.failure() if self.error else hash((repr(_bits(self.value)), self.random_state))
        return self.hits, ending, self.total_costs()

    def failure(self):
        return f"{'stock' if self.is_an_error_of_stocks_own() else 'genfix'} raises {type(self.error).__name__}"

    def total_costs(self):
        return {name: sum(parts) for name, parts in self.costs.items()}

    def __str__(self):
        if not self.error:
            return f"{self.value!r:.300}".replace("\n", " ")
        place = [frame for frame in self._frames() if "/torch/" not in frame.filename]
        return f"{self.error!r:.200} in {place[-1].name}"


class Recorder:
    """The outcomes of a program's calls on one side. An error ends the program, and is its last outcome."""

    def __init__(self, hits, seed=0):
        self.outcomes, self._seed = [], seed
        self._hits, self._before = hits, hits()

    def run(self, program):
        torch.manual_seed(0)
        try:
            with torch.no_grad():
                program()
        except NotRunnable:
            raise
        except Exception as error:
            self._note(error=error)
        return self.outcomes

    def call(self, function, costs=dict, passes=list):
        torch.manual_seed(self._seed + len(self.outcomes))
        value = function()
        self._note(value=value, random_state=torch.get_rng_state().numpy().tobytes(), costs=costs(), passes=passes())
        return value

    def _note(self, **seen):
        # The count runs from the program's start, since some patches act in a constructor.
        hits = frozenset(name for name, count in self._hits().items() if count > self._before[name])
        self.outcomes.append(Outcome(hits=hits, **seen))


def _bits(value):
    if isinstance(value, torch.Tensor):
        return _bits(value.numpy())
    if isinstance(value, numpy.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, Mapping):
        return {name: _bits(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_bits(part) for part in value]
    return repr(value) if isinstance(value, str | int | float | None) else type(value).__name__
