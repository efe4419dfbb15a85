"""Works out which items fill which placeholders of a prompt.

Only the model's encoder knows how many placeholders an item fills. So the number is inferred: the items must fill all
the placeholders, and none may span two rows, or the cached and the new part of a row.
"""

from enum import IntEnum
from fractions import Fraction
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

from torch import Tensor

from genfix.support.multimodal.items import Items

_TOKENS_PER_ITEM = (
    "image_seq_length",
    "image_seq_len",
    "mm_tokens_per_image",
    "vision_soft_tokens_per_image",
    "audio_soft_tokens_per_image",
)
_MERGE_FACTORS = ("spatial_merge_size", "downsample_factor", "pooling_kernel_size")


class Evidence(IntEnum):
    DIVISIBLE = 0  # The placeholders can be shared out in proportion to the items' sizes.
    ONE_RUN_EACH = 1  # Each item has one unbroken run of placeholders.
    STATED = 2  # The model's config states that many placeholders for an item, or for a patch.


class Match(NamedTuple):
    evidence: Evidence
    cached: list[range]  # For each row, the items whose placeholders are cached.
    new: list[range]


def match(model: Any, items: Items, is_placeholder: Tensor, first_new: int) -> Match | None:
    """The best way in which all the items fill all these placeholders, or None."""
    parts = [part for row in is_placeholder.tolist() for part in (row[:first_new], row[first_new:])]
    runs = [len(list(run)) for part in parts for is_set, run in groupby(part) if is_set]
    part_ends = [0, *accumulate(map(sum, parts))]
    for evidence, counts in sorted(_placeholder_counts(model, items, runs), reverse=True):
        item_at = {end: item for item, end in enumerate([0, *accumulate(counts)])}
        if all(end in item_at for end in part_ends):
            ranges = [range(item_at[start], item_at[end]) for start, end in pairwise(part_ends)]
            return Match(evidence, ranges[::2], ranges[1::2])
    return None


def match_new_only(model: Any, items: Items, is_placeholder: Tensor, first_new: int) -> Match | None:
    """As `match`, for a call that has left out the items that are cached."""
    return match(model, items, is_placeholder[:, first_new:], 0)


def contradicts_the_config(model: Any, items: Items, is_placeholder: Tensor) -> bool:
    """Whether the items would fill another number of placeholders, by the numbers that the config states."""
    total = int(is_placeholder.sum())
    if _stated(model, _MERGE_FACTORS) and (grid := next((name for name in items.sizes if "grid" in name), None)):
        return Fraction(sum(items.sizes[grid]), total) not in _sizes_per_token(model, grid)
    numbers = {total // each for each in _tokens_per_item(model) if not total % each}
    return bool(numbers) and not items.sizes and items.total not in numbers


def _placeholder_counts(model: Any, items: Items, runs: list[int]) -> list[tuple[Evidence, list[int]]]:
    """Each way to share the placeholders out among the items."""
    total, found = sum(runs), []
    if not total:
        return []
    shapes = list(zip(*items.sizes.values(), strict=True)) or [()] * items.total
    if len(runs) == items.total and len(set(zip(shapes, runs, strict=True))) == len(set(shapes)):
        found.append((Evidence.ONE_RUN_EACH, runs))
    each, rest = divmod(total, items.total)
    is_stated = each in _tokens_per_item(model)
    if not rest and (is_stated or len(set(shapes)) == 1):
        found.append((Evidence.STATED if is_stated else Evidence.DIVISIBLE, [each] * items.total))
    # LLaVA-NeXT gives the sizes from before it has cut a picture into tiles.
    is_tiled = getattr(items.tensors.get("pixel_values"), "ndim", 0) == 5
    for name, sizes in items.sizes.items():
        if (
            all(sizes)
            and not (is_tiled and name == "image_sizes")
            and not any(size * total % sum(sizes) for size in sizes)
        ):
            is_stated = Fraction(sum(sizes), total) in _sizes_per_token(model, name)
            counts = [size * total // sum(sizes) for size in sizes]
            found.append((Evidence.STATED if is_stated else Evidence.DIVISIBLE, counts))
    return found


def _tokens_per_item(model: Any) -> set[int]:
    ears = vars(getattr(model.config, "audio_config", None) or model.config)
    # Voxtral joins the frames of each 30 seconds until they are as wide as its projector.
    sizes = [ears.get(name) for name in ("max_source_positions", "hidden_size", "intermediate_size")]
    of_a_sound = {sizes[0] * sizes[1] // sizes[2]} - {0} if all(type(size) is int for size in sizes) else set()
    return _stated(model, _TOKENS_PER_ITEM) | of_a_sound


def _sizes_per_token(model: Any, name: str) -> set[int]:
    """How much of the size that this tensor gives goes into one placeholder."""
    merges = _stated(model, _MERGE_FACTORS) or {1}
    patches = _stated(model, ("patch_size",)) if name == "image_sizes" else {1}  # Those are in pixels.
    return {(merge * patch) ** 2 for merge in merges for patch in patches}


def _stated(model: Any, names: tuple[str, ...]) -> set[int]:
    holders = (model.config, getattr(model.config, "vision_config", None), model.base_model)
    values = (getattr(holder, "__dict__", {}).get(name) for holder in holders for name in names)
    return {value for value in values if type(value) is int and value > 0}
