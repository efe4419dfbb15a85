"""Finds the pictures, videos and sounds of a call, and the placeholders that stand for them in its prompt."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.model_state import owner_of_rope_deltas

_MODALITIES = ("image", "video", "audio")
_SOUND_WORDS = ("audio", "input_features", "input_values", "feature_attention_mask", "padding_mask")
_VIDEO_WORDS = ("video", "second_per_grid")
# The arguments that hold or describe media. `batch_num_images` is left out, as it has an entry for each row.
_MEDIA_NAMES = re.compile(
    "|".join(
        ("pixel", "^image", "patch", "spatial_shapes", "target_sizes", "aspect_ratio", *_SOUND_WORDS, *_VIDEO_WORDS)
    )
)
# Nearly every call of a text model has only these, and is then passed on at once.
_OF_A_TEXT_CALL = {*CACHE_KEYS, "attention_mask", "position_ids", "cache_position", "use_cache", "logits_to_keep"}
_OF_A_TEXT_CALL |= {"generation_config", "logits_processor", "stopping_criteria", "streamer", "synced_gpus"}


def placeholder_ids(model: Any) -> dict[str, int]:
    """The placeholder token of each modality that the model has."""
    given = (
        (kind, getattr(model.config, f"{kind}_token_{end}", None)) for kind in _MODALITIES for end in ("id", "index")
    )
    found = {modality: token for modality, token in given if isinstance(token, int)}
    by_name = vars(model.config).get("vocabulary_map") or {}  # Chameleon has it only there.
    return found or ({"image": by_name["<image>"]} if "<image>" in by_name else {})


def placeholder_masks(model: Any, input_ids: Tensor) -> dict[str, Tensor]:
    """Where the prompt has the placeholders of each modality."""
    masks = {modality: input_ids == token for modality, token in placeholder_ids(model).items()}
    start, end = (getattr(model.config, f"video_{side}_token_id", None) for side in ("start", "end"))
    if isinstance(start, int) and isinstance(end, int) and {"image", "video"} <= masks.keys():
        # GLM-4V writes a video's frames with the placeholder of a picture.
        is_a_frame = masks["image"] & ((input_ids == start).cumsum(1) > (input_ids == end).cumsum(1))
        masks |= {"image": masks["image"] & ~is_a_frame, "video": masks["video"] | is_a_frame}
    return masks


def is_placeholder(model: Any, input_ids: Tensor) -> Tensor:
    found = input_ids.new_zeros(input_ids.shape).bool()
    for token in placeholder_ids(model).values():
        found |= input_ids == token
    return found


def media_in(call: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that hold media. Token types, and the empty `mm_encoder_outputs` of 5.x, come without any too."""
    return {name: value for name, value in call.items() if _holds_media(name, value)} | encoded_media_by_modality(call)


def raw_media_by_modality(call: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """What the processor made for each modality of the call: its pixels or features, with their sizes and masks."""
    if call.keys() <= _OF_A_TEXT_CALL:
        return {}
    groups: dict[str, dict[str, Any]] = {}
    for name, value in call.items():
        if (type(value) is list or (isinstance(value, Tensor) and value.dim())) and _MEDIA_NAMES.search(name):
            groups.setdefault(_modality_of(name), {})[name] = value
    return {modality: group for modality, group in groups.items() if any(map(_holds_media, group, group.values()))}


def encoded_media_by_modality(call: Mapping[str, Any]) -> dict[str, Any]:
    """From 5.18, generate() encodes pictures and videos before its loop, and passes them on as `mm_encoder_outputs`."""
    return {name: output for name, output in (call.get("mm_encoder_outputs") or {}).items() if output is not None}


def media_arguments(call: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments by which a forward pass gets the call's media, raw or encoded."""
    raw = {name: value for group in raw_media_by_modality(call).values() for name, value in group.items()}
    return raw | ({"mm_encoder_outputs": call["mm_encoder_outputs"]} if encoded_media_by_modality(call) else {})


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
    if any(word in name for word in _VIDEO_WORDS):
        return "video"
    return "audio" if any(word in name for word in _SOUND_WORDS) else "image"


def block_types_in(model: Any, call: Mapping[str, Any]) -> str | None:
    """The name of the call's token types, if they make the tokens of each picture attend both ways, as in Gemma 3."""
    builds_masks = hasattr(model, "create_masks_for_generate") or any(
        hasattr(part, "_update_causal_mask") for part in (model, getattr(model, "model", None))
    )
    names = ("token_type_ids", "mm_token_type_ids") if builds_masks and owner_of_rope_deltas(model) is None else ()
    return next((name for name in names if call.get(name) is not None), None)
