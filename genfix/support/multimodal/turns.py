"""Finds the pictures, videos and sounds that a call beside a filled cache must show the model: those not yet cached.

A processor that is given the whole chat returns the earlier ones too, but a caller may also leave them out.
"""

from collections.abc import Mapping
from enum import Enum, auto
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, is_dynamic, is_passed_but_switched_off
from genfix.support.cache.prompt import first_uncached
from genfix.support.model_state import attends_to_the_whole_prompt, is_decoder_only_main_model, soft_prompt_length
from genfix.support.multimodal.encoded import feature_counts, select_features
from genfix.support.multimodal.inputs import (
    block_types_in,
    encoded_media_by_modality,
    is_placeholder,
    placeholder_masks,
    raw_media_by_modality,
)
from genfix.support.multimodal.items import Items, takes_one_sound_for_each_row
from genfix.support.multimodal.matching import contradicts_the_config, match, match_new_only
from genfix.support.versions import is_before, misplaces_a_picture_after_the_cache


class Given(Enum):
    """Which items of one modality the call has."""

    NEW_ONLY = auto()
    CACHED_TOO = auto()
    UNKNOWN = auto()


class Turn(NamedTuple):
    first_new: int  # The place in the ids of the first token that is not cached.
    with_new: set[str]  # The modalities that have a placeholder from there on.
    given: dict[str, Given]  # It is there for each modality that the call has and whose placeholders are cached.
    without_cached: dict[str, Any]  # The arguments to replace, so that the call has only the new items.

    @property
    def has_cached_items(self) -> bool:
        return Given.CACHED_TOO in self.given.values()


def turn_of(model: Any, input_ids: Tensor, call: Mapping[str, Any], config: Any) -> Turn | None:
    """None unless the call has media, and ids that go on from a filled cache."""
    raw, encoded = raw_media_by_modality(call), encoded_media_by_modality(call)
    if not (raw or encoded) or not hasattr(cache_in(call), "get_seq_length"):
        return None
    if call.get("inputs_embeds") is not None or input_ids.dim() != 2:
        return None
    if is_passed_but_switched_off(cache_in(call), getattr(config, "use_cache", None)):
        return None
    if not is_decoder_only_main_model(model, config) or soft_prompt_length(model):
        return None
    if (first_new := first_uncached(input_ids, call, config)) is None:
        return None
    turn, new_encoded = Turn(first_new, set(), {}, {}), dict(encoded)
    for modality, mask in placeholder_masks(model, input_ids).items():
        if modality not in raw | encoded:
            continue
        if mask[:, first_new:].any():
            turn.with_new.add(modality)
        if not mask[:, :first_new].any():
            continue
        if modality in encoded:
            turn.given[modality], new_encoded[modality] = _new_features(encoded[modality], mask, first_new)
            if turn.given[modality] is Given.CACHED_TOO:
                turn.without_cached["mm_encoder_outputs"] = new_encoded
        else:
            turn.given[modality], tensors = _new_items(model, raw[modality], mask, first_new, call)
            turn.without_cached.update(tensors)
    return turn


def must_read_again(model: Any, call: Mapping[str, Any]) -> bool:
    """Whether a new picture changes what is cached, or the model cannot build the attention mask for it."""
    if call.get("cross_attention_mask") is not None or attends_to_the_whole_prompt(model):
        return True
    lacks_the_mask = is_before("4.53") or (misplaces_a_picture_after_the_cache() and not is_dynamic(cache_in(call)))
    return lacks_the_mask and block_types_in(model, call) is not None


def refuses_the_sounds(model: Any, input_ids: Tensor, call: Mapping[str, Any], turn: Turn) -> bool:
    """Granite Speech compares the length of each sound with the placeholders of one row, and needs one match."""
    features_mask = turn.without_cached.get("input_features_mask", call.get("input_features_mask"))
    if features_mask is None or not takes_one_sound_for_each_row(model):
        return False
    placeholders = is_placeholder(model, input_ids[:, turn.first_new :]).sum(dim=1).to(features_mask.device)
    return len(features_mask) not in (1, len(input_ids)) or not (placeholders == features_mask.sum(dim=1)).any()


def _new_items(
    model: Any, tensors: dict[str, Any], mask: Tensor, first_new: int, call: Mapping[str, Any]
) -> tuple[Given, dict[str, Any]]:
    """With `Given.UNKNOWN`, the tensors are for the reading that the cached items are there too, if it is possible."""
    has_new = bool(mask[:, first_new:].any())
    if call.get("cross_attention_mask") is not None:  # Each row has its pictures, and each picture one placeholder.
        has_all = all(value.shape[1] == mask.sum(dim=1).max() for value in tensors.values())
        return (Given.CACHED_TOO, {} if has_new else dict.fromkeys(tensors)) if has_all else (Given.NEW_ONLY, {})
    items = Items.of(model, tensors)
    whole = items and match(model, items, mask, first_new)
    is_miscounted = items and not (whole and whole.evidence) and contradicts_the_config(model, items, mask)
    if not has_new and whole and whole.evidence:
        return Given.CACHED_TOO, dict.fromkeys(tensors)
    if items is None or not has_new:
        return Given.UNKNOWN, {}
    new_only = match_new_only(model, items, mask, first_new)
    if not whole or is_miscounted:
        return Given.NEW_ONLY if new_only and new_only.evidence else Given.UNKNOWN, {}
    if new_only and new_only.evidence > whole.evidence:
        return Given.NEW_ONLY, {}
    # LLaVA-OneVision reads from this list whether a picture is tiled, and it cannot be cut to match.
    if (counts := call.get("batch_num_images")) is not None and len(counts) > 1 and max(counts) > 1:
        return Given.UNKNOWN, {}
    is_tied = new_only and new_only.evidence == whole.evidence
    return Given.UNKNOWN if is_tied else Given.CACHED_TOO, items.select(whole.new)


def _new_features(output: Any, mask: Tensor, first_new: int) -> tuple[Given, Any]:
    total = sum(feature_counts(output))
    if total != int(mask.sum()):
        return Given.NEW_ONLY if total == int(mask[:, first_new:].sum()) > 0 else Given.UNKNOWN, output
    row_ends, new_counts = pairwise([0, *accumulate(mask.sum(dim=1).tolist())]), mask[:, first_new:].sum(dim=1).tolist()
    rows = [range(end - new, end) for (_, end), new in zip(row_ends, new_counts, strict=True)]
    return Given.CACHED_TOO, select_features(output, rows) if any(rows) else None
