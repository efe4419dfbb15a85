"""From 5.0, the first pass beside a filled cache gets all of the call's pictures, and only the new tokens.

The model then raises, as the features outnumber the placeholders, or shows an earlier picture in a new one's place. The
patch leaves out those that are cached. From 5.18 it does so before generate() encodes them, where it can.
"""

from contextvars import ContextVar
from functools import partial
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_batch_size, cache_in, holds_only_attention
from genfix.support.cache.empty_slots import drafts_misread_a_static_cache
from genfix.support.cache.probe import begins_with_the_cached_tokens
from genfix.support.default_processors import rows_per_input
from genfix.support.hits import hit
from genfix.support.multimodal.encoded import feature_counts
from genfix.support.multimodal.inputs import encoded_media_by_modality, placeholder_masks, raw_media_by_modality
from genfix.support.multimodal.second_faults import misreads_the_turn
from genfix.support.multimodal.turns import Given, Turn, must_read_again, turn_of
from genfix.support.multimodal.uncached import decode_with_new_media
from genfix.support.ownership import Stock
from genfix.support.recurrent_models import ignores_cached_state, is_recurrent
from genfix.support.switched_on import is_on

_has_an_assistant: ContextVar[bool] = ContextVar("genfix_picture_history", default=False)


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    turn = turn_of(self, input_ids, call, call["generation_config"])
    if (
        turn is None
        or set(turn.given.values()) <= {Given.NEW_ONLY}
        or _has_a_second_fault(self, input_ids, call, call["generation_config"], turn)
    ):
        return stock(self, input_ids, **call)
    return decode_with_new_media(stock, self, input_ids, call, turn, {}, partial(hit, __name__))


def generate(stock: Stock, self: Any, /, **call: Any) -> Any:
    """Only notes an assistant. It has no cache, and so needs the earlier pictures."""
    if call.get("assistant_model") is None:
        return stock(self, **call)
    token = _has_an_assistant.set(True)
    try:
        return stock(self, **call)
    finally:
        _has_an_assistant.reset(token)


def encode_media(stock: Stock, self: Any, /, inputs_tensor: Tensor, model_kwargs: dict[str, Any], **call: Any) -> Any:
    config = call["generation_config"]
    turn = turn_of(self, inputs_tensor, model_kwargs, config)
    if (
        turn is None
        or not turn.has_cached_items
        or Given.UNKNOWN in turn.given.values()
        or _may_need_the_earlier_pictures(self, inputs_tensor, model_kwargs, config, turn)
        or _has_a_second_fault(self, inputs_tensor, model_kwargs, config, turn)
    ):
        return stock(self, inputs_tensor, model_kwargs, **call)
    # Sounds are encoded in the forward pass, so `decode` leaves those out.
    sounds = raw_media_by_modality(model_kwargs).get("audio", {})
    changes = {name: value for name, value in turn.without_cached.items() if name not in sounds}
    trimmed = {
        name: value for name, value in (model_kwargs | changes).items() if value is not None or name not in changes
    }
    encoded = stock(self, inputs_tensor, trimmed, **call)
    masks = placeholder_masks(self, inputs_tensor)
    outputs = encoded_media_by_modality(encoded)
    if any(
        sum(feature_counts(outputs[modality])) != masks[modality][:, turn.first_new :].sum()
        for modality in outputs.keys() & masks.keys()
    ):
        return stock(self, inputs_tensor, model_kwargs, **call)
    hit(__name__)
    return encoded


def _may_need_the_earlier_pictures(
    model: Any, input_ids: Tensor, call: dict[str, Any], config: Any, turn: Turn
) -> bool:
    """Whether an assistant or another patch will read the whole prompt."""
    cache, is_expanded = cache_in(call), rows_per_input(config) > 1
    if _has_an_assistant.get() or config.assistant_early_exit or (turn.with_new and must_read_again(model, call)):
        return True
    lacks_rows = is_expanded or cache_batch_size(cache) != len(input_ids)
    return (is_recurrent(model) or not holds_only_attention(cache)) and (lacks_rows or ignores_cached_state(model))


def _has_a_second_fault(model: Any, input_ids: Tensor, call: dict[str, Any], config: Any, turn: Turn) -> bool:
    """Stock's error stays where the turn would be silently wrong without it."""
    if misreads_the_turn(model, input_ids, call, config, turn.first_new):
        return True
    if (_has_an_assistant.get() or config.prompt_lookup_num_tokens) and drafts_misread_a_static_cache(
        model, cache_in(call)
    ):
        return True
    if turn.with_new and rows_per_input(config) > 1 and not is_on("picture-rows"):
        return True
    # The ids may be only a long new turn, whose start stock takes for the cached tokens.
    return begins_with_the_cached_tokens(model, input_ids, call, turn.first_new, at_each_end=1) is False
