"""What the proofs of this subject share."""

import inspect
from typing import Any

import torch
import transformers

from genfix.faults.cache_keys import CACHE_KEYS

PROMPT = [5, 9, 14, 3, 11, 7, 20, 5, 9]


def cache_name(model: Any) -> str:
    return next(key for key in CACHE_KEYS if key in inspect.signature(model.forward).parameters)


def cache_of(model: Any, ids: list[int]) -> dict[str, Any]:
    """A cache of these tokens, as an option of generate()."""
    option = {cache_name(model): transformers.DynamicCache()}
    model(torch.tensor([ids]), **option, use_cache=True)
    return option


def answer(model: Any, **options: Any) -> Any:
    ids = torch.tensor([PROMPT])
    return model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=6, **options)
