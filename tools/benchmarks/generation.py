"""Whole calls of generate()."""

import sys
from functools import partial

import torch
import transformers

from genfix import toys
from tests.real_models.published import DISTILGPT2, model_of
from tools.benchmarks.calls import call_rows

EVEN, PADDED = [2] * 8, [1, 2, 3, 4] * 2


def generating(model, lengths, steps, **options):
    model.config.pad_token_id = model.generation_config.pad_token_id
    inputs = toys.batch(model, *(torch.randint(5, 30, (length,)).tolist() for length in lengths))
    return partial(model.generate, **inputs, min_new_tokens=steps, max_new_tokens=steps, **options)


def real_rows(name, seconds, target, lengths=EVEN, **options):
    return call_rows(f"distilgpt2, {name}", real, generating(real, lengths, 2, **options), seconds, target)


def toy_rows(name, **options):
    return call_rows(f"toy model, {name}", toy, generating(toy, EVEN, 16, **options), 40, 1.05, warm_up=True)


transformers.logging.set_verbosity_error()
torch.manual_seed(0)
real, toy = model_of(DISTILGPT2), toys.random_model(pad=3)
toy.set_attn_implementation("sdpa")  # Its mask costs least, so that wrappers weigh most.
missed = [
    toy_rows("greedy"),
    toy_rows("4 beams", num_beams=4),
    real_rows("greedy", 60, 1.01),
    real_rows("4 beams", 70, 1.01, num_beams=4),
    real_rows("padded batch, two penalties", 45, 1.02, PADDED, repetition_penalty=1.3, no_repeat_ngram_size=3),
    real_rows("renormalize_logits", 25, 1.02, renormalize_logits=True),
]
sys.exit(any(missed))
