"""`_assisted_decoding` assumes that a draft can be appended to the prompt's ids, and cropped from every layer.

- Beside `inputs_embeds`, the first pass reads the embeddings, and not the draft that was appended to the ids.
- Where the prompt attends both ways, the first pass lets it see the draft.
- Where layers hold a picture for cross-attention, `crop` cuts the picture.

In the first two cases, the patch leaves the first pass without a draft. In the third, it keeps those layers whole.
"""

from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in, layer_tensors, legacy_cached_length
from genfix.support.cache.embeddings import embeds_only_the_uncached_ids
from genfix.support.drafts import assistant_in, has_draft_fault, loop_has_draft_fault
from genfix.support.forward_hooks import Inputs, changing_passes
from genfix.support.hits import hit
from genfix.support.model_state import attends_to_the_whole_prompt, cross_attention_layers
from genfix.support.ownership import Stock
from genfix.support.shorter_drafts import shorten_drafts
from genfix.support.versions import is_before, is_within

# The main model's cache and its layers of cross-attention, and those layers of the assistant.
_pictures: ContextVar[tuple[Any, list[int], list[int]] | None] = ContextVar("genfix_embeds_drafts", default=None)


def get_candidate_generator(stock: Stock, self: Any, /, **call: Any) -> Any:
    generator, embeds = stock(self, **call), call["model_kwargs"].get("inputs_embeds")
    prompt_length = call["input_ids"].shape[1]
    has_both = embeds is not None and embeds.shape[1] == prompt_length and not self.config.is_encoder_decoder
    if not (has_both or attends_to_the_whole_prompt(self)):
        return generator
    if has_draft_fault(self, call["input_ids"], call["model_kwargs"], call["generation_config"], assistant_in(call)):
        return generator
    assistant_kwargs = getattr(generator, "assistant_kwargs", {})
    # `reused-cache` may have yet to take the last token out of a cache of the whole prompt.
    cached = min(legacy_cached_length(cache_in(call["model_kwargs"])), prompt_length - 1)
    # With a draft, 4.x reads the ids in the place of the embeddings, which is right if they are just those of the ids.
    reads_the_ids = has_both and is_before("5.0") and not attends_to_the_whole_prompt(self)
    may_draft_at_once = reads_the_ids and embeds_only_the_uncached_ids(self, call["input_ids"], call["model_kwargs"])

    def allowed(length: int, draft: Tensor) -> int:
        if length == prompt_length:
            # Before 5.3, the assistant's next call would take the embeddings for its whole text, and raise.
            if is_before("5.3") and assistant_kwargs.pop("inputs_embeds", None) is not None:
                hit(__name__)
            if not may_draft_at_once:
                return 0
            # With as many drafted tokens as cached ones, the pass would be as wide as the embeddings, and read those.
            return len(draft) - 1 if len(draft) == cached > 0 else len(draft)
        if not is_before("5.0"):
            return len(draft)
        # PaliGemma lets a pass see as many columns as it is wide.
        count = min(len(draft), length - 1) if attends_to_the_whole_prompt(self) else len(draft)
        # 4.x takes a pass for the first if it is as wide as the embeddings.
        return count - 1 if has_both and count + 1 == prompt_length > 1 else count

    shorten_drafts(__name__, generator, allowed)
    return generator


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if call.get("cross_attention_mask") is None or not (layers := cross_attention_layers(self)):
        return stock(self, input_ids, **call)
    if loop_has_draft_fault(self, input_ids, call):
        return stock(self, input_ids, **call)
    assistant = assistant_in(call)
    # On some releases, an assistant with a cut picture only drafts badly. Other drafts would take other random draws.
    if is_within("4.52", "5.0"):
        assistant = None
    token = _pictures.set((cache_in(call), layers, cross_attention_layers(assistant)))
    try:
        with changing_passes(self, lambda inputs: cache_in(inputs) is cache_in(call), _with_a_whole_mask):
            return stock(self, input_ids, **call)
    finally:
        _pictures.reset(token)


def _with_a_whole_mask(inputs: Inputs) -> Inputs:
    """After each round, the model adds one row to `cross_attention_mask`, however many tokens it has accepted."""
    mask = inputs.get("cross_attention_mask")
    if mask is None or inputs.get("input_ids") is None or mask.shape[1] == inputs["input_ids"].shape[1]:
        return {}
    cache = cache_in(inputs)
    if (missing := (cache.get_seq_length() if cache else 0) + inputs["input_ids"].shape[1] - mask.shape[1]) <= 0:
        return {}
    hit(__name__)
    return {"cross_attention_mask": torch.cat([mask, mask[:, -1:].expand(-1, missing, -1, -1)], dim=1)}


def crop(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (pictures := _pictures.get()) is None:
        return stock(self, *args, **kwargs)
    main_cache, of_the_model, of_the_assistant = pictures
    layers = of_the_model if self is main_cache or main_cache is None else of_the_assistant
    before = {name: layer_tensors(self, name) for name in ("keys", "values")}
    every = getattr(self, "layers", ())
    if not (empty := [layer for layer in layers if layer < len(every) and before["keys"][layer] is None]):
        result = stock(self, *args, **kwargs)
    else:  # An assistant may never get the picture, and `crop` raises on a layer that holds nothing.
        hit(__name__)
        self.layers = [layer for index, layer in enumerate(every) if index not in empty]
        try:
            result = stock(self, *args, **kwargs)
        finally:
            self.layers = every
    for name, tensors in before.items():
        after = layer_tensors(self, name)
        for layer in (layer for layer in layers if layer < len(tensors) and tensors[layer] is not None):
            if after[layer] is None or after[layer].shape != tensors[layer].shape:
                hit(__name__)
                _put_back(self, name, layer, tensors[layer])
    return result


def _put_back(cache: Any, name: str, layer: int, tensor: Tensor) -> None:
    if hasattr(cache, "layers"):
        setattr(cache.layers[layer], name, tensor)
    else:
        getattr(cache, f"{name[:-1]}_cache")[layer] = tensor
