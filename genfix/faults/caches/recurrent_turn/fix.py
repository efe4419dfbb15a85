"""A recurrent layer reads its cached state only for a single token (upstream reports 45513, 46741, 46937, 47086).

The trigger is such a model with a filled cache, chunks or drafts. It can go when `models.py` has no release left out.
"""

import copy
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from genfix.faults.cache_keys import CACHE_KEYS
from genfix.faults.caches import afresh
from genfix.faults.caches.filling import (
    cache_in,
    cache_key_in,
    counts_new_tokens,
    empty_dynamic_cache,
    first_tokens,
    has_other_inputs,
    holds_only_attention,
    is_mendable,
    positions_follow_the_cache,
    prompt_length,
    reads_all_ids,
    rows_of,
    stored,
)
from genfix.faults.caches.media import lacks_its_media
from genfix.faults.caches.probe import begins_with_the_cached_tokens
from genfix.faults.caches.recurrent_turn.models import (
    forgets,
    is_of_a_type_that_forgets,
    is_recurrent,
    keeps_rejected_drafts,
)
from genfix.faults.hits import hit
from genfix.faults.installed import is_before
from genfix.faults.model_state import keeps_its_state_in_its_layers, soft_prompt_length
from genfix.faults.ownership import Stock

_CACHED_FOR_EACH_STEP = 32
_DRAFT_ARGUMENTS = ("candidate_generator", "inputs_tensor", "assistant_model", "assistant_tokenizer", "tokenizer")
_OUTPUTS = ("output_scores", "output_logits", "output_attentions", "output_hidden_states")
# For a cache that does not count its tokens, those of its first row.
_tokens_read: WeakKeyDictionary[Any, Tensor] = WeakKeyDictionary()


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if not is_recurrent(self) or not is_mendable(self, call["generation_config"]):
        return stock(self, input_ids, **call)
    if _is_overwritten_by_guidance(self, call["generation_config"]):
        return stock(self, input_ids, **call)
    output = _decode(stock, self, input_ids, call)
    if not isinstance(output, Tensor) and (cache := cache_in(output)) is not None and _count(cache) is None:
        _tokens_read[cache] = output.sequences[0, :-1].clone()
    return output


def decode_with_drafts(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    is_plain_call = holds_only_attention(cache_in(call)) and call.get("inputs_embeds") is None
    if len(input_ids) > 1 or not keeps_rejected_drafts(self, is_plain_call=is_plain_call):
        return decode(stock, self, input_ids, **call)
    # Before 5.3, plain decoding raises on a lone token beside a filled cache.
    is_lone = input_ids.shape[1] == 1 and not counts_new_tokens(self) and _count(cache_in(call))
    if (is_lone and call.get("cache_position") is None) or _is_overwritten_by_guidance(self, call["generation_config"]):
        return stock(self, input_ids, **call)
    hit(__name__)
    return self._sample(input_ids, **{name: value for name, value in call.items() if name not in _DRAFT_ARGUMENTS})


def count_layers(stock: Stock, self: Any) -> Any:
    """These models note that their cache has a state only if it is true, and stock gives it no length."""
    if type(self).__name__ != "HybridMambaAttentionDynamicCache":
        return stock(self)
    hit(__name__)
    return len(self.key_cache)


def _is_overwritten_by_guidance(model: Any, config: Any) -> bool:
    """The text is then wrong whatever this patch does, so stock's errors must stand."""
    return keeps_its_state_in_its_layers(model) and config.guidance_scale not in (None, 1)


def _decode(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    cache = cache_in(call, any_name=True)
    cached = 0 if cache is None else _cached_length(cache, input_ids)
    _drop_chunks_that_go_wrong(model, call, cached)
    if not cached:
        return stock(model, input_ids, **call)

    given, length = prompt_length(input_ids, call), afresh.whole_length(input_ids, call)
    # A lone token with no word of the others is the next one.
    if length == given and (given == 1 or positions_follow_the_cache(input_ids, call, cached)):
        length += cached
    has_its_rows = _rows(cache) in (None, len(input_ids))
    if (soft := soft_prompt_length(model)) and length == given:  # PEFT feeds a filled cache the last token alone.
        if given + soft - cached == 1 and has_its_rows and counts_new_tokens(model):
            return stock(model, input_ids, **call)
        if given + soft > cached:
            hit(__name__)
            return _decode_afresh(stock, model, input_ids, call, cache_key_in(call))
    can_go_on = cached < length and _count(cache) == cached and has_its_rows
    if given == 1 or (can_go_on and (length == cached + 1 or not forgets(model))):
        return stock(model, input_ids, **call)
    hit(__name__)
    if can_go_on and _is_for_steps(model, input_ids, call, cached, length):
        call.pop("cache_position", None)
        _feed_all_but_the_last(model, input_ids, call, cached)
        return stock(model, input_ids, **call)

    cause = f"on this release, the cache of a {model.config.model_type} model cannot take these tokens as they come"
    if length > given:
        raise ValueError(f"{cause}; {afresh.ASK_FOR_THE_WHOLE_PROMPT}")
    # Reading the prompt again empties the cache, which would lose the chat if the ids were only its new turn.
    is_whole = None if _count(cache) is None else begins_with_the_cached_tokens(model, input_ids, call, cached)
    if is_whole is False and has_its_rows and not forgets(model) and reads_all_ids(model, input_ids, call, cached):
        return stock(model, input_ids, **call)
    if is_whole is False or (is_whole is None and given < cached):
        raise ValueError(
            f"{cause}, and the {given} ids do not match its {cached} tokens; pass the whole prompt, with the "
            "cached tokens, or no cache"
        )
    afresh.require_the_whole_prompt(model, input_ids, call, cause)
    return _decode_afresh(stock, model, input_ids, call, cache_key_in(call))


def _drop_chunks_that_go_wrong(model: Any, call: dict[str, Any], cached: int) -> None:
    """Until 5.21, chunks fed the cached tokens again. `chunked-prefill` serves a cache of attention layers alone."""
    if getattr(call["generation_config"], "prefill_chunk_size", None) is None:
        return
    has_a_state = forgets(model) or not holds_only_attention(cache_in(call, any_name=True))
    if has_a_state and (is_of_a_type_that_forgets(model) or (cached and is_before("5.21"))):
        hit(__name__)
        afresh.drop_chunks(call)


def _count(cache: Any) -> int | None:
    with suppress(AttributeError, ValueError):
        return int(cache.get_seq_length())
    return None


def _cached_length(cache: Any, input_ids: Tensor) -> int:
    """0 also where it cannot be known."""
    if (count := _count(cache)) is not None:  # The cache may count in a layer that holds no keys.
        return count or max((layer.get_seq_length() for layer in _attention_layers(cache)), default=0)
    read = _tokens_read.get(cache) if hasattr(cache, "__weakref__") else None
    return len(read) if read is not None and torch.equal(read, input_ids[0, : len(read)].to(read.device)) else 0


def _attention_layers(cache: Any) -> list[Any]:
    layers = zip(getattr(cache, "layers", ()), stored(cache, "keys"), strict=False)
    return [layer for layer, keys in layers if keys is not None]


def _rows(cache: Any) -> int | None:
    """A pure Mamba's cache has no keys to tell by."""
    states: Any = next((getattr(layer, "conv_states", None) for layer in getattr(cache, "layers", ())), None)
    first = states.get(0) if isinstance(states, dict) else states
    return rows_of(cache) or (None if first is None else len(first))


def _is_for_steps(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int, length: int) -> bool:
    mask = call.get("attention_mask")
    # Sharded ranks must make equally many passes, and another call may have overwritten a state in the layers.
    if call.get("synced_gpus") or keeps_its_state_in_its_layers(model):
        return False
    if input_ids.shape[1] != length or call.get("inputs_embeds") is not None:
        return False
    if has_other_inputs(afresh.model_inputs(call)) or not (mask is None or mask[:, cached:].all()):
        return False
    # The last token of the answer before is not cached either.
    return (length - cached - 1) * _CACHED_FOR_EACH_STEP <= cached or lacks_its_media(model, input_ids, call)


def _feed_all_but_the_last(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> None:
    for end in range(cached + 1, input_ids.shape[1]):
        inputs = first_tokens(input_ids, afresh.model_inputs(call), end)
        if hasattr(model, "_prefill"):
            # In a first iteration, a pure Mamba multiplies its one token by the whole mask.
            later = {} if is_before("5.25") else {"is_first_iteration": False}
            model._prefill(input_ids[:, :end], call["generation_config"], inputs, **later)
        else:
            inputs["cache_position"] = torch.arange(end - 1, end, device=input_ids.device)
            model(**model.prepare_inputs_for_generation(input_ids[:, :end], **inputs), return_dict=True)


def _decode_afresh(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any], key: str) -> Any:
    from transformers import DynamicCache, StaticCache

    cache, config = call[key], call["generation_config"]
    if type(cache) is DynamicCache and hasattr(cache, "layers"):
        layers, cache.layers = cache.layers, empty_dynamic_cache(model).layers
        try:
            return stock(model, input_ids, **call)
        except Exception:  # Such as pictures that do not match their placeholders. The chat must not be lost by that.
            cache.layers = layers
            raise
    if type(cache) is StaticCache:
        cache.reset()
        return stock(model, input_ids, **call)

    # Only the model knows how to make a cache of its own class. The caller's then takes over what that holds.
    del call[key]
    if not config.return_dict_in_generate:
        call["generation_config"] = copy.copy(config)
        vars(call["generation_config"]).update(dict.fromkeys(_OUTPUTS, False), return_dict_in_generate=True)
    output = stock(model, input_ids, **call)
    if type(filled := cache_in(output)) is type(cache):
        vars(cache).update(vars(filled))
        output[CACHE_KEYS[0]] = cache
    return output if config.return_dict_in_generate else output.sequences
