"""Calls in which the search has found harm. Each has a patch's trigger beside a second fault, or a lucky stock."""

import pytest

from tests.harm.test_search import PROGRAM
from tests.support import SCORED, within

ROW = [5, 12, 19, 26, 8, 15, 22, 29]
REPEATING = [5, 12, 19] * 4
TWIN, LOOKUP, CHUNKS = {"assistant_model": "twin"}, {"prompt_lookup_num_tokens": 3}, {"prefill_chunk_size": 3}
SAMPLES = {"do_sample": True, "top_k": 0, "num_return_sequences": 2}
SAMPLING_ASSISTANT = {"do_sample": True, "top_k": 0, "assistant_model": "other"}
DECAY = {"exponential_decay_length_penalty": (1, 1.5), "min_new_tokens": 3, "eos_token_id": 2}
SAMPLED_DECAY = DECAY | {"do_sample": True, "top_k": 0}
PADDED_NEGATIVES = {"guidance_scale": 2.0, "negative": [[0, 9, 4], [6, 7, 8]]}
STOP_WORDS = ["sky", "sea", "deep", "maybe", "two", "three", "four", "five"]


def cache(lacks, given="whole", **more):
    plain = dict.fromkeys(("old_pictures", "other_call_between", "next_turn", "asks_for_attributes"))
    return {"class": "the model's", "filled_by": "generate", "lacks": lacks, "given": given, **plain, **more}


def own_cache(kind, lacks, **more):
    return cache(lacks, is_a_subclass=True, **more) | {"class": kind}


def found(releases, model, options, *, row=ROW, **more):
    program = {**PROGRAM, "model": model, "rows": [row], "options": {"max_new_tokens": 4, **SCORED, **options}, **more}
    return pytest.param(program, id=model, marks=pytest.mark.skipif(not within(*releases), reason="other releases"))
