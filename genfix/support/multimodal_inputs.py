"""Finds the pictures, videos and sounds of a call, and the placeholders that stand for them in its prompt."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

_MODALITIES = ("image", "video", "audio")
_SOUND_WORDS = ("audio", "input_features", "input_values")


def placeholder_ids(model: Any) -> dict[str, int]:
    """The placeholder token of each modality that the model has."""
    given = (
        (kind, getattr(model.config, f"{kind}_token_{end}", None)) for kind in _MODALITIES for end in ("id", "index")
    )
    return {modality: token for modality, token in given if isinstance(token, int)}


def is_placeholder(model: Any, input_ids: Tensor) -> Tensor:
    found = input_ids.new_zeros(input_ids.shape).bool()
    for token in placeholder_ids(model).values():
        found |= input_ids == token
    return found


def media_in(call: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that hold media. Token types, and the empty `mm_encoder_outputs` of 5.x, come without any too."""
    encoded = {name: output for name, output in (call.get("mm_encoder_outputs") or {}).items() if output is not None}
    return {name: value for name, value in call.items() if _holds_media(name, value)} | encoded


def lacks_media_inputs(model: Any, input_ids: Tensor, call: Mapping[str, Any]) -> bool:
    """Whether the prompt has the placeholders of a picture or a sound that the call does not pass."""
    if call.get("inputs_embeds") is not None:
        return False
    passed = set(map(_modality_of, media_in(call)))
    return any(modality not in passed and token in input_ids for modality, token in placeholder_ids(model).items())


def _holds_media(name: str, value: Any) -> bool:
    first = value[0] if type(value) is list and value else value
    is_data = isinstance(first, Tensor) and (first.is_floating_point() or name.startswith("pixel_values"))
    return is_data and name != "inputs_embeds" and not name.endswith("mask")


def _modality_of(name: str) -> str:
    return "video" if "video" in name else "audio" if any(word in name for word in _SOUND_WORDS) else "image"
