"""Tells what stock reads of a prompt that comes both as ids and as `inputs_embeds`."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in, legacy_cached_length
from genfix.support.versions import is_before, is_within, passes_next_sequence_length


def embeds_only_the_uncached_ids(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any]) -> bool:
    """Whether the two say the same from the end of the cache on. The last token is always read."""
    uncached = slice(min(legacy_cached_length(cache_in(model_kwargs)), input_ids.shape[1] - 1), None)
    ids, embeds = input_ids[:, uncached], model_kwargs["inputs_embeds"][:, uncached]
    table = model.get_input_embeddings()
    are_known = ids.min() >= 0 and ids.max() < getattr(table, "num_embeddings", 0)
    return bool(are_known) and torch.equal(table(ids).to(embeds), embeds)


def cuts_only_the_ids(input_ids: Tensor, model_kwargs: Mapping[str, Any]) -> bool:
    """Beside a filled cache, 5.0 to 5.2 leave the embeddings whole if there are ids too, and feed them all again."""
    embeds = model_kwargs.get("inputs_embeds")
    if (positions := model_kwargs.get("cache_position")) is not None and len(positions) == input_ids.shape[1]:
        return False  # None of them is cached.
    return embeds is not None and embeds.shape[1] == input_ids.shape[1] > 1 and is_within("5.0", "5.3")


def loses_the_embeddings(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any]) -> bool:
    """Beside a filled cache, 4.x reads the ids and not the embeddings, which may hold a picture, as BLIP-2's do."""
    embeds = model_kwargs.get("inputs_embeds")
    if embeds is None or embeds.shape[1] != input_ids.shape[1] or not is_before("5.3"):
        return False
    if not legacy_cached_length(cache_in(model_kwargs)):
        return False
    if is_before("5.0"):
        return not embeds_only_the_uncached_ids(model, input_ids, model_kwargs)
    return cuts_only_the_ids(input_ids, model_kwargs)


def loses_features(model: Any, embeds: Tensor, model_kwargs: Mapping[str, Any]) -> bool:
    """As `loses_the_embeddings`, where the ids are not at hand. It looks for an uncached embedding of no token."""
    cached = legacy_cached_length(cache_in(model_kwargs))
    table = getattr(model.get_input_embeddings(), "weight", None) if cached and is_before("5.0") else None
    if not isinstance(table, Tensor) or table.dim() != 2 or table.is_meta:
        return False
    # One component of each is enough to tell, and needs no pass over the whole table.
    return not torch.isin(embeds[:, cached:, 0].float(), table[:, 0].to(embeds.device).float()).all()


def cannot_embed_drafts(model: Any, model_kwargs: Mapping[str, Any]) -> bool:
    """Before 5.3, a call with `inputs_embeds` loses the draft of its first round."""
    return model_kwargs.get("inputs_embeds") is not None and not passes_next_sequence_length(model)


def has_embeddings_beside_a_tuple_cache(model_kwargs: Mapping[str, Any]) -> bool:
    """With drafts, a model that keeps its cache as tuples may cut the embeddings wrongly, or raise in a later round."""
    cache = cache_in(model_kwargs)
    return (
        model_kwargs.get("inputs_embeds") is not None and isinstance(cache, tuple) and legacy_cached_length(cache) > 0
    )
