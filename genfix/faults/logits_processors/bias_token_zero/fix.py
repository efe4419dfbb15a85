"""`SequenceBiasLogitsProcessor` wants ids above 0 in a list, but from 0 on in a dict, to which it converts the list."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def init_processor(stock: Stock, self: Any, sequence_bias: Any) -> None:
    if (
        isinstance(sequence_bias, list)
        and all(map(_is_a_pair, sequence_bias))
        and any(0 in ids for ids, _ in sequence_bias)
    ):
        hit(__name__)
        sequence_bias = {tuple(ids): bias for ids, bias in sequence_bias}
    stock(self, sequence_bias)


def _is_a_pair(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], list)
