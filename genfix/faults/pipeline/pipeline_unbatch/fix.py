"""A pipeline indexes each value of a batch's outputs by the input's number, also a dict: `KeyError: 0`.

From 4.52 to 5.22 the text-generation pipeline makes such a dict itself when scores are asked for
(upstream report 50209). The patch cuts such values itself, and leaves to stock those that it splits
rightly. It can go when upstream's iterator descends into containers.
"""

from collections import UserDict
from collections.abc import Iterator, Mapping, Sized
from typing import Any

from genfix.faults.cache_keys import CACHE_KEYS
from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.views import Detour


def init_iterator(stock: Stock, self: Any, /, **call: Any) -> None:
    stock(self, **call)
    if self.loader_batch_size is not None:
        self.infer = Measurable(self.infer)


def take_item(stock: Stock, self: Any) -> Any:
    batch, index, count = self._loader_batch_data, self._loader_batch_index, self.loader_batch_size
    if not isinstance(batch, Mapping):
        return stock(self)
    # A value once seen to hold layers or steps still does when a ragged batch happens to match its length.
    misread_keys = vars(self).get("_misread_keys")
    if index == 0 or misread_keys is None:
        rows = _count(batch) or count  # more than `count` if an earlier short batch has lowered that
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


class Measurable(Detour):
    """Stock counts a batch's inputs by the first output, and fails if that is nested or None."""

    def __call__(self, inputs: Any, /, **options: Any) -> Any:
        count = _count(inputs)  # now, as the function may take things out of its inputs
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
            if count:  # A list with one entry for each input is what stock counts and splits rightly.
                hit(__name__)
                return _replaced(batch, {key: [_cut(first, index, count) for index in range(count)]})
        return batch


def _has_too_few_layers(cache: Any, count: int) -> bool:
    """Before 4.56, stock gives input i layer i of a cache, and raises if there is none. Later it drops the cache."""
    return hasattr(cache, "get_seq_length") and isinstance(cache, Sized) and len(cache) < count


def _refuse_padded_decoder_prompts(inputs: Any) -> None:
    """Stock pads them with zeros and gives no mask. Its crash on such a batch is all that hides the wrong answers."""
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
    # A list with an entry for each input is how pipelines batch what is no array.
    if not isinstance(value, tuple | list) or (isinstance(value, list) and len(value) == count):
        return False
    if not _has_rows(value, count):
        return False
    if isinstance(value, tuple) and key in ("hidden_states", "attentions"):  # Stock drops what is deeper than layers.
        return not _is_array(value[0])
    return len(value) != count or all(array.ndim > 1 or len(array) == count for array in _arrays(value))


def _replaced(batch: Any, values: dict[Any, Any]) -> Any:
    return type(batch)({**batch, **values})


def _cut(value: Any, index: int, count: int) -> Any:
    """Input `index`'s share of a value. What has no rows to share out goes to every input."""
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
