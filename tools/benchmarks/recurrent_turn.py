"""A long second turn of a Jamba: patched, from its cache, against the whole chat with no cache on stock."""

import copy
import sys

import torch

import genfix
from tests.faults.caches.calls import CACHE, model_of
from tools.benchmarks.pairs import ratios, row, seconds_for


def seconds(selection, **cache):
    cache = copy.deepcopy(cache)
    with genfix.patched(only=selection):
        return seconds_for(
            lambda: model.generate(chat, attention_mask=torch.ones_like(chat), max_new_tokens=4, **cache)
        )


model = model_of("jamba")
first = model.generate(torch.randint(5, 30, (1, 256)), max_new_tokens=1, return_dict_in_generate=True)
chat = torch.cat([first.sequences, torch.randint(5, 30, (1, 256))], dim=1)
found = ratios(lambda: seconds([]), lambda: seconds(None, **{CACHE: first[CACHE]}), 8)
sys.exit(row("256 new tokens after 256 cached ones", found, 1.5))
