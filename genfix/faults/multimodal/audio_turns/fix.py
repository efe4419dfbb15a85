"""Qwen2-Audio passes its `input_features` to every forward pass, which ignores them only for a single token.

So a second turn and a draft raise. `_validate_model_kwargs` also refuses the very cache that the model has returned.
The patch lets that cache pass, and gives the sounds only to a first pass that has their placeholders.
"""

from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, is_dynamic, legacy_cached_length
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.cache.prompt import first_uncached, gives_only_new_tokens
from genfix.support.forward_hooks import Inputs, changing_passes
from genfix.support.hits import hit
from genfix.support.multimodal.inputs import is_placeholder
from genfix.support.ownership import Stock


def validate_model_kwargs(stock: Stock, self: Any, /, model_kwargs: dict[str, Any]) -> Any:
    if _refuses_a_cache(self) and self.language_model._supports_cache_class and _lacks_some_of_the_prompt(model_kwargs):
        hit(__name__)
        model_kwargs = {name: value for name, value in model_kwargs.items() if name not in CACHE_KEYS}
    return stock(self, model_kwargs)


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    sounds = call.get("input_features")
    if not _keeps_passing_its_sounds(self) or call.get("use_cache") is False:
        return stock(self, input_ids, **call)
    first_new = first_uncached(input_ids, call, call["generation_config"])
    has_passed_validation = _refuses_a_cache(self) and is_dynamic(cache_in(call))
    if (
        (first_new is None or "candidate_generator" in call)  # Drafts misplace new tokens, whatever their positions.
        and has_passed_validation
        and gives_only_new_tokens(input_ids, call, call["generation_config"])
    ):
        hit(__name__)
        raise ValueError("beside a cache, this release needs the whole prompt, with the cached tokens")
    if first_new is None and "candidate_generator" not in call:
        return stock(self, input_ids, **call)
    marks = is_placeholder(self, input_ids)
    if marks.any() and not (marks[:, 1:] & marks[:, :-1]).any():  # The model expands a lone placeholder by itself.
        if first_new is not None:
            hit(__name__)
            raise ValueError("a cache needs the placeholders of a sound as the processor has expanded them")
        return stock(self, input_ids, **call)
    if sounds is None or not marks.any():  # Stock reports a sound that has no place in the prompt.
        return stock(self, input_ids, **call)
    cached = legacy_cached_length(cache_in(call))
    has_new = bool(marks[:, first_new or 0 :].any())

    def without_read_sounds(inputs: Inputs) -> Inputs:
        is_first = legacy_cached_length(cache_in(inputs)) == cached
        if (is_first and has_new) or inputs["input_ids"] is None or inputs["input_ids"].shape[1] == 1:
            return {}
        hit(__name__)
        return {"input_features": None}

    cache = cache_in(call)  # Where it is None, the first pass makes it.
    call["input_features"] = own = sounds.view_as(sounds)  # Another call may have the same tensor, but not this view.

    def is_ours(inputs: Inputs) -> bool:
        return inputs.get("input_features") is own or (cache is not None and cache_in(inputs) is cache)

    with changing_passes(self, is_ours, without_read_sounds):
        return stock(self, input_ids, **call)


def _lacks_some_of_the_prompt(model_kwargs: dict[str, Any]) -> bool:
    """With any other cache the model would be silently wrong, so stock's error stays."""
    cache, mask = cache_in(model_kwargs), model_kwargs.get("attention_mask")
    return is_dynamic(cache) and mask is not None and cache.get_seq_length() < mask.shape[-1]


def _refuses_a_cache(model: Any) -> bool:
    return not getattr(model, "_supports_cache_class", True) and _keeps_passing_its_sounds(model)


def _keeps_passing_its_sounds(model: Any) -> bool:
    return hasattr(model, "_merge_input_ids_with_audio_features")
