"""Qwen-VL and its relatives keep `rope_deltas`, the offset of a conversation's positions, on the model.

A cached turn so gets the offset of whichever call ran last, and up to 5.1 so does each step of a running call. Stock
also gives a picture after the cache the positions of text (up to 5.22), and counts padding between turns (up to 5.1).
`padding.py` has a further fault of 4.54 to 4.56.

The patch gives each call its own `rope_deltas`. Beside a filled cache it sets them to the conversation's, and has the
model compute the positions of the new tokens where an offset cannot describe them.
"""

from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from genfix.faults.multimodal.picture_positions import conversation, offsets, padding, positions
from genfix.faults.multimodal.picture_positions.own_deltas import own_deltas
from genfix.support.cache.cache_state import cache_in, cached_length
from genfix.support.cache.prompt import prompt_length
from genfix.support.compilation import is_compiling
from genfix.support.forward_hooks import changing_the_first_pass
from genfix.support.generation_config import option_of_the_call
from genfix.support.hits import hit
from genfix.support.model_state import owner_of_rope_deltas, soft_prompt_length
from genfix.support.multimodal.second_faults import HAS_RIGHT_POSITIONS
from genfix.support.ownership import Stock
from genfix.support.recurrent_models import is_recurrent
from genfix.support.versions import is_within, prepares_position_ids


@dataclass
class _Call:
    model: Any
    arguments: dict[str, Any]
    exits: ExitStack
    whole_prompt: Tensor | None = None
    mask: Tensor | None = None
    cache: Any = None
    positions: Tensor | None = None  # From 5.2, those of the prompt.
    is_continued: bool = False  # Whether the cache was filled.
    offsets: list[float] | None = None  # The conversation's offsets at the end of this call's prompt.
    shortfall: padding.Shortfall | None = None

    @cached_property
    def corrects_padding(self) -> bool:
        """It reads the mask's values, and so is worked out once for a call."""
        return padding.is_left_to_genfix(self.model, self.mask)


_call: ContextVar[_Call | None] = ContextVar("genfix_picture_positions", default=None)


def generate(stock: Stock, self: Any, /, **call: Any) -> Any:
    if (owner := owner_of_rope_deltas(self)) is None:
        return stock(self, **call)
    # An assistant is called once for each draft, and goes on from its own last call.
    is_assistant = bool(getattr(call.get("generation_config"), "is_assistant", False))
    with ExitStack() as exits:
        assigned = exits.enter_context(own_deltas(owner, joins_the_outer_call=is_assistant))
        state = _Call(self, call, exits)
        exits.callback(_call.reset, _call.set(None if is_assistant else state))
        exits.callback(HAS_RIGHT_POSITIONS.reset, HAS_RIGHT_POSITIONS.set(False))
        output = stock(self, **call)
    cache = state.cache if state.cache is not None or not isinstance(output, dict) else cache_in(output)
    if hasattr(cache, "get_seq_length") and not is_assistant:
        if not state.is_continued and state.positions is not None:
            state.offsets = positions.offsets_after(state.positions, state.mask)
        elif not state.is_continued and isinstance(deltas := assigned.get(id(owner)), Tensor):
            state.offsets = positions.offsets_from(self, deltas, state.mask)
        ends = None if state.whole_prompt is None else offsets.placeholder_ends(self, state.whole_prompt)
        if ends is not None and not any(ends):  # Stock's own offset is one too high for a padded row of one token.
            state.offsets = [0] * len(ends)
        offsets.keep_with(cache, state.offsets, ends)
    return output


def prepare_model_inputs(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    prepared = stock(self, *args, **kwargs)
    if (state := _call.get()) is None or state.model is not self:
        return prepared
    inputs, name, model_kwargs = prepared
    input_ids = inputs if name == "input_ids" else model_kwargs["input_ids"]
    mask, length = model_kwargs.get("attention_mask"), prompt_length(input_ids, model_kwargs)
    if mask is None and name == "input_ids":
        mask = _inferred_mask(self, state.arguments, input_ids)
    state.mask, state.cache = mask, cache_in(model_kwargs)
    if input_ids.shape[1] == length and (mask is None or mask.shape[-1] == length):
        state.whole_prompt = input_ids
    state.is_continued = bool(cached_length(state.cache))
    if state.is_continued and model_kwargs.get("position_ids") is None and not soft_prompt_length(self):
        return inputs, name, {**model_kwargs, **_continue(state, input_ids, {**model_kwargs, "attention_mask": mask})}
    return prepared


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    """Only notes the positions that generate() has made by now."""
    if (state := _call.get()) is not None and state.model is self:
        made = (call.get("model_kwargs") or {}).get("position_ids")
        state.positions = made if made is not None and made.dim() == 3 else None
    return stock(self, **call)


def prepare_inputs(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    state = None if is_compiling() else _call.get()
    if state is None or state.model is not self or not state.corrects_padding:
        return stock(self, *args, **kwargs)
    owner = owner_of_rope_deltas(self)
    earlier, inputs = owner.rope_deltas, stock(self, *args, **kwargs)
    made = inputs.get("position_ids")
    if kwargs.get("position_ids") is not None or made is None or made.shape[:-2] != (4,):
        return inputs
    if owner.rope_deltas is not earlier:
        state.shortfall = padding.measured(made, kwargs.get("attention_mask"), owner.rope_deltas)
    elif state.shortfall is not None:
        hit(__name__)
        return {**inputs, "position_ids": state.shortfall.made_up_in(made)}
    return inputs


def _inferred_mask(model: Any, arguments: dict[str, Any], input_ids: Tensor) -> Tensor | None:
    """generate() will mask the pad token, unless that is also an EOS."""
    pad, eos = (option_of_the_call(model, arguments, f"{name}_token_id") for name in ("pad", "eos"))
    if pad is None or pad not in input_ids or (eos is not None and pad in torch.as_tensor(eos)):
        return None
    is_text: Tensor = input_ids != pad
    return is_text.long()


def _continue(state: _Call, input_ids: Tensor, call: dict[str, Any]) -> dict[str, Tensor]:
    """Sets the conversation's `rope_deltas`. Returns `position_ids` where generate() must be given them."""
    model, owner = state.model, owner_of_rope_deltas(state.model)
    earlier, found = owner.rope_deltas, None
    # Stock reports inputs that do not match.
    with suppress(IndexError, RuntimeError, StopIteration, TypeError, ValueError):
        found = conversation.continued(model, input_ids, call, earlier, is_whole=state.whole_prompt is not None)
    # Assigning stock's own tensor again makes it this call's, whatever other threads assign.
    owner.rope_deltas = earlier
    if found is None or (found.positions is not None and _has_drafts_beside_only_new_tokens(state, input_ids)):
        return {}
    HAS_RIGHT_POSITIONS.set(True)
    state.offsets = found.offsets
    deltas = positions.deltas_from(model, found.offsets, state.mask, input_ids.device)
    if state.mask is not None and state.corrects_padding:
        # Stock adds its deltas to positions that lack the padding, so it is right if they are the plain offsets.
        offsets_alone = positions.deltas_from(model, found.offsets, None, input_ids.device)
        if not found.has_a_new_picture and _have_the_same_effect(model, earlier, offsets_alone):
            return {}
        state.shortfall = padding.of_a_conversation(deltas, state.mask)
    if found.positions is None and _have_the_same_effect(model, earlier, deltas):
        return {}
    hit(__name__)
    owner.rope_deltas = deltas
    if found.positions is not None and prepares_position_ids(model):
        return {"position_ids": found.positions}
    if found.positions is not None:
        changes = partial(positions.for_the_first_pass, found.positions)
        state.exits.enter_context(changing_the_first_pass(model, state.cache, changes))
    return {}


def _has_drafts_beside_only_new_tokens(state: _Call, input_ids: Tensor) -> bool:
    """Up to 5.17, the loop misreads that turn, so its error must stay. A recurrent model takes no drafts."""
    model, arguments = state.model, state.arguments
    if state.mask is None or state.mask.shape[-1] <= prompt_length(input_ids, arguments) or is_recurrent(model):
        return False
    has_lookup = option_of_the_call(model, arguments, "prompt_lookup_num_tokens") is not None
    return is_within("5.2", "5.18") and (has_lookup or arguments.get("assistant_model") is not None)


def _have_the_same_effect(model: Any, earlier: Tensor | None, deltas: Tensor) -> bool:
    if earlier is None:  # From 5.2, stock then counts every token as text.
        return prepares_position_ids(model) and not deltas.any()
    return len(earlier) in (1, len(deltas)) and bool((earlier.to(deltas.device) == deltas).all())
