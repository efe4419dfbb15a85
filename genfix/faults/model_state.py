"""Tells how a model keeps its positions and its state, where that limits what a patch may do."""

from typing import Any


def text_config_of(model: Any) -> Any:
    """Code from the Hub may keep a dict of its own as `text_config`."""
    config = getattr(model, "config", None)
    text = getattr(config, "__dict__", {}).get("text_config")
    return text if hasattr(text, "model_type") else config


def has_rotary_positions(config: Any) -> bool:
    """Such positions are computed, so there is no table to run out of, and only their differences count."""
    return bool(hasattr(config, "rope_theta") or getattr(config, "rope_parameters", None))


def owner_of_rope_deltas(model: Any) -> Any:
    """Qwen-VL and its kin keep the offset of their positions on the model, where any other call replaces it."""
    parts = (model, getattr(model, "_modules", {}).get("model"))
    return next((part for part in parts if "rope_deltas" in getattr(part, "__dict__", ())), None)


def keeps_its_state_in_its_layers(model: Any) -> bool:
    """As RecurrentGemma does, so that any pass with other tokens overwrites the recurrent state."""
    return hasattr(getattr(model, "config", None), "lru_width")


def soft_prompt_length(model: Any) -> int:
    """How many positions of the cache belong to no token: those of PEFT's prompt learning, or CPM-Ant's own."""
    adapter = getattr(getattr(model.prepare_inputs_for_generation, "__self__", None), "active_peft_config", None)
    return int(getattr(adapter, "num_virtual_tokens", None) or getattr(model.base_model, "prompt_length", 0))
