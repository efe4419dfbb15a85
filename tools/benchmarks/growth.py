"""Patched over stock at a base size, at ten times the batch, and at ten times the length.

A wrapper's cost grows no faster than stock's if the ratio does not rise.
"""

import statistics
import sys
from functools import partial

import torch
import transformers

import genfix
from genfix.verify import toys
from tests.faults.text.streaming import iterated
from tools.benchmarks import steps
from tools.benchmarks.pairs import ratios, seconds_for

# At this base the scores have outgrown the CPU's cache, so that all three sizes pay the same for a pass over them.
SIZES = ((steps.ROWS, 64), (steps.ROWS * 10, 64), (steps.ROWS, 640))
NOISE = 1.10  # the rise that passes for noise
BEAMS = 4
transformers.logging.set_verbosity_error()
NEVER_ENDING, SEQ2SEQ = toys.random_model(eos=None), toys.random_model("t5", eos=None)
PIPELINE = toys.pipeline(toys.random_model())


def prompts(rows, length):
    """Some wrappers run only inside generate(), which a toy model keeps cheap. A sixth of the length fits it."""
    ids = torch.full((rows // BEAMS, length // 6), 5)
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def search(model, options, rows, length, _):
    return partial(model.generate, **prompts(rows, length), num_beams=BEAMS, max_new_tokens=4, **options)


def one_embedding(rows, length, _):
    embeds = torch.ones(rows, 1, NEVER_ENDING.config.hidden_size)
    return partial(NEVER_ENDING.generate, inputs_embeds=embeds, max_new_tokens=length // 16)


def stop_sequence(rows, length, _):
    options = {"stop_sequence": "one two three", "min_new_tokens": 4, "max_new_tokens": 4, "do_sample": False}
    return partial(PIPELINE, [" sky" * (length // 6)] * (rows // BEAMS), batch_size=rows // BEAMS, **options)


def lookup(_, length, __):
    ids = torch.arange(length // 6)[None] % 4 + 5
    return partial(NEVER_ENDING.generate, ids, prompt_lookup_num_tokens=3, max_new_tokens=8, eos_token_id=0)


def stream(_, length, __):
    lines = toys.tokens("the sky is very deep blue . <0x0A>") * (length // 8)
    return partial(iterated, PIPELINE.tokenizer, [5], lines, clean_up_tokenization_spaces=True)


def encoder_penalty(*size):
    """Stock would pass over three rows in four, so it gets a source for each row, and does equal work."""
    is_patched = genfix.status()["encoder-penalty-rows"].state == "applied"
    return steps.encoder_penalty(*size, beams=BEAMS if is_patched else 1)


STEPS_BY_RELEASE = {
    "4.52.4": {
        "length decay": steps.length_decay,
        "encoder penalty": encoder_penalty,
        "sequence bias": steps.sequence_bias,
        "renormalisation": steps.normalization,
        "padded repetition penalty": steps.repetition_penalty,
        "padded n-gram ban": steps.ngram_ban,
        "beam sampling with early stopping": partial(search, NEVER_ENDING, {"do_sample": True, "early_stopping": True}),
        "guidance under beams": partial(search, NEVER_ENDING, {"guidance_scale": 2.0}),
        "a prompt of one embedding": one_embedding,
        "the pipeline's stop_sequence": stop_sequence,
        "prompt lookup": lookup,
        "streamer": stream,
    },
    "4.49.0": {"cross-attention mask": partial(search, SEQ2SEQ, {})},
}
TAKE_ONE_ROW = (lookup, stream)


def ratio(step, rows, length):
    if step in TAKE_ONE_ROW and rows > steps.ROWS:
        return None
    # The pipeline's other patches work once for each record, and not at each step.
    only = "pipeline-stop-sequence" if step is stop_sequence else None

    def measure(selection):
        with genfix.patched(only=selection):
            work = step(rows, length, steps.VOCABULARY)
            work()  # Switching changes classes, which empties the interpreter's caches.
            return min(seconds_for(work) for _ in range(3))

    return statistics.median(ratios(lambda: measure([]), lambda: measure(only), 4))


missed = False
for name, step in STEPS_BY_RELEASE[transformers.__version__].items():
    found = base, *grown = [ratio(step, *size) for size in SIZES]
    rises = max(filter(None, grown)) > base * NOISE
    missed |= rises
    cells = " | ".join("one row only" if value is None else f"{value:.2f}" for value in found)
    print(f"| {name} | {cells} |{' MISSED' if rises else ''}", flush=True)
sys.exit(missed)
