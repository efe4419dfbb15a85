"""Works out the positions of a call that goes on from a filled cache."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn.functional import pad

from genfix.faults.multimodal.picture_positions import offsets, positions
from genfix.support.cache.cache_state import cache_in
from genfix.support.cache.prompt import first_uncached
from genfix.support.multimodal.inputs import placeholder_masks
from genfix.support.multimodal.turns import Given, turn_of
from genfix.support.versions import prepares_position_ids


class Continued(NamedTuple):
    offsets: list[float]  # They hold after the call's prompt.
    # The positions of the whole text, of which only the new tokens' are right. None if the offsets describe those.
    positions: Tensor | None = None
    has_a_new_picture: bool = False


def continued(
    model: Any, input_ids: Tensor, call: Mapping[str, Any], deltas: Tensor | None, *, is_whole: bool
) -> Continued | None:
    """`deltas` are those that the model holds. The result is None if the conversation's cannot be told."""
    cached, mask = int(cache_in(call).get_seq_length()), call.get("attention_mask")
    first_new = cached if is_whole and cached == input_ids.shape[1] else first_uncached(input_ids, call, None)
    if first_new is None:
        return None
    masks, turn = placeholder_masks(model, input_ids), turn_of(model, input_ids, call, None)
    if first_new and any(found[:, first_new - 1 : first_new + 1].sum(dim=1).eq(2).any() for found in masks.values()):
        return None  # The cache ends inside a picture.
    with_new = {modality for modality, found in masks.items() if found[:, first_new:].any()}
    with_cached = {modality for modality, found in masks.items() if found[:, :first_new].any()}
    if with_new - (turn.with_new if turn else set()):  # Placeholders without pictures count as text, as on stock.
        return None
    has_a_gap = mask is not None and not prepares_position_ids(model) and not mask[:, cached:].all()
    needs_positions = bool(with_new or has_a_gap) and input_ids.shape[1] > 0
    has_every_grid = is_whole and all(turn and turn.given.get(name) is Given.CACHED_TOO for name in with_cached)
    if has_every_grid and needs_positions:
        whole, after = positions.computed(model, input_ids, call, as_text=0)
        return Continued(after, whole, bool(with_new))

    on_the_model = offsets.for_rows(_offsets_of_an_earlier_call(model, deltas, mask, cached), len(input_ids))
    before = offsets.of_the_cache(model, len(input_ids), input_ids if is_whole else None, call, on_the_model)
    if before is None and has_every_grid:
        before = positions.computed(model, input_ids, call, as_text=0)[1]
    if before is None or not needs_positions:
        return None if before is None else Continued(before)
    new_only = {**call, **(turn.without_cached if turn else {})}
    if not is_whole:
        padded = {
            name: pad(value, (cached, 0))
            for name, value in call.items()
            if name.endswith("token_type_ids") and value is not None
        }
        input_ids, new_only = pad(input_ids, (cached, 0)), new_only | padded
    whole, after = positions.computed_after(model, input_ids, new_only, cached, before)
    return Continued(after, whole, bool(with_new))


def _offsets_of_an_earlier_call(
    model: Any, deltas: Tensor | None, mask: Tensor | None, cached: int
) -> list[float] | None:
    if deltas is None or (mask is not None and len(deltas) % len(mask)):
        return None
    return positions.offsets_from(model, deltas, None if mask is None else mask[:, :cached])
