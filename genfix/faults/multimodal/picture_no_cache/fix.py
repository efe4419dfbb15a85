"""PaliGemma's prompt attends both ways, and what it generates only backwards.

With `use_cache=False`, each step reads the whole text again, and takes the generated tokens for a part of the prompt.
The patch gives those steps the right attention mask.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.forward_hooks import Inputs, changing_passes
from genfix.support.hits import hit
from genfix.support.model_state import attends_to_the_whole_prompt, takes_an_attention_mask
from genfix.support.ownership import Stock


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if call.get("use_cache") is not False or (pixels := call.get("pixel_values")) is None:
        return stock(self, input_ids, **call)
    if not attends_to_the_whole_prompt(self) or not takes_an_attention_mask(self) or cache_in(call) is not None:
        return stock(self, input_ids, **call)
    if (types := call.get("token_type_ids")) is not None and types.any():  # The caller has marked a begun answer.
        return stock(self, input_ids, **call)
    call["pixel_values"] = own = pixels.view_as(pixels)  # Another call may have the same tensor, but not this view.
    masked = partial(_with_a_causal_answer, input_ids.shape[1], self.get_input_embeddings().weight.dtype)
    with changing_passes(self, lambda inputs: inputs.get("pixel_values") is own, masked):
        return stock(self, input_ids, **call)


def _with_a_causal_answer(prompt_length: int, dtype: torch.dtype, inputs: Inputs) -> Inputs:
    input_ids, padding = inputs["input_ids"], inputs.get("attention_mask")
    if input_ids is None or input_ids.shape[1] <= prompt_length or (padding is not None and padding.dim() != 2):
        return {}
    hit(__name__)
    places = torch.arange(input_ids.shape[1], device=input_ids.device)
    sees = ((places <= places[:, None]) | (places < prompt_length)).expand(len(input_ids), 1, -1, -1)
    if padding is not None:
        sees = sees & padding[:, None, None].bool()
    return {"attention_mask": torch.zeros_like(sees, dtype=dtype).masked_fill(~sees, torch.finfo(dtype).min)}
