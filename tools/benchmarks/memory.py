"""Python's allocated blocks and the resident size, after 200 rounds and after 1,000 more."""

import gc
import sys

import psutil
import transformers

import genfix
from genfix import toys

FLAT_BLOCKS = 500  # One object kept for each round would be 1,000.
transformers.logging.set_verbosity_error()
model = toys.random_model()
model.set_attn_implementation("sdpa")
inputs = toys.batch(model, [5], [6, 7])
toys.pipeline(model)


def generate():
    options = {"num_beams": 2, "early_stopping": True, "repetition_penalty": 1.3, "no_repeat_ngram_size": 2}
    model.generate(**inputs, generation_config=transformers.GenerationConfig(max_new_tokens=2, **options))


def switch():
    genfix.revert()
    genfix.apply()


def sizes_after(work, rounds):
    for _ in range(rounds):
        work()
    gc.collect()
    sys._clear_type_cache()  # It holds on to attribute names, up to a fixed number.
    return sys.getallocatedblocks(), psutil.Process().memory_info().rss / 1024


genfix.apply()
missed = False
for name, work in (("1,000 generate() calls", generate), ("1,000 rounds of apply and revert", switch)):
    before, after = sizes_after(work, 200), sizes_after(work, 1000)
    missed |= after[0] - before[0] > FLAT_BLOCKS
    print(f"| {name} | {after[0] - before[0]:+} blocks | resident {after[1] - before[1]:+.0f} KiB |", flush=True)
sys.exit(missed)
