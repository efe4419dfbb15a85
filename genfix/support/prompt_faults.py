"""Tells whether a call of generate() has a second fault.

A second fault is a silent one that an error of stock hides. If no patch that is on corrects it, a patch must leave that
error in place.
"""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import (
    cache_batch_size,
    cache_in,
    cached_length,
    holds_only_attention,
    is_a_users_subclass,
    is_dynamic,
    is_miscounted,
    is_passed_but_switched_off,
    is_static,
    legacy_cached_length,
    tokens_in_a_hybrid_cache,
)
from genfix.support.cache.embeddings import loses_features
from genfix.support.cache.probe import begins_with_the_cached_tokens
from genfix.support.cache.prompt import (
    follows_a_soft_prompt,
    given_cache_position,
    gives_only_new_tokens,
    mask_length,
    positions_start_at,
    prompt_length,
)
from genfix.support.cache.recurrent_state import has_an_uncounted_state, tokens_in_a_recurrent_cache, tokens_read_into
from genfix.support.cache.whole_prompt import is_taken_for_the_whole_prompt
from genfix.support.default_processors import is_guided, rows_per_input
from genfix.support.model_state import (
    attends_to_the_whole_prompt,
    is_compiled,
    needs_a_hybrid_cache,
    soft_prompt_length,
    takes_one_token_at_a_time,
)
from genfix.support.multimodal.inputs import is_placeholder, media_in, placeholder_ids
from genfix.support.multimodal.second_faults import has_multimodal_fault
from genfix.support.recurrent_models import (
    continues_a_lone_prompt,
    ignores_cached_state,
    is_recurrent,
    mishandles_a_static_cache,
    misplaces_its_first_steps,
)
from genfix.support.switched_on import is_on
from genfix.support.versions import is_before, is_within, passes_next_sequence_length

# By model type, the first release with that fault and the first without it.
_WRONG_WITH_A_STATIC_CACHE: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("fsmt", "inkling_text", "led"), ("4.56", None)),
    **dict.fromkeys(("mvp", "seamless_m4t", "seamless_m4t_v2"), ("4.56", "5.2")),
    "nllb-moe": ("4.56", "5.0"),
}
# Beside a cache, these have their own code to feed a lone token, and take its position from its mask.
_PLACE_A_TOKEN_BY_ITS_MASK = ("falcon", "gemma2", "gpt2", "gpt_neox", "xlm-roberta-xl")


def call_has_a_second_fault(model: Any, call: dict[str, Any]) -> bool:
    """`call` has the arguments of `_get_logits_processor`."""
    # Despite its name, this is also the prompt of a decoder-only model.
    prompts, model_kwargs = call.get("encoder_input_ids"), call.get("model_kwargs") or {}
    config = call["generation_config"]
    rows = len(prompts) if isinstance(prompts, Tensor) else 1
    if _has_a_fault_with_any_prompt(model, model_kwargs, config, rows, call.get("negative_prompt_attention_mask")):
        return True
    if model.config.is_encoder_decoder or not isinstance(prompts, Tensor):
        return False
    has_ids_too = prompts.dim() == 3 and call.get("input_ids_seq_length") == prompts.shape[1]
    if has_ids_too and loses_features(model, prompts, model_kwargs):
        return True
    repeated = prompts.repeat_interleave(rows_per_input(config), dim=0)
    is_expanded = not is_before("4.56")  # Those releases have repeated the other inputs for the beams by now.
    if _misreads_the_cache(model, repeated if is_expanded else prompts, model_kwargs, config):
        return True
    if not placeholder_ids(model):
        return False
    if not is_expanded:
        _, model_kwargs = model._expand_inputs_for_generation(
            expand_size=rows_per_input(config), input_ids=prompts, **model_kwargs
        )
    return has_multimodal_fault(model, repeated, model_kwargs, config)


def loop_has_a_second_fault(model: Any, input_ids: Tensor, call: Mapping[str, Any]) -> bool:
    """`call` has the other arguments of a decoding loop, which generate() has repeated for the beams."""
    config, embeds = call["generation_config"], call.get("inputs_embeds")
    if _has_a_fault_with_any_prompt(model, call, config, len(input_ids), negative_mask=None):
        return True
    if model.config.is_encoder_decoder:
        return False
    prompts = input_ids if embeds is None else embeds
    return _misreads_the_cache(model, prompts, call, config) or has_multimodal_fault(model, prompts, call, config)


def _has_a_fault_with_any_prompt(
    model: Any, model_kwargs: Mapping[str, Any], config: Any, rows: int, negative_mask: Any
) -> bool:
    if _breaks_a_two_way_prompt(model, model_kwargs, config, negative_mask):
        return True
    if has_a_fault_of_its_own(model, model_kwargs, config, rows):
        return True
    # Chunks cut a source's mask to the decoder's length, and PEFT keeps only the last token of each later chunk.
    has_chunks = getattr(config, "prefill_chunk_size", None) is not None
    return has_chunks and bool(model.config.is_encoder_decoder or soft_prompt_length(model))


def _misreads_the_cache(model: Any, prompts: Tensor, model_kwargs: Mapping[str, Any], config: Any) -> bool:
    """Whether the first pass will read other tokens than those that the caller's cache lacks."""
    cache = cache_in(model_kwargs, any_name=True)
    if is_passed_but_switched_off(cache, config.use_cache):
        return True
    if _is_of_the_wrong_class(model, cache, config) or _chunks_go_wrong(model, prompts, model_kwargs, config):
        return True
    if is_recurrent(model) and cache is not None and _may_be_the_lone_cached_token(cache, prompts, model_kwargs):
        return True
    if (
        prompt_length(prompts, model_kwargs) == 1
        and not cached_length(cache)
        and continues_a_lone_prompt(model, len(prompts))
    ):
        return True
    if has_an_uncounted_state(cache):
        return not tokens_read_into(cache, prompts)
    is_hybrid = type(cache).__name__ == "HybridCache"
    cached = tokens_in_a_hybrid_cache(cache) if is_hybrid and is_before("4.45") else legacy_cached_length(cache)
    length = prompt_length(prompts, model_kwargs)
    if not cached and hasattr(cache, "linear_cache") and cache_batch_size(cache):
        return True  # MiniMax counts its tokens in its first layer, and so takes this filled cache for an empty one.
    if not cached:
        takes_a_step = config.use_cache is not False and (config.max_length or 0) > length + 1
        return takes_a_step and misplaces_its_first_steps(model, length)
    # `sliding-window-cache` reads the prompt again, unless it takes the call for one new token.
    # It also does so if the ids are no more than the cached tokens, and so may be only the new ones.
    if is_hybrid:
        are_new = length == 1 or (mask_length(model_kwargs, config) or 0) > length
        if are_new and is_before("4.45"):  # This cache has no count, so stock puts the new tokens at position 0.
            return True
        held = tokens_in_a_hybrid_cache(cache)
        if held >= length > 1 or is_miscounted(cache, length):
            cached = held
    if gives_only_new_tokens(prompts, model_kwargs, config):
        is_misplaced = length == 1 and misplaces_its_first_steps(model, cached)
        return is_misplaced or not _feeds_the_new_tokens(model, prompts, model_kwargs, config, cached)
    soft_prompt = soft_prompt_length(model)
    new = length + soft_prompt - cached
    if soft_prompt:  # Beside a filled cache, PEFT feeds only the last token.
        return new != 1 or follows_a_soft_prompt(model, prompts, model_kwargs, cached)
    if new > 1 and (takes_one_token_at_a_time(model) or (not is_on("recurrent-turn") and ignores_cached_state(model))):
        return True
    if new == 1 and misplaces_its_first_steps(model, cached):
        return True
    if new <= 0 and length > 1 and is_recurrent(model) and is_on("recurrent-turn"):  # It reads the prompt again.
        return begins_with_the_cached_tokens(model, prompts, model_kwargs, cached) is False
    if new == 0:
        return not (is_on("reused-cache") and is_taken_for_the_whole_prompt(model, prompts, model_kwargs, cached))
    is_misplaced = model.config.model_type in _PLACE_A_TOKEN_BY_ITS_MASK and not passes_next_sequence_length(model)
    return new < 0 and (length > 1 or (is_misplaced and given_cache_position(model_kwargs) is None))


def _may_be_the_lone_cached_token(cache: Any, prompts: Tensor, model_kwargs: Mapping[str, Any]) -> bool:
    """`recurrent-turn` cannot tell it from the next one, and stock reads it again."""
    is_lone = prompts.dim() == 2 and prompt_length(prompts, model_kwargs) == 1
    has_a_longer_mask = (mask := model_kwargs.get("attention_mask")) is not None and mask.shape[-1] > 1
    return is_lone and not has_a_longer_mask and tokens_in_a_recurrent_cache(cache, prompts) == 1


def _chunks_go_wrong(model: Any, prompts: Tensor, model_kwargs: Mapping[str, Any], config: Any) -> bool:
    """Up to 5.3 they start at position 0, and on 4.x ignore padding. `chunked-prefill` corrects only some caches."""
    cache, mask = cache_in(model_kwargs), model_kwargs.get("attention_mask")
    if not (getattr(config, "prefill_chunk_size", None) and is_before("5.4")) or cache is None:
        return False
    if is_dynamic(cache) or is_recurrent(model):
        return False
    if not is_before("5.0"):
        has_several = prompt_length(prompts, model_kwargs) > config.prefill_chunk_size
        return is_a_users_subclass(cache) and _chunks_misplace_tokens_in(cache, has_several=has_several)
    ids = prompts if prompts.dim() == 2 else prompts[:, :0, 0].long()  # Embeddings have no placeholders.
    cached, marks = cached_length(cache), is_placeholder(model, ids)
    if marks[:, cached:].any() and is_on("picture-chunks"):  # It reads the prompt in one pass.
        return False
    is_padded = mask is not None and not mask.all()
    if holds_only_attention(cache) or is_static(cache):  # They overwrite such a cache, but without its pictures.
        is_misplaced = is_padded and "position_ids" in inspect.signature(model.forward).parameters  # Not with ALiBi.
        return bool(marks[:, :cached].any()) or (is_misplaced and is_a_users_subclass(cache))
    return cached > 0 or (is_dynamic(cache, or_a_subclass=True) and is_padded)


def _chunks_misplace_tokens_in(cache: Any, *, has_several: bool) -> bool:
    """From 5.0 to 5.3. On some of those releases, they do so in an empty cache too."""
    if is_static(cache):
        return is_before("5.3")
    return cached_length(cache) > 0 or (has_several and is_within("5.2", "5.3"))


def _is_of_the_wrong_class(model: Any, cache: Any, config: Any) -> bool:
    if is_static(cache):  # The loop's positions leave out the soft prompt.
        return soft_prompt_length(model) > 0 and not cached_length(cache) and is_before("5.3")
    if not (is_dynamic(cache, or_a_subclass=True) and needs_a_hybrid_cache(model, config.max_length or 0)):
        return False
    return not (is_dynamic(cache) and gets_the_right_mask(model))  # `sliding-window-mask` acts on no subclass.


def _feeds_the_new_tokens(
    model: Any, prompts: Tensor, model_kwargs: Mapping[str, Any], config: Any, cached: int
) -> bool:
    """For a call whose mask or positions say that it has only the new tokens."""
    length = prompt_length(prompts, model_kwargs)
    if model_kwargs.get("inputs_embeds") is not None and length > 1:  # Stock takes embeddings for the whole prompt.
        return False
    has_a_full_mask = mask_length(model_kwargs, config) == cached + length
    if not has_a_full_mask and not positions_start_at(model_kwargs, cached):  # Nothing hides the cached padding.
        return False
    if getattr(config, "prefill_chunk_size", None) and model_kwargs.get("inputs_embeds") is not None:
        return False
    if length == 1:  # From 5.3, a mask of its own hides the new token.
        return has_a_full_mask or model_kwargs.get("attention_mask") is None or not passes_next_sequence_length(model)
    if getattr(config, "prefill_chunk_size", None):  # The chunks count from the text's start.
        return False
    # Without a full mask, stock skips the first `cached` ids. If that leaves none, it feeds them all.
    if passes_next_sequence_length(model):
        return has_a_full_mask or (length == cached and model_kwargs.get("attention_mask") is None)
    return given_cache_position(model_kwargs) is not None


def _breaks_a_two_way_prompt(model: Any, model_kwargs: Mapping[str, Any], config: Any, negative_mask: Any) -> bool:
    """Whether a prompt that attends both ways is chunked or sees generated tokens, or a negative one sees padding."""
    if not attends_to_the_whole_prompt(model):
        return False
    if getattr(config, "prefill_chunk_size", None) is not None:
        return True
    is_corrected = not is_before("5.18") or (media_in(model_kwargs) and is_on("picture-no-cache"))
    if config.use_cache is False and (is_guided(config) or not is_corrected):
        return True
    # `guidance-rows` drops a column of padding.
    is_padded = negative_mask is not None and not negative_mask[:, negative_mask.any(dim=0)].all()
    return is_guided(config) and is_padded


def has_a_fault_of_its_own(model: Any, model_kwargs: Mapping[str, Any], config: Any, rows: int) -> bool:
    """These are faults of single models, which nothing but their code shows."""
    kind, cache = model.config.model_type, cache_in(model_kwargs)
    if kind in _WRONG_WITH_A_STATIC_CACHE and (is_static(cache) or config.cache_implementation == "static"):
        first, end = _WRONG_WITH_A_STATIC_CACHE[kind]
        if not is_before(first) and (end is None or is_before(end)):
            return True
    if mishandles_a_static_cache(model, cache, config):
        return True
    if kind == "gemma2":
        return _gemma_2_gets_a_wrong_mask(model, model_kwargs, config)
    has_rows = rows * rows_per_input(config) > 1
    takes_cached_steps = config.use_cache is not False and config.max_new_tokens != 1
    by_model = {
        "deepseek_v4": model_kwargs.get("inputs_embeds") is not None,  # It routes by the ids, and raises without them.
        "fsmt": config.use_cache is False,  # Its decoder is then not causal.
        "kosmos-2.5": is_guided(config),  # The negative prompt gets wrong positions.
        "mamba2": has_rows and is_before("4.45"),  # Each step of a batch is multiplied by the whole mask.
        "open-llama": model_kwargs.get("inputs_embeds") is not None,  # It misplaces the tokens after them.
        "recurrent_gemma": is_guided(config),  # The negative prompt overwrites the state on its layers.
        "rwkv": has_rows and takes_cached_steps,  # Its cached state mixes the rows.
        "switch_transformers": is_within("4.42", "4.46"),  # A pass of several tokens skips experts.
    }
    return by_model.get(kind, False)


def _gemma_2_gets_a_wrong_mask(model: Any, model_kwargs: Mapping[str, Any], config: Any) -> bool:
    if model_kwargs.get("inputs_embeds") is not None and is_before("4.45"):  # The mask is sized by the ids.
        return True
    if not is_before("4.48") or gets_the_right_mask(model):
        return False
    mask = model_kwargs.get("attention_mask")
    return needs_a_hybrid_cache(model, config.max_length or 0) and mask is not None and not mask.all()


def gets_the_right_mask(model: Any) -> bool:
    """Whether `sliding-window-mask` applies the model's window, whatever its cache."""
    return model.config.model_type == "gemma2" and is_on("sliding-window-mask") and not is_compiled(model)
