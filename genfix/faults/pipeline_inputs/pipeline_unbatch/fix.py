"""`PipelineIterator.loader_batch_item` indexes each output of a batch by the input's number, even a dict.

That raises `KeyError: 0`. From 4.52 to 5.22, the text-generation pipeline makes such a dict itself when scores are
asked for. The patch splits nested values, and leaves to stock those that it splits correctly.
"""

from collections import UserDict
from collections.abc import Iterator, Mapping, Sized
from typing import Any

from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.proxies import PicklableWrapper


def init_iterator(stock: Stock, self: Any, /, **call: Any) -> None:
    stock(self, **call)
    if self.loader_batch_size is not None:
        self.infer = CountableOutputs(self.infer)


def loader_batch_item(stock: Stock, self: Any) -> Any:
    batch, index, count = self._loader_batch_data, self._loader_batch_index, self.loader_batch_size
    if not isinstance(batch, Mapping):
        return stock(self)
    # The keys are remembered, because a short last batch may happen to have as many rows as a value has layers.
    misread_keys = vars(self).get("_misread_keys")
    if index == 0 or misread_keys is None:
        rows = _count(batch) or count  # An earlier short batch may have lowered `count`.
        found = {key for key, value in batch.items() if _stock_misreads(key, value, count, rows)}
        misread_keys = self._misread_keys = found.union(misread_keys or ())
    if not misread_keys or not (keys := misread_keys & batch.keys()):
        return stock(self)
    hit(__name__)
    self._loader_batch_data = _replaced(batch, dict.fromkeys(keys, range(count)))
    try:
        item = stock(self)
    finally:
        self._loader_batch_data = batch
    for key in keys:  # Stock gives a model's output as a tuple.
        item[key] = _cut(batch[key].to_tuple() if hasattr(batch[key], "to_tuple") else batch[key], index, count)
    return item


class CountableOutputs(PicklableWrapper):
    """Stock counts a batch's inputs by the first output, and fails if that is nested or None."""

    def __call__(self, inputs: Any, /, **options: Any) -> Any:
        count = _count(inputs)  # The function may pop values from its inputs.
        batch = self.function(inputs, **options)
        if not isinstance(batch, Mapping) or not batch:
            return batch
        if len(batch) > 1 and _has_too_few_layers(batch.get("past_key_values"), count or 0):
            hit(__name__)
            kind: Any = type(batch)
            batch = kind({key: value for key, value in batch.items() if key != "past_key_values"})
        if "sequences" in batch and any(_stock_misreads(k, v, count or 1, count or 1) for k, v in batch.items()):
            _refuse_padded_decoder_prompts(inputs)
        key, first = next(iter(batch.items()))
        if first is None or isinstance(first, Mapping | tuple):
            count = count or _count(batch) or next((len(array) for array in _arrays(batch)), None)
            if count:  # Stock counts and splits a list with one entry for each input correctly.
                hit(__name__)
                return _replaced(batch, {key: [_cut(first, index, count) for index in range(count)]})
        return batch


def _has_too_few_layers(cache: Any, count: int) -> bool:
    """Before 4.56, stock gives input i layer i of a cache, and raises if there is none. Later it drops the cache."""
    return hasattr(cache, "get_seq_length") and isinstance(cache, Sized) and len(cache) < count


def _refuse_padded_decoder_prompts(inputs: Any) -> None:
    """Stock pads decoder prompts with zeros and gives no mask. Only its crash keeps it from returning wrong answers."""
    prompts: Any = inputs.get("decoder_input_ids") if isinstance(inputs, Mapping) else None
    if _is_array(prompts) and "decoder_attention_mask" not in inputs and 0 < (prompts[:, -1] == 0).sum() < len(prompts):
        hit(__name__)
        raise ValueError(
            "the decoder prompts of this batch (a document pipeline's questions) differ in length, and the model "
            "would read their padding as text; pass batch_size=1, or batch questions of one length"
        )


def _count(batch: Any) -> int | None:
    values = batch.values() if isinstance(batch, Mapping) else ()
    return next((len(value) for value in values if isinstance(value, list) or _is_array(value)), None)


def _stock_misreads(key: Any, value: Any, count: int, rows: int) -> bool:
    if key in CACHE_KEYS:
        return False
    if hasattr(value, "to_tuple"):
        return any(isinstance(part, tuple | list) for part in value.to_tuple())
    if isinstance(value, Mapping):
        return not all(index in value for index in range(count))
    if _is_array(value):
        return len(value) > rows == count and len(value) % count == 0
    # Pipelines batch anything but arrays as a list with one entry for each input.
    if not isinstance(value, tuple | list) or (isinstance(value, list) and len(value) == count):
        return False
    if not _has_rows(value, count):
        return False
    # Stock handles only a flat tuple of layers.
    if isinstance(value, tuple) and key in ("hidden_states", "attentions"):
        return not _is_array(value[0])
    return len(value) != count or all(array.ndim > 1 or len(array) == count for array in _arrays(value))


def _replaced(batch: Any, values: dict[Any, Any]) -> Any:
    return type(batch)({**batch, **values})


def _cut(value: Any, index: int, count: int) -> Any:
    """The part of a value that belongs to input `index`. A value without a batch dimension goes to every input."""
    if isinstance(value, Mapping):
        parts = {key: _cut(part, index, count) for key, part in value.items()}
        kind: Any = type(value) if isinstance(value, UserDict) or hasattr(value, "to_tuple") else dict
        return kind(parts)
    if isinstance(value, tuple) or (isinstance(value, list) and _has_rows(value, count)):
        items = [_cut(part, index, count) for part in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, list) and len(value) == count:
        return value[index]
    if (isinstance(value, list) or _is_array(value)) and len(value) % count == 0:
        rows = len(value) // count
        return value[index * rows : (index + 1) * rows]
    return value


def _has_rows(value: Any, count: int) -> bool:
    """Whether a container holds whole-batch arrays, as against one entry for each input."""
    lengths = [len(array) for array in _arrays(value)]
    return bool(lengths) and all(length % count == 0 for length in lengths)


def _arrays(value: Any) -> Iterator[Any]:
    if _is_array(value):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _arrays(part)


def _is_array(value: Any) -> bool:
    return getattr(value, "ndim", 0) > 0
