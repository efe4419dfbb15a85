"""Fits changes of a forward pass's media to what a foreign `prepare_inputs_for_generation` has returned."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.support.forward_hooks import Inputs
from genfix.support.model_state import text_config_of
from genfix.support.multimodal.inputs import is_placeholder, placeholder_ids
from genfix.support.ownership import is_transformers_own


def without_undoing_edits(model: Any, call: Mapping[str, Any], changes: Inputs) -> Callable[[Inputs], Inputs]:
    """Returns a function that gives the changes for a pass's arguments."""
    if is_transformers_own(model.prepare_inputs_for_generation):
        return lambda _: changes
    # The subclass may edit them in place.
    originals = {name: call[name].clone() for name in changes if isinstance(call.get(name), Tensor)}
    return partial(_fitted, model, originals, changes)


def _fitted(model: Any, originals: Inputs, changes: Inputs, inputs: Inputs) -> Inputs:
    """Media that were only copied, cast or moved keep their dtype and device."""
    if _has_merged_the_features(model, inputs.get("input_ids"), inputs.get("inputs_embeds")):
        return {name: value for name, value in changes.items() if value is None}
    passed = [name for name in changes if isinstance(changes[name], Tensor) and isinstance(inputs.get(name), Tensor)]
    if all(
        _is_converted(inputs[name], originals.get(name)) or _is_converted(inputs[name], changes[name])
        for name in passed
    ):
        return changes | {name: changes[name].to(inputs[name]) for name in passed}
    # The tensors of a picture describe each other, so one edit leaves them all to the subclass.
    return {name: value for name, value in changes.items() if name == "use_cache"}


def _is_converted(passed: Tensor, original: Any) -> bool:
    return passed is original or (isinstance(original, Tensor) and torch.equal(passed, original.to(passed)))


def _has_merged_the_features(model: Any, input_ids: Tensor | None, embeds: Tensor | None) -> bool:
    """Whether the subclass has embedded the prompt itself, and has left no placeholder for the model to fill."""
    if embeds is None:
        return False
    table = model.get_input_embeddings()
    tokens = [token for token in placeholder_ids(model).values() if token < getattr(table, "num_embeddings", 0)]
    if not tokens:
        return False
    if input_ids is not None and input_ids.shape == embeds.shape[:2]:
        # The model finds the placeholders by their ids then. A steering vector changes them no more than the text.
        # A subclass may also embed token 0 or the pad token in their place, as transformers' own models do.
        marks, stand_ins = is_placeholder(model, input_ids), {0, getattr(text_config_of(model), "pad_token_id", 0) or 0}
        readings = [input_ids, *(input_ids.masked_fill(marks, token) for token in stand_ins if token >= 0)]
        changes = ((embeds - table(ids).to(embeds)).float().norm(dim=-1) for ids in readings)
        return all((change * marks).max() > 2 * (change * ~marks).max() for change in changes)
    placeholders = table(torch.tensor(tokens, device=embeds.device)).to(embeds)
    return not any((embeds == placeholder).all(dim=-1).any() for placeholder in placeholders)
