"""The model, cache and arguments that a decoding loop gets, for tests that ask a check about them directly."""

from contextlib import contextmanager

import pytest
import torch
import transformers

from genfix.support.switched_on import PATCHES_OF_THE_CALL
from tests.faults.caches.calls import CACHE
from tests.support import SCORED
from tools.search.models.toys import adapted, toy


def left_by_generate(model, ids, **options):
    """The cache of these tokens, of the kind that generate() makes. A cache of fixed size has room for more."""
    stop = transformers.StoppingCriteriaList([lambda ids, *_, **__: torch.ones(len(ids), dtype=torch.bool)])
    return model.generate(torch.tensor([ids]), max_new_tokens=20, stopping_criteria=stop, **SCORED, **options)[CACHE]


def cache_of_ones(length):
    """For a check that only counts the cached tokens."""
    cache = transformers.DynamicCache()
    cache.update(*[torch.ones(1, 2, length, 8)] * 2, 0)
    return cache


def loop_call(cache=None, masked=None, options=None, **arguments):
    """The arguments of a decoding loop, with a mask of `masked` ones."""
    config = transformers.GenerationConfig()
    vars(config).update({"max_length": 20, "use_cache": True, "prefill_chunk_size": None, **(options or {})})
    mask = None if masked is None else torch.ones(1, masked).long()
    return {CACHE: cache, "attention_mask": mask, "generation_config": config, **arguments}


@contextmanager
def as_in_a_call_with(*patches):
    """Outside generate(), no patch counts as on."""
    token = PATCHES_OF_THE_CALL.set(frozenset(patches))
    try:
        yield
    finally:
        PATCHES_OF_THE_CALL.reset(token)


def with_a_soft_prompt(name):
    """The toy as its decoding loop sees it under PEFT's prompt tuning, with two virtual tokens."""
    pytest.importorskip("peft")
    outer = adapted(toy(name), "soft prompt")
    outer.base_model.prepare_inputs_for_generation = outer.prepare_inputs_for_generation
    return outer.base_model
