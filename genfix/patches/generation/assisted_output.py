"""Shortens what assisted decoding returns, as if it had stopped earlier."""

from typing import Any

from torch import Tensor

_PER_TOKEN_FIELDS = (
    "scores",
    "logits",
    "attentions",
    "hidden_states",
    "decoder_attentions",
    "cross_attentions",
    "decoder_hidden_states",
)


def cut_output(model: Any, output: Any, prompt_length: int, length: int | None) -> Any:
    sequences = output if isinstance(output, Tensor) else output.sequences
    if length is None or length == sequences.shape[1]:
        return output
    if isinstance(output, Tensor):
        return output[:, :length]
    excess = sequences.shape[1] - length
    fields = {**output, "sequences": sequences[:, :length]}
    for name, value in output.items():
        # Before 4.46, `logits` has one entry for each block.
        if name in _PER_TOKEN_FIELDS and len(value) == sequences.shape[1] - prompt_length:
            fields[name] = value[:-excess]
        elif name in ("past_key_values", "cache"):
            fields[name] = _cut_cache(model, value, length - 1, excess)
    return type(output)(**fields)


def _cut_cache(model: Any, cache: Any, length: int, excess: int) -> Any:
    """The cache without its last `excess` positions, or None if it has forgotten what that needs."""
    if not hasattr(cache, "crop"):
        from transformers.generation.candidate_generator import _crop_past_key_values

        return _crop_past_key_values(model, cache, length)
    for layer in getattr(getattr(cache, "self_attention_cache", cache), "layers", ()):
        window = getattr(layer, "sliding_window", None)
        if hasattr(layer, "recurrent_states") or (window and layer.get_seq_length() >= window):
            return None
    cache.crop(-excess)
    return cache
