"""A cached prefix of 512 tokens and 16 new ones, on distilgpt2: patched, against a correct use of it on stock."""

import copy
import sys

import torch
import transformers

import genfix
from genfix.toys.caches import cache_of
from tests.real_models.published import DISTILGPT2, model_of
from tools.benchmarks.pairs import ratios, row, seconds_for

PREFIX, NEW, TARGET = 512, 16, 1.1


def seconds(selection, cached, by_hand=lambda _: None, **options):
    ((name, cache),) = copy.deepcopy(cached).items()

    def call():
        by_hand(cache)
        model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=4, **{name: cache}, **options)

    with genfix.patched(only=selection):
        return seconds_for(call)


def misses(name, cached, by_hand, **options):
    found = ratios(lambda: seconds([], cached, by_hand, **options), lambda: seconds(None, cached, **options), 15)
    return row(name, found, TARGET)


transformers.logging.set_verbosity_error()
torch.manual_seed(0)
torch.set_grad_enabled(False)
model, ids = model_of(DISTILGPT2), torch.randint(1000, (1, PREFIX + NEW))
prefix, whole = (cache_of(model, ids[0, :length].tolist()) for length in (PREFIX, None))
missed = [
    misses("greedy", prefix, lambda _: None),
    misses("2 beams, against repeating the rows", prefix, lambda cache: cache.batch_repeat_interleave(2), num_beams=2),
    misses("the whole prompt, against cropping a token", whole, lambda cache: cache.crop(-1)),
]
sys.exit(any(missed))
