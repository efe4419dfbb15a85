"""Patched over stock at a base size, at ten times the batch, and at ten times the length.

A wrapper's cost grows no faster than stock's if the ratio does not rise.
"""

import statistics
import sys
from functools import partial

import torch

import genfix
from genfix.doctor import toys
from tests.benchmarks import steps
from tests.benchmarks.pairs import in_process

VOCABULARY = 32_000
NOISE = 1.10  # the rise that passes for noise
NEVER_ENDING = toys.random_model(eos=None)


def search(options, rows, length, _):
    """The beam and guidance wrappers run only inside a search, which a toy model keeps cheap."""
    inputs = {
        "input_ids": torch.full((rows // 4, length // 6), 5),
        "attention_mask": torch.ones(rows // 4, length // 6),
    }
    return partial(NEVER_ENDING.generate, **inputs, num_beams=4, max_new_tokens=4, **options)


def lookup(_, length, __):
    """Assisted decoding takes one row, so only the length grows."""
    ids = torch.arange(length // 6)[None] % 4 + 5
    return partial(NEVER_ENDING.generate, ids, prompt_lookup_num_tokens=3, max_new_tokens=8, eos_token_id=0)


def encoder_penalty(*size):
    """Stock would pass over three rows in four, so it gets a source for each row, and does equal work."""
    return steps.encoder_penalty(*size, beams=4 if genfix.status()["encoder-penalty-rows"].state == "applied" else 1)


STEPS = {
    "length decay": steps.length_decay,
    "encoder penalty": encoder_penalty,
    "sequence bias": steps.sequence_bias,
    "renormalisation": steps.normalization,
    "padded repetition penalty": steps.repetition_penalty,
    "padded n-gram ban": steps.ngram_ban,
    "beam sampling with early stopping": partial(search, {"do_sample": True, "early_stopping": True}),
    "guidance under beams": partial(search, {"guidance_scale": 2.0}),
    "prompt lookup": lookup,
}

missed = False
for name, step in STEPS.items():
    sizes = ((16, 64), (160, 64), (16, 640))
    base, *grown = (statistics.median(in_process(partial(step, *size, VOCABULARY), 1, repeats=3)) for size in sizes)
    rises = max(grown) > max(base, 1) * NOISE
    missed |= rises
    print(f"| {name} | {base:.2f} | {grown[0]:.2f} | {grown[1]:.2f} |{' MISSED' if rises else ''}", flush=True)
sys.exit(missed)
