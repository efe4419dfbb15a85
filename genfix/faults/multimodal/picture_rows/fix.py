"""`_expand_inputs_for_generation` repeats each picture, tile or sound, where it should repeat each row's group of them.

The patch regroups the tensors at the start of the loop. From 5.18, pictures and videos are encoded by then, and
`_expand_multimodal_outputs` has the same fault on 5.18, and later for a row whose first pictures are cached.

Qwen3-VL has a method of its own, which counts each frame of a video as a video. The patch gives it a grid for each.
"""

from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in, cached_length
from genfix.support.generation_config import option_of_the_call
from genfix.support.hits import hit
from genfix.support.multimodal.encoded import feature_counts, select_features
from genfix.support.multimodal.inputs import encoded_media_by_modality, placeholder_ids, placeholder_masks
from genfix.support.multimodal.rows import regrouped
from genfix.support.ownership import Stock
from genfix.support.versions import is_before


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if changes := regrouped(self, input_ids, call, call["generation_config"]):
        hit(__name__)
        call |= changes
    return stock(self, input_ids, **call)


def expand_inputs(stock: Stock, self: Any, /, **call: Any) -> Any:
    times, input_ids = call.get("expand_size", 1), call.get("input_ids")
    if times == 1 or not (outputs := encoded_media_by_modality(call)) or input_ids is None:
        return stock(self, **call)
    cached = cached_length(cache_in(call))
    # Some models, such as GLM-4V, still have a copy of the method of 5.18, which also overlooks their videos.
    repeats_by_row = not is_before("5.19") and self._expand_multimodal_outputs.__qualname__.startswith(
        "GenerationMixin."
    )
    expanded, tokens = {}, placeholder_ids(self)
    for modality, mask in placeholder_masks(self, input_ids).items():
        counts = feature_counts(outputs.get(modality))
        by_row, new_by_row = mask.sum(dim=1).tolist(), mask[:, cached:].sum(dim=1).tolist()
        if sum(counts) == sum(by_row):
            is_stock_right = repeats_by_row or (counts == list(filter(None, by_row)) and tokens[modality] in input_ids)
        else:
            by_row, is_stock_right = new_by_row, sum(counts) != sum(new_by_row)  # A mismatch keeps stock's error.
        if counts and not is_stock_right:
            rows = [range(*ends) for ends in pairwise([0, *accumulate(by_row)]) for _ in range(times)]
            expanded[modality] = select_features(outputs[modality], rows)
    if not expanded:
        return stock(self, **call)
    hit(__name__)
    call["mm_encoder_outputs"] = {modality: output for modality, output in outputs.items() if modality not in expanded}
    input_ids, model_kwargs = stock(self, **call)
    return input_ids, {**model_kwargs, "mm_encoder_outputs": model_kwargs["mm_encoder_outputs"] | expanded}


def generate(stock: Stock, self: Any, /, **call: Any) -> Any:
    grids = call.get("video_grid_thw")
    if grids is None or not hasattr(self, "_get_image_nums_and_video_nums"):
        return stock(self, **call)
    if max(option_of_the_call(self, call, name) or 1 for name in ("num_beams", "num_return_sequences")) == 1:
        return stock(self, **call)
    input_ids = call.get("input_ids", call.get("inputs"))
    if isinstance(input_ids, Tensor) and input_ids.dim() == 2:
        counted = self._get_image_nums_and_video_nums(input_ids)[1].sum()
        if len(grids) != counted == grids[:, 0].sum():
            hit(__name__)
            frames = grids.repeat_interleave(grids[:, 0], dim=0)
            call["video_grid_thw"] = torch.cat([torch.ones_like(frames[:, :1]), frames[:, 1:]], dim=1)
    return stock(self, **call)
