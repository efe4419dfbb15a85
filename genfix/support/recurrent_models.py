"""Which models with recurrent or convolution layers lose their state, and on which releases.

Nothing on the objects shows it, so this is a table. tests/faults/caches runs each entry.
"""

from typing import Any

from torch import Tensor
from torch.nn import Conv1d

from genfix.support.cache.cache_state import is_static
from genfix.support.model_state import keeps_state_in_modules, text_config_of
from genfix.support.ownership import is_transformers_own
from genfix.support.versions import computes_cache_position, is_before, is_within

# By model type, the first release that continues from a cached state with several tokens. None means no release.
_FIXED_IN = {
    **dict.fromkeys(("qwen3_next", "qwen3_5_text", "qwen3_5_moe_text", "olmo_hybrid"), "5.7"),
    **dict.fromkeys(("bamba", "falcon_h1", "granitemoehybrid", "mamba2"), "5.13"),
    **dict.fromkeys(("zamba2", "nemotron_h", "lfm2", "lfm2_moe"), "5.15"),
    **dict.fromkeys(("jamba", "zamba", "mamba", "falcon_mamba", "recurrent_gemma"), None),
}


def is_recurrent(model: Any) -> bool:
    return _kind(model) in _FIXED_IN


def ignores_cached_state(model: Any) -> bool:
    """Whether the model starts from an empty state when it gets several tokens at once."""
    return model_type_has_the_fault(model) and _has_a_recurrent_layer(model)


def starts_afresh(model: Any, count: int) -> bool:
    """Whether a pass of so many tokens uses nothing of the cached state. Other models still read a part of it."""
    is_long_enough = count >= getattr(text_config_of(model), "conv_L_cache", 2)
    kinds = ("bamba", "granitemoehybrid", "lfm2", "qwen3_next", "qwen3_5")
    return ignores_cached_state(model) and _kind(model).startswith(kinds) and is_long_enough


def model_type_has_the_fault(model: Any) -> bool:
    return is_recurrent(model) and ((release := _FIXED_IN[_kind(model)]) is None or is_before(release))


def keeps_rejected_drafts(model: Any, *, is_plain_call: bool) -> bool:
    """Whether assisted decoding leaves a rejected draft in the model's state.

    5.25 accepts drafts for stateful models, but only 5.26 can remove them. A hybrid's configuration without any
    recurrent layer is right in a plain call: one with ids, and a cache of attention layers only.
    """
    if is_recurrent(model) and is_plain_call and not _has_a_recurrent_layer(model):
        return False
    has_a_state = is_recurrent(model) or getattr(model, "_is_stateful", False)
    # LFM2 has only convolutions, whose drafts can be undone from its release in `_FIXED_IN`.
    cannot_undo_drafts = has_a_state and is_before("5.26") and not _kind(model).startswith("lfm2")
    return model_type_has_the_fault(model) or bool(cannot_undo_drafts)


def raises_on_a_rejected_draft(model: Any) -> bool:
    """Zamba records no states, among which `crop` looks for the one before the draft."""
    return _kind(model) == "zamba" and not is_before("5.26")


def continues_a_short_assisted_pass(model: Any) -> bool:
    """From 5.26, these go on from their cached state in a pass that is no longer than the longest possible draft."""
    return _kind(model) in ("jamba", "mamba", "falcon_mamba") and not is_before("5.26")


def continues_a_lone_prompt(model: Any, rows: int) -> bool:
    """Whether RecurrentGemma takes a prompt of one token for a step, from a state that may be another call's."""
    if not keeps_state_in_modules(model):
        return False
    # From 5.4, the model starts afresh if it has no state with this many rows.
    states = (getattr(part, "conv1d_state", None) for part in model.modules())
    return computes_cache_position(model) or any(one is not None and len(one) == rows for one in states)


def mishandles_a_static_cache(model: Any, cache: Any, config: Any) -> bool:
    """RecurrentGemma does so from the second new token."""
    has_the_fault = keeps_state_in_modules(model) and is_within("5.18", "5.23")
    return has_the_fault and is_static(cache) and config.max_new_tokens != 1


def spreads_a_token_over_the_mask(model: Any, mask: Tensor | None) -> bool:
    """From 5.25, a pure Mamba multiplies the tokens after a cache by the mask of the whole text. Padding keeps one."""
    has_the_fault = _kind(model) in ("mamba", "falcon_mamba") and not is_before("5.25")
    is_wide = mask is not None and mask.shape[-1] > 1
    return has_the_fault and is_wide and is_transformers_own(model.prepare_inputs_for_generation)


def misplaces_its_first_steps(model: Any, cached: int) -> bool:
    """Up to 5.3, LFM2 writes a single token to the wrong slot of a convolution's state that is not yet full."""
    return cached < getattr(text_config_of(model), "conv_L_cache", 0) - 1 and computes_cache_position(model)


def misplaces_a_step_after_the_prompt(model: Any, input_ids: Tensor, length: int, config: Any) -> bool:
    """With no cache, the state holds the prompt's `length` tokens, and only a second new token takes a step."""
    return misplaces_its_first_steps(model, length) and (config.max_length or 0) > input_ids.shape[1] + 1


def _has_a_recurrent_layer(model: Any) -> bool:
    """Every recurrent layer here has a `Conv1d`. A dense Granite has a hybrid's model type, but no such layer."""
    return any(isinstance(part, Conv1d) for part in model.modules())


def _kind(model: Any) -> str:
    return str(text_config_of(model).model_type)
