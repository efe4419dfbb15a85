"""The loop for `prefill_chunk_size` cuts the ids into chunks, and not the pictures, videos or sounds.

4.x passes them with the first chunk, and 5.0 to 5.22 with none. Later releases cut only what they have encoded before
the loop, and also cut through tokens that must attend to each other. The patch reads such a prompt in one pass.
"""

from typing import Any

from torch import Tensor

from genfix.support.cache import reprefill
from genfix.support.cache.cache_state import (
    cache_in,
    cached_length,
    is_a_users_subclass,
    is_dynamic,
    is_passed_but_switched_off,
    is_static,
    may_precede_the_ids,
)
from genfix.support.cache.prompt import (
    first_uncached,
    gives_only_new_tokens,
    one_pass_misreads_the_new_tokens,
    prompt_length,
)
from genfix.support.explained_errors import ABOUT_LENGTHS, explaining_errors
from genfix.support.hits import hit
from genfix.support.model_state import (
    attends_to_the_whole_prompt,
    cross_attention_layers,
    is_decoder_only_main_model,
    owner_of_rope_deltas,
)
from genfix.support.multimodal.inputs import (
    block_types_in,
    encoded_media_by_modality,
    is_placeholder,
    raw_media_by_modality,
)
from genfix.support.multimodal.items import takes_one_sound_for_each_row
from genfix.support.multimodal.rows import regrouped
from genfix.support.multimodal.second_faults import lacks_the_offset_of_the_cache
from genfix.support.multimodal.turns import must_read_again
from genfix.support.ownership import Stock
from genfix.support.prompt_faults import loop_has_a_second_fault
from genfix.support.versions import is_before


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    config = call["generation_config"]
    if (
        config.prefill_chunk_size
        and not is_passed_but_switched_off(cache_in(call), config.use_cache)
        and is_decoder_only_main_model(self, config)
        and _chunks_go_wrong(self, input_ids, call)
        and not _one_pass_misreads_the_cache(input_ids, call)
        and not _cannot_be_read_again(self, call)
        and not lacks_the_offset_of_the_cache(self, input_ids, call)
        and regrouped(self, input_ids, call, config) is not None  # One pass may raise on rows that are mixed up.
    ):
        hit(__name__)
        reprefill.disable_chunked_prefill(call)
        return _decode_in_one_pass(stock, self, input_ids, call)
    return stock(self, input_ids, **call)


def _decode_in_one_pass(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    """One pass gives `prepare_inputs_for_generation` more arguments than chunks do, which an override may not take."""
    try:
        with explaining_errors(__name__, lambda: _fault_of_a_static_cache(model, call), ABOUT_LENGTHS):
            return stock(model, input_ids, **call)
    except TypeError as error:
        if "prepare_inputs_for_generation() got an unexpected keyword" not in str(error):
            raise
        raise ValueError(f"on this release, chunks lose pictures and sounds, and without chunks {error}") from error


def _fault_of_a_static_cache(model: Any, call: dict[str, Any]) -> str | None:
    if not cross_attention_layers(model) or not is_static(cache_in(call)):
        return None
    return "chunks lose the pictures, and without chunks this model cannot keep them in a static cache"


def _cannot_be_read_again(model: Any, call: dict[str, Any]) -> bool:
    """A new picture may need that, which `picture-after-cache` does not do to a cache of the user's own class."""
    cache = cache_in(call)
    is_a_subclass = is_dynamic(cache, or_a_subclass=True) and not is_dynamic(cache)
    if is_before("5.0") and attends_to_the_whole_prompt(model):  # Its chunks may raise beside a static one too.
        is_a_subclass = is_a_users_subclass(cache)
    return is_a_subclass and cached_length(cache) > 0 and must_read_again(model, call)


def _one_pass_misreads_the_cache(input_ids: Tensor, call: dict[str, Any]) -> bool:
    config = call["generation_config"]
    if gives_only_new_tokens(input_ids, call, config):
        return one_pass_misreads_the_new_tokens(input_ids, call, config)
    cache, length = cache_in(call), prompt_length(input_ids, call)
    return cached_length(cache) > length or may_precede_the_ids(cache, length)


def _one_pass_has_a_second_fault(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    reprefill.disable_chunked_prefill(one_pass := dict(call))
    return loop_has_a_second_fault(model, input_ids, one_pass)


def _chunks_go_wrong(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    config, is_raw = call["generation_config"], bool(raw_media_by_modality(call))
    size, first_new = config.prefill_chunk_size, first_uncached(input_ids, call, config)
    # One pass takes embeddings for the whole prompt, and so misreads those of only the new tokens.
    is_misread = not first_new and cached_length(cache_in(call)) > 0
    first_new = first_new or 0
    if (embeds := call.get("inputs_embeds")) is not None and not is_before("5.23"):
        # Each chunk would read them all, which is right only for a single chunk with nothing cached before it.
        is_wrong = not is_misread and bool(embeds.shape[1] == input_ids.shape[1] > (first_new or size))
        return is_wrong and not _one_pass_has_a_second_fault(model, input_ids, call)
    if not (is_raw or encoded_media_by_modality(call)):
        return False
    marks = is_placeholder(model, input_ids[:, first_new:])
    if not marks.any():
        return False
    sounds = call.get("input_features_mask") if takes_one_sound_for_each_row(model) else None
    if sounds is not None and not first_new and len(sounds) != marks.any(dim=1).sum():
        return False  # It could not hear them in one pass either.
    types = block_types_in(model, call)
    if is_before("5.0"):  # The last token is in no chunk.
        if call.get("cross_attention_mask") is not None:  # The first chunk puts the pictures into the cache.
            return bool(first_new)
        is_in_the_first_chunk = not first_new and not marks[:, min(size, marks.shape[1] - 1) :].any()
        loses_positions = owner_of_rope_deltas(model) is not None and not is_before("4.54")
        return bool(not is_in_the_first_chunk or types or loses_positions or attends_to_the_whole_prompt(model))
    if is_before("5.23"):
        return True
    if marks.shape[1] <= size:
        return False
    splits_a_picture = (marks[:, size - 1 : -1 : size] & marks[:, size::size]).any()
    return bool(is_raw or attends_to_the_whole_prompt(model) or (types and splits_a_picture))
