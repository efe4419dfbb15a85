"""Whole generate() calls."""

import sys
from functools import partial

import torch

from genfix.doctor import toys
from tests.benchmarks.pairs import in_process, row
from tests.real_models.published import DISTILGPT2, model_of


def measure(model, lengths, seconds, **options):
    model.config.pad_token_id = model.generation_config.pad_token_id
    inputs = toys.batch(model, *(torch.randint(5, 30, (length,)).tolist() for length in lengths))
    is_toy = model.config.vocab_size == toys.WORD_COUNT
    steps = 16 if is_toy else 2
    work = partial(model.generate, **inputs, min_new_tokens=steps, max_new_tokens=steps, **options)
    return in_process(lambda: work, seconds, warm_up=is_toy, repeats=3 if is_toy else 1)


torch.manual_seed(0)
real, toy, even = model_of(DISTILGPT2), toys.random_model(pad=3), [2] * 8
toy.set_attn_implementation("sdpa")  # Its mask costs least, so that wrappers weigh most.
penalties = {"repetition_penalty": 1.3, "no_repeat_ngram_size": 3}
missed = [
    row("distilgpt2, batch 8, greedy", measure(real, even, 30), 1.01),
    row("distilgpt2, batch 8, 4 beams", measure(real, even, 35, num_beams=4), 1.01),
    row("toy model, batch 8, greedy", measure(toy, even, 6), 1.05),
    row("toy model, batch 8, 4 beams", measure(toy, even, 6, num_beams=4), 1.05),
    row("distilgpt2, padded batch, two penalties", measure(real, [1, 2, 3, 4] * 2, 30, **penalties), 1.02),
]
sys.exit(any(missed))
