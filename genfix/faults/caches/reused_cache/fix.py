"""generate() takes a filled cache as it comes: it does not repeat its rows, and needs at least one new token.

From 5.3, assisted decoding also feeds the cached tokens a second time. The trigger is a cache that is not empty when
the loop starts. Upstream has no fix (report 36151).
"""

from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor

from genfix.faults.caches.filling import (
    cache_in,
    chunks_overwrite,
    counts_new_tokens,
    has_whole_prompt,
    is_dynamic,
    is_mendable,
    positions_follow_the_cache,
    prompt_length,
    reads_all_ids,
    rows_of,
)
from genfix.faults.caches.probe import begins_with_the_cached_tokens
from genfix.faults.caches.reused_cache import limits
from genfix.faults.hits import hit
from genfix.faults.model_state import soft_prompt_length
from genfix.faults.ownership import Stock, is_transformers_own


class _Drafting(NamedTuple):
    """A call with drafts, as it was when its loop started."""

    cache: Any = None
    cached: int = 0
    id_count: int = 0


_drafting: ContextVar[_Drafting] = ContextVar("genfix_reused_cache", default=_Drafting())  # noqa: B039
_ADVICE = "pass the whole prompt, and a cache of fewer tokens (a call adds to the cache that it is given)"


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if not (cached := _cached_length(self, call)):
        return stock(self, input_ids, **call)
    if cached >= prompt_length(input_ids, call) and _may_be_the_whole_prompt(self, input_ids, call, cached):
        if not _give_a_token_back(self, input_ids, call, cached):
            return _decode_with_no_new_token(stock, self, input_ids, call, cached)
        cached -= 1
    cache, config = cache_in(call), call["generation_config"]
    each = max(config.num_beams or 1, config.num_return_sequences or 1)
    lacks_rows = each > 1 and limits.can_repeat_rows(cache) and (rows_of(cache) or 0) * each == len(input_ids)
    if lacks_rows and limits.stock_goes_on_rightly(self, input_ids, call, cached):
        hit(__name__)
        cache.batch_repeat_interleave(each)
    return stock(self, input_ids, **call)


def decode_with_drafts(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    cached = _cached_length(self, call)
    if not cached or len(input_ids) > 1 or not _may_be_the_whole_prompt(self, input_ids, call, cached):
        return stock(self, input_ids, **call)
    if cached >= prompt_length(input_ids, call):
        if not _give_a_token_back(self, input_ids, call, cached):
            return _decode_with_no_new_token(stock, self, input_ids, call, cached)
        cached -= 1
    hit(__name__)
    if counts_new_tokens(self) and hasattr(self, "_get_initial_cache_position"):  # 5.3 would count the cached twice.
        call["cache_position"] = torch.arange(input_ids.shape[1], device=input_ids.device)
    token = _drafting.set(_Drafting(cache_in(call), cached, input_ids.shape[1]))
    try:
        return stock(self, input_ids, **call)
    except (IndexError, RuntimeError, TypeError) as error:  # Plain decoding raises on these too.
        if cache_in(call).get_seq_length() != cached or not limits.repeats_cached_media(self, input_ids, call, cached):
            raise
        raise ValueError(
            "on this release, a call must not pass again the pictures or sounds that are cached"
        ) from error
    finally:
        _drafting.reset(token)


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if call.get("is_first_iteration") and call.get("next_sequence_length") is None:
        cache, cached, id_count = _drafting.get()
        if cache is not None and cache is cache_in(call):
            if call.get("inputs_embeds") is not None and input_ids.shape[1] > id_count:
                raise ValueError("drafts cannot be used with inputs_embeds on this release, as they are not embedded")
            call["next_sequence_length"] = prompt_length(input_ids, call) - cached
    return stock(self, input_ids, **call)


def split_outputs(stock: Stock, outputs: Any, new_outputs: Any, cur_len: int, added_len: int, **call: Any) -> Any:
    """Stock splits the first pass's hidden states and attentions as if that had read the cached tokens too."""
    if outputs or not (cached := _drafting.get().cached):
        return stock(outputs, new_outputs, cur_len, added_len, **call)
    uncached, accepted = cur_len - cached, added_len - cur_len - 1
    if (shape := call.get("input_shape")) is not None:
        call["input_shape"] = (shape[0], shape[1] - cached)
    if call.get("is_decoder_attention"):
        prompt = stock((), [layer[..., :uncached, :] for layer in new_outputs], cur_len, cur_len + 1, **call)
    else:
        prompt = stock((), new_outputs, uncached, uncached + 1, **call)
    return prompt + stock(prompt, new_outputs, cached + 1, uncached + accepted, **call)[1 + uncached :]


def _cached_length(model: Any, call: dict[str, Any]) -> int:
    """0 also where the patch has nothing to do."""
    cache = cache_in(call)
    if cache is None or not is_mendable(model, call["generation_config"]):
        return 0
    if limits.misreads_its_window(model, call["generation_config"].max_length or 0):
        return 0
    # Before 5.3 stock raises on other caches. From then, one that it was given has a length that it reads too.
    return int(cache.get_seq_length()) if is_dynamic(cache) or _is_counted(model, cache) else 0


def _is_counted(model: Any, cache: Any) -> bool:
    from transformers import Cache

    layers = getattr(cache, "layers", ()) if isinstance(cache, Cache) else ()
    counts = any(hasattr(layer, "keys") or hasattr(layer, "cumulative_length_linear") for layer in layers)
    return counts and counts_new_tokens(model)


def _may_be_the_whole_prompt(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """False if a mask or positions say that the ids are only the new ones, or if the cache holds more than tokens."""
    if call.get("cache_position") is not None or not has_whole_prompt(input_ids, call, call["generation_config"]):
        return False
    return not soft_prompt_length(model) and not positions_follow_the_cache(input_ids, call, cached)


def _give_a_token_back(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """Whether the cache held exactly the prompt, and now lacks its last token."""
    cache = cache_in(call)
    if cached > prompt_length(input_ids, call) or not limits.can_give_a_token_back(model, input_ids, call, cached):
        return False
    # As many new tokens as there are cached ones come with the same arguments.
    if begins_with_the_cached_tokens(model, input_ids, call, cached) is False:
        return False
    hit(__name__)
    cache.crop(-1)
    return True


def _decode_with_no_new_token(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> Any:
    length = prompt_length(input_ids, call)
    problem = (
        f"the cache holds {cached} tokens and the prompt has {length}, but generate() needs one that is not cached"
        f"{', and this cache cannot give one back' if cached == length else ''}; {_ADVICE}"
    )
    if _is_silently_wrong(model, input_ids, call, cached):
        hit(__name__)
        raise ValueError(problem)
    try:
        return stock(model, input_ids, **call)
    except (IndexError, RuntimeError) as error:  # Before 5.3, stock goes on with no token, and fails on that.
        if counts_new_tokens(model) or cache_in(call).get_seq_length() != cached:
            raise
        hit(__name__)
        raise ValueError(problem) from error


def _is_silently_wrong(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    if not is_transformers_own(model.prepare_inputs_for_generation):  # It may pick the new tokens itself.
        return False
    if not counts_new_tokens(model):
        return not hasattr(model, "_get_initial_cache_position")
    if call["generation_config"].prefill_chunk_size and chunks_overwrite(model, cache_in(call)):
        return False
    if not reads_all_ids(model, input_ids, call, cached):
        return True
    if limits.is_out_of_reach(model, prompt_length(input_ids, call)):
        return False
    # New tokens are then read from position 0, and only rotary positions surely go wrong by that.
    if getattr(model.base_model, "rotary_emb", None) is not None:
        return True
    return begins_with_the_cached_tokens(model, input_ids, call, cached) is not False
