"""Finds, on the device, the rows whose last token completes a stop string.

`StopStringCriteria` cannot serve: 4.40 lacks it, to 5.11 it misses split characters, and it reads the
whole vocabulary again at each call.
"""

from itertools import accumulate
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from genfix.support.token_bytes import TokenBytes

_NO_TEXT = b"\xff"  # No UTF-8 text has this byte.
# No lock, which a fork could leave held: threads that race only build the same table twice.
_vocabularies: "WeakKeyDictionary[Any, Vocabulary]" = WeakKeyDictionary()


class Vocabulary:
    """The bytes of all tokens, end to end. Entry 0 is for unknown ids, and entry i + 1 for id i."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer_size = _size_of(tokenizer)
        by_id = TokenBytes(tokenizer).vocabulary()
        pieces = [_NO_TEXT, *(by_id.get(index, _NO_TEXT) for index in range(max(by_id) + 1))]
        self._bytes = bytearray().join(pieces)
        self.text = torch.frombuffer(self._bytes, dtype=torch.uint8)
        self.lengths = torch.tensor([len(piece) for piece in pieces])
        self.starts = torch.tensor([0, *accumulate(map(len, pieces))])
        self.longest = max(map(len, pieces))

    @classmethod
    def of(cls, tokenizer: Any) -> "Vocabulary":
        known = _vocabularies.get(tokenizer)
        if known is None or known.tokenizer_size != _size_of(tokenizer):  # Tokens may have been added since.
            known = _vocabularies[tokenizer] = cls(tokenizer)
        return known

    def bytes_of(self, token_id: int) -> bytes:
        start, end = self.starts[token_id + 1 : token_id + 3].tolist()
        return bytes(self._bytes[start:end])


def _size_of(tokenizer: Any) -> int:
    """A number that rises when a token is added. len() of a fast tokenizer copies its whole vocabulary."""
    return len(tokenizer.get_added_vocab() if getattr(tokenizer, "is_fast", False) else tokenizer)


class StopMatcher:
    """A stopping criterion. It gathers the last bytes of each row, newest first, and compares them with each string."""

    def __init__(self, tokenizer: Any, strings: tuple[str, ...], device: torch.device) -> None:
        vocabulary, stops = Vocabulary.of(tokenizer), [string.encode() for string in strings]
        self._longest_token, self._longest_stop = vocabulary.longest, max(map(len, stops), default=1)
        backwards = [torch.tensor(list(reversed(stop)), dtype=torch.uint8) for stop in stops]
        distances = torch.arange(self._longest_token + self._longest_stop - 1)
        tables = (vocabulary.text, vocabulary.starts, vocabulary.lengths, distances, *backwards)
        self._tables = [table.to(device) for table in tables]

    def __call__(self, input_ids: Tensor, scores: Any, **options: Any) -> Tensor:
        text, starts, lengths, distances, *stops = (table.to(input_ids.device) for table in self._tables)
        # Newest first, and then an unknown token for all that lies before. Some tokens have no bytes.
        entries = torch.nn.functional.pad(input_ids[:, -2 * self._longest_stop :].flip(1) + 1, (0, 1))
        entries = entries.masked_fill((entries < 0) | (entries >= len(lengths)), 0)
        reaches = lengths[entries].cumsum(dim=1)
        owners = torch.searchsorted(reaches, distances.repeat(len(entries), 1), right=True)
        places = (starts[entries] + reaches - 1).gather(1, owners.clamp(max=entries.shape[1] - 1)) - distances
        ending = text[places.clamp(min=0)]

        in_last_token = distances[: self._longest_token] < reaches[:, :1]
        found = torch.zeros_like(in_last_token)
        for stop in stops:
            found = found | (ending.unfold(1, len(stop), 1)[:, : self._longest_token] == stop).all(dim=2)
        return (found & in_last_token).any(dim=1)
