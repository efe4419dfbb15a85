"""A candidate generator may draft the placeholder of a picture, as prompt lookup does when it copies from before one.

The first pass of `_assisted_decoding` reads the draft together with the prompt and its pictures. The model then has
more placeholders than features, and raises. The patch ends that draft before its first placeholder. Later passes get no
pictures, so their drafts stay as they are.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in, cached_length
from genfix.support.cache.empty_slots import drafts_misread_a_static_cache
from genfix.support.cache.prompt import first_uncached
from genfix.support.model_state import owner_of_rope_deltas
from genfix.support.multimodal.inputs import (
    encoded_media_by_modality,
    is_placeholder,
    media_in,
    placeholder_ids,
    raw_media_by_modality,
)
from genfix.support.ownership import Stock
from genfix.support.shorter_drafts import shorten_drafts
from genfix.support.versions import prepares_position_ids


def get_candidate_generator(stock: Stock, self: Any, /, **call: Any) -> Any:
    generator, input_ids, model_kwargs = stock(self, **call), call["input_ids"], call["model_kwargs"]
    # With cross-attention, a placeholder is a token like any other.
    if not media_in(model_kwargs) or model_kwargs.get("cross_attention_mask") is not None:
        return generator
    if drafts_misread_a_static_cache(self, cache_in(model_kwargs)):
        return generator
    first_new = first_uncached(input_ids, model_kwargs, call["generation_config"])
    if first_new is None and cached_length(cache_in(model_kwargs)) > input_ids.shape[1]:
        return generator  # Without its error, stock would go on from a cache that is longer than the prompt.
    if self.config.is_encoder_decoder or not is_placeholder(self, input_ids[:, first_new:]).any():
        return generator

    # Qwen-VL computes its positions in the pass before 5.2, and then reads the token after each opening of a picture.
    reads_past_an_opening = owner_of_rope_deltas(self) is not None and not prepares_position_ids(self)
    opening = getattr(self.config, "vision_start_token_id", None)

    # The model counts only the placeholders of what it is given. A video may be written with those of a picture.
    given = raw_media_by_modality(model_kwargs).keys() | encoded_media_by_modality(model_kwargs).keys()
    given |= {"image"} if "video" in given and hasattr(self.config, "video_start_token_id") else set()
    filled = [token for modality, token in placeholder_ids(self).items() if modality in given]

    def allowed(length: int, draft: Tensor) -> int:
        if length != input_ids.shape[1]:
            return len(draft)
        count = int((torch.isin(draft, draft.new_tensor(filled)).cumsum(dim=0) == 0).sum())
        while count and (count < len(draft) or reads_past_an_opening) and draft[count - 1].item() == opening:
            count -= 1
        return count

    shorten_drafts(__name__, generator, allowed)
    return generator
