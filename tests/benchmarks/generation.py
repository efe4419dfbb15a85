"""Whole calls of generate() and of the pipeline."""

import sys
from functools import partial

import torch

from genfix.doctor import toys
from tests.benchmarks.pairs import in_process, row
from tests.real_models.published import DISTILGPT2, model_of, pipeline_of


def measure(model, lengths, seconds, **options):
    model.config.pad_token_id = model.generation_config.pad_token_id
    inputs = toys.batch(model, *(torch.randint(5, 30, (length,)).tolist() for length in lengths))
    is_toy = model.config.vocab_size == toys.WORD_COUNT
    steps = 16 if is_toy else 2
    work = partial(model.generate, **inputs, min_new_tokens=steps, max_new_tokens=steps, **options)
    return in_process(lambda: work, seconds, warm_up=is_toy, repeats=3 if is_toy else 1)


def measure_pipeline(seconds):
    options = {"batch_size": 8, "do_sample": False, "min_new_tokens": 2, "max_new_tokens": 2}
    work = partial(pipeline_of(DISTILGPT2), ["The sky"] * 8, **options)
    return in_process(lambda: work, seconds, warm_up=False)


torch.manual_seed(0)
real, toy, even = model_of(DISTILGPT2), toys.random_model(pad=3), [2] * 8
toy.set_attn_implementation("sdpa")  # Its mask costs least, so that wrappers weigh most.
penalties = {"repetition_penalty": 1.3, "no_repeat_ngram_size": 3}
missed = [
    row("distilgpt2, batch 8, greedy", measure(real, even, 60), 1.01),
    row("distilgpt2, batch 8, 4 beams", measure(real, even, 70, num_beams=4), 1.01),
    row("toy model, batch 8, greedy", measure(toy, even, 12), 1.05),
    row("toy model, batch 8, 4 beams", measure(toy, even, 12, num_beams=4), 1.05),
    row("distilgpt2, padded batch, two penalties", measure(real, [1, 2, 3, 4] * 2, 45, **penalties), 1.02),
    row("distilgpt2, batch 8, renormalize_logits", measure(real, even, 30, renormalize_logits=True)),
    row("distilgpt2, batch 8, through the pipeline", measure_pipeline(30)),
]
sys.exit(any(missed))
