"""Tells how a model keeps its positions and its state, where that limits what a patch may do."""

from typing import Any

from genfix.support.versions import is_before, is_within

# By model type, the first release that reads several tokens after a filled cache rightly. None means no release.
_TAKES_SEVERAL_TOKENS_FROM = {
    **dict.fromkeys(("bigbird_pegasus", "led", "seamless_m4t", "seamless_m4t_v2", "speech_to_text", "udop"), "4.46"),
    "switch_transformers": "4.46",  # Its router can let a later token change an earlier one's scores.
    "fuyu": "4.50",
    "git": "5.3",
    **dict.fromkeys(("fsmt", "gptsan-japanese", "prophetnet", "xlm-prophetnet"), None),
}


def text_config_of(model: Any) -> Any:
    """The config of the language model. Hub code may have a plain dict as `text_config`, which is passed over."""
    config = getattr(model, "config", None)
    text = getattr(config, "__dict__", {}).get("text_config")
    return text if hasattr(text, "model_type") else config


def has_rotary_positions(config: Any) -> bool:
    """Rotary positions have no table that can run out, and only their differences matter."""
    return bool(hasattr(config, "rope_theta") or getattr(config, "rope_parameters", None))


def decoder_config_of(model: Any) -> Any:
    return getattr(model.config, "decoder", None) or text_config_of(model)


def position_count(config: Any) -> int | None:
    count = getattr(config, "max_position_embeddings", None) or getattr(config, "max_target_positions", None)
    return count if isinstance(count, int) and count > 0 else None


def learned_position_count(config: Any) -> int | None:
    """The size of the model's table of positions, if it has one. A longer text raises."""
    return None if has_rotary_positions(config) else position_count(config)


def owner_of_rope_deltas(model: Any) -> Any:
    """The module that has `rope_deltas`, or None. It is Qwen-VL's position offset, which every call replaces."""
    for part in (model, getattr(model, "_modules", {}).get("model")):
        if "rope_deltas" in getattr(part, "__dict__", ()) and hasattr(part, "get_rope_index"):  # Some never use it.
            return part
    return None


def keeps_state_in_modules(model: Any) -> bool:
    """True for RecurrentGemma, whose recurrent state is on its layers. Any other forward pass overwrites it."""
    return hasattr(getattr(model, "config", None), "lru_width")


def soft_prompt_length(model: Any) -> int:
    """How many positions of the cache belong to no token: those of PEFT's prompt learning, or CPM-Ant's own."""
    virtual_tokens = getattr(_adapter_of(model), "num_virtual_tokens", None)
    return int(virtual_tokens or getattr(model.base_model, "prompt_length", 0))


def is_prompt_tuned(model: Any) -> bool:
    """Whether PEFT puts embeddings before the prompt. Prefix tuning puts keys and values into the cache instead."""
    adapter: Any = _adapter_of(model)
    return bool(getattr(adapter, "num_virtual_tokens", None)) and adapter.peft_type != "PREFIX_TUNING"


def _adapter_of(model: Any) -> Any:
    return getattr(getattr(model.prepare_inputs_for_generation, "__self__", None), "active_peft_config", None)


def is_decoder_only_main_model(model: Any, config: Any) -> bool:
    """False also for an assistant: the candidate generator manages its cache, and other drafts take other draws."""
    return not (model.config.is_encoder_decoder or getattr(config, "is_assistant", False))


def needs_a_hybrid_cache(model: Any, length: int) -> bool:
    """Before they had `layer_types`, models like Gemma 2 applied their sliding window only with a `HybridCache`."""
    text = text_config_of(model)
    wants_its_own = getattr(text, "cache_implementation", None) == "hybrid" and not hasattr(text, "layer_types")
    return wants_its_own and length > (getattr(text, "sliding_window", None) or length)


def attends_to_the_whole_prompt(model: Any) -> bool:
    """Whether every token of the prompt sees the later ones too. Only PaliGemma's code shows it, and no attribute."""
    return bool(model.config.model_type == "paligemma")


def lets_each_token_see_the_draft(model: Any) -> bool:
    """Before 4.47, this decoder's mask is not causal within a pass."""
    return model.config.model_type == "bert-generation" and is_before("4.47")


def cross_attention_layers(model: Any) -> list[int]:
    """The layers of a decoder whose cache holds a picture, and not tokens, as Mllama's do."""
    return list(getattr(text_config_of(model), "cross_attention_layers", None) or ())


def takes_an_attention_mask(model: Any) -> bool:
    """Flash attention knows only padding, and so never attends both ways."""
    return text_config_of(model)._attn_implementation in ("eager", "sdpa")


def takes_one_token_at_a_time(model: Any) -> bool:
    """Whether the model is silently wrong when several tokens meet a filled cache. Only its code shows that."""
    if (kind := model.config.model_type) not in _TAKES_SEVERAL_TOKENS_FROM:
        return False
    return (release := _TAKES_SEVERAL_TOKENS_FROM[kind]) is None or is_before(release)


def drops_media_after_a_cache(model: Any) -> bool:
    """Whether `prepare_inputs_for_generation` passes the pictures or sounds only beside an empty cache."""
    return is_before("5.4" if model.config.model_type in ("audioflamingo3", "glmasr") else "5.0")


def needs_a_picture_for_several_ids(model: Any) -> bool:
    """These LLaVAs raise on a pass over several ids that has no picture, such as a later round of drafts."""
    return model.config.model_type in ("llava", "llava_next", "vipllava") and is_within("4.46.1", "4.48")


def mishandles_accepted_drafts(assistant: Any) -> bool:
    """Whether the model, as an assistant, misreads an accepted draft or raises in a later round."""
    return takes_one_token_at_a_time(assistant) or assistant.config.model_type in ("cpmant", "electra")


def skips_padding_in_its_positions(model: Any) -> bool:
    """Kosmos passes over the pad token itself, and does not count from 0."""
    return str(getattr(text_config_of(model), "model_type", "")).startswith("kosmos")


def steps_unlike_its_prefill(model: Any) -> bool:
    """Zamba2 limits its time step only in a pass over several tokens, so its scores depend on the drafts."""
    return bool(model.config.model_type == "zamba2")


def is_compiled(model: Any) -> bool:
    """Whether the user has put `torch.compile` around the forward pass of the model, or of the decoder in it."""
    parts = (model, model.base_model)
    return any(
        hasattr(part.forward, "_torchdynamo_orig_callable") or vars(part).get("_compiled_call_impl") for part in parts
    )
