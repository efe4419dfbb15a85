"""A model's `prepare_inputs_for_generation` passes its pictures only beside an empty cache (mostly on 4.x).

The patch puts those that are not cached back into the first forward pass. Gemma 3 reads the token types by their place
in the whole text. Up to 5.22, and where the caller passes only the new tokens, it gets only theirs. The patch pads
them.
"""

import traceback
from contextlib import ExitStack
from functools import partial
from itertools import count
from typing import Any

from torch import Tensor
from torch.nn.functional import pad

from genfix.support.cache import reprefill
from genfix.support.cache.cache_state import cache_in, holds_only_attention, is_dynamic, may_precede_the_ids
from genfix.support.cache.prompt import has_whole_prompt
from genfix.support.forward_hooks import Inputs, changing_passes, changing_the_first_pass
from genfix.support.hits import hit
from genfix.support.model_state import drops_media_after_a_cache
from genfix.support.multimodal.inputs import block_types_in, raw_media_by_modality
from genfix.support.multimodal.items import merges_tiles_itself
from genfix.support.multimodal.second_faults import lacks_the_offset_of_the_cache
from genfix.support.multimodal.turns import Given, Turn, must_read_again, refuses_the_sounds, turn_of
from genfix.support.multimodal.uncached import decode_with_new_media
from genfix.support.ownership import Stock
from genfix.support.versions import has_drafts, is_before, misplaces_a_picture_after_the_cache

_PICKING_THE_NEW_IDS = ("_cache_dependant_input_preparation", "prepare_inputs_for_generation")


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    turn = turn_of(self, input_ids, call, call["generation_config"])
    if turn is None or not turn.with_new:
        return stock(self, input_ids, **call)
    if reprefill.has_chunked_prefill(call) and (
        lacks_the_offset_of_the_cache(self, input_ids, call) or may_precede_the_ids(cache_in(call), input_ids.shape[1])
    ):
        return stock(self, input_ids, **call)  # Stock raises on the chunks, and without them the text is wrong.
    if must_read_again(self, call):
        return _read_again(stock, self, input_ids, call, turn)
    if not turn.first_new and has_drafts(call) and drops_media_after_a_cache(self):
        return _decode_only_one_round(stock, self, input_ids, call)
    cache = cache_in(call)
    with ExitStack() as hooks:
        lacks_cached_types = misplaces_a_picture_after_the_cache() or (not turn.first_new and is_dynamic(cache))
        if lacks_cached_types and (types := block_types_in(self, call)):
            padded = partial(_with_padded_types, types, int(cache.get_seq_length()))
            hooks.enter_context(changing_the_first_pass(self, cache, padded))
        if not drops_media_after_a_cache(self):
            return stock(self, input_ids, **call)
        if refuses_the_sounds(self, input_ids, call, turn):
            return stock(self, input_ids, **call)  # It could not hear them without a cache either.
        media = raw_media_by_modality(call)
        restored = {name: value for modality in turn.with_new for name, value in media[modality].items()}
        if merges_tiles_itself(self) and is_before("4.54"):
            # Its forward pass skips the pictures if `use_cache` finds a filled cache. The layers fill it all the same.
            restored["use_cache"] = False
            if "candidate_generator" in call:
                hooks.enter_context(self.register_forward_hook(partial(_return_the_cache, cache), with_kwargs=True))
        return decode_with_new_media(stock, self, input_ids, call, turn, restored, partial(hit, __name__))


def _decode_only_one_round(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    """Assisted decoding takes the new ids for the whole text, and cuts the mask and then the cache to their length.

    So the picture would not make the first round right, and a later one is wrong or finds no id to feed.
    """
    cache, rounds = cache_in(call), count()

    def refusal() -> ValueError:
        hit(__name__)
        return ValueError(
            "on this release, drafts cannot go on from only the new tokens; pass the whole prompt and a new cache, "
            "as this call has changed the cache"
        )

    def check(_: Inputs) -> Inputs:
        if next(rounds):
            raise refusal()
        return {}

    try:
        with changing_passes(model, lambda inputs: cache_in(inputs) is cache, check):
            return stock(model, input_ids, **call)
    except IndexError as error:
        if traceback.extract_tb(error.__traceback__)[-1].name not in _PICKING_THE_NEW_IDS:
            raise
        raise refusal() from error


def _return_the_cache(cache: Any, _: Any, __: Any, *inputs_and_output: Any) -> None:
    """A forward hook. Assisted decoding crops the output's cache, and without `use_cache` the output has none."""
    # While a hook is being removed, torch calls it for other threads' passes without the keyword arguments.
    inputs, output = inputs_and_output[0], inputs_and_output[-1]
    if inputs is not output and cache_in(inputs) is cache:
        output["past_key_values"] = cache


def _with_padded_types(name: str, cached: int, inputs: Inputs) -> Inputs:
    types = inputs.get(name)
    if types is None or types.shape != inputs["input_ids"].shape or not types.any():
        return {}
    hit(__name__)
    return {name: pad(types, (cached, 0))}


def _read_again(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any], turn: Turn) -> Any:
    cache = cache_in(call)
    if not holds_only_attention(cache):
        return stock(model, input_ids, **call)
    hit(__name__)
    cause = f"a {model.config.model_type} model cannot take a picture after this cache"
    if not has_whole_prompt(input_ids, call, call["generation_config"]):
        raise ValueError(f"{cause}; {reprefill.ASK_FOR_THE_WHOLE_PROMPT}")
    # A static cache could not be put back if the reading failed.
    lacking = (Given.NEW_ONLY,) if is_dynamic(cache) else (Given.NEW_ONLY, Given.UNKNOWN)
    if any(given in lacking for given in turn.given.values()):
        raise ValueError(f"{cause}; pass the earlier pictures too, so that the prompt can be read again")
    return reprefill.decode_from_the_start(stock, model, input_ids, call)
