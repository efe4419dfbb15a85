"""Finds, on the device, the rows whose last token completes a stop string.

`StopStringCriteria` cannot serve: 4.40 lacks it, to 5.11 it misses split characters, and it reads the
whole vocabulary again at each call.
"""

import threading
from collections import defaultdict
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from genfix.patches.token_bytes import TokenBytes

_TABLES_FOR_EACH_TOKENIZER = 8
_builders: "WeakKeyDictionary[Any, tuple[int, Any]]" = WeakKeyDictionary()
_lock = threading.Lock()


class StopMatcher:
    """A stopping criterion. For each string, an automaton over tokens counts the bytes matched so far."""

    def __init__(self, tokenizer: Any, strings: tuple[str, ...], device: torch.device) -> None:
        with _lock:
            if _builders.get(tokenizer, (None,))[0] != len(tokenizer):  # Tokens may have been added since.
                build = partial(_automaton, TokenBytes(tokenizer).vocabulary())
                _builders[tokenizer] = len(tokenizer), lru_cache(_TABLES_FOR_EACH_TOKENIZER)(build)
            automaton = _builders[tokenizer][1]
        automata = [automaton(string.encode()) for string in strings]
        self._automata = [(moves.to(device), completes.to(device)) for moves, completes in automata]

    def __call__(self, input_ids: Tensor, scores: Any, **options: Any) -> Tensor:
        stopped = input_ids.new_zeros(input_ids.shape[0], dtype=torch.bool)
        for moves, completes in self._automata:
            length, unknown = moves.shape[0], moves.shape[1] - 1
            *earlier, last = input_ids[:, -length:].clamp(max=unknown).unbind(dim=1)
            matched = torch.zeros_like(last)
            for tokens in earlier:
                matched = moves[matched, tokens]
            stopped = stopped | completes[matched, last]
        return stopped


def _automaton(vocabulary: dict[int, bytes], stop: bytes) -> tuple[Tensor, Tensor]:
    """By bytes matched and token: the bytes matched after it, and whether it completes `stop`."""
    prefixes = [stop[:length] for length in range(len(stop))]

    def overlap(text: bytes) -> int:
        return next(len(prefix) for prefix in reversed(prefixes[: len(text) + 1]) if text.endswith(prefix))

    pieces = [vocabulary.get(index, b"\xff") for index in range(max(vocabulary) + 2)]  # No UTF-8 text has 0xFF.
    moves = torch.tensor([overlap(piece) if piece[-1:] in stop else 0 for piece in pieces]).repeat(len(stop), 1)
    completes = torch.tensor([stop in piece for piece in pieces]).repeat(len(stop), 1)
    # Only a token that can continue a match, or that is empty, depends on what came before it.
    by_first_byte = defaultdict(list)
    for index, piece in enumerate(pieces):
        by_first_byte[piece[:1]].append(index)
    rests = [stop[len(prefix) :] for prefix in prefixes]
    continuing = [[i for i in by_first_byte[r[:1]] if r.startswith(pieces[i][: len(r)])] for r in rests]
    for matched, prefix in enumerate(prefixes[1:], start=1):
        begun = [len(p) for p in prefixes[1:] if prefix.endswith(p)]
        indices = sorted({*by_first_byte[b""], *(index for length in begun for index in continuing[length])})
        moves[matched, indices] = torch.tensor([overlap(prefix + pieces[i]) for i in indices], dtype=torch.long)
        completes[matched, indices] = torch.tensor([stop in prefix + pieces[i] for i in indices], dtype=torch.bool)
    return moves, completes
