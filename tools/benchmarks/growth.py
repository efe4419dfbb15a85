"""Time and peak memory, patched over stock, at a base size, at ten times the batch, and at ten times the length.

A wrapper's cost grows no faster than stock's if the ratio does not rise.
"""

import copy
import statistics
import sys
import tracemalloc
from functools import partial
from itertools import accumulate

import torch
import transformers

import genfix
from genfix import toys
from tests.faults.streamers.streaming import iterated
from tools.benchmarks import steps
from tools.benchmarks.pairs import ratios, seconds_for

# At this base the scores have outgrown the CPU's cache, so that all three sizes pay the same for a pass over them.
SIZES = ((steps.ROWS, 64), (steps.ROWS * 10, 64), (steps.ROWS, 640))
NOISE = 1.10  # the rise that passes for noise
# The highest ratio of time. Renormalisation's target is that of a whole call, in `generation`.
CEILING, CEILINGS = 1.2, {"renormalisation": None}
BEAMS, SECONDS = 4, 4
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


def plain_pipeline(rows, length, _):
    options = {"min_new_tokens": 4, "max_new_tokens": 4, "do_sample": False}
    return partial(PIPELINE, [" sky" * (length // 6)] * (rows // BEAMS), batch_size=rows // BEAMS, **options)


def stop_sequence(*size):
    return partial(plain_pipeline(*size), stop_sequence="one two three")


def cached_prompt(rows, length, _):
    inputs = prompts(rows, length)
    start = {name: value[:, :-2] for name, value in inputs.items()}
    cache = NEVER_ENDING.generate(**start, max_new_tokens=1, return_dict_in_generate=True).past_key_values
    return lambda: NEVER_ENDING.generate(**inputs, past_key_values=copy.deepcopy(cache), max_new_tokens=4)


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
        "a cached prompt": cached_prompt,
        "the pipeline": plain_pipeline,
        "the pipeline's stop_sequence": stop_sequence,
        "prompt lookup": lookup,
        "streamer": stream,
    },
    "4.49.0": {"cross-attention mask": partial(search, SEQ2SEQ, {})},
}
TAKE_ONE_ROW = (lookup, stream)


def peak_bytes(work):
    """Of tensors, and of Python's own objects."""
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    tensors = max(accumulate((event.nbytes() for event in events if event.name() == "[memory]"), initial=0))
    tracemalloc.start()
    work()
    objects = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return tensors + objects


def least_seconds(work):
    return min(seconds_for(work) for _ in range(3))


def time_and_memory(step, rows, length, seconds):
    def measure(cost, selection):
        with genfix.patched(only=selection):
            work = step(rows, length, steps.VOCABULARY)
            work()  # Switching changes classes, which empties the interpreter's caches.
            return cost(work)

    times = ratios(partial(measure, least_seconds, []), partial(measure, least_seconds, None), seconds)
    return statistics.median(times), measure(peak_bytes, None) / measure(peak_bytes, [])


missed = False
for name, step in STEPS_BY_RELEASE[transformers.__version__].items():
    sizes = [(rows, length) for rows, length in SIZES if rows == steps.ROWS or step not in TAKE_ONE_ROW]
    costs = list(zip(*(time_and_memory(step, *size, SECONDS) for size in sizes), strict=True))
    ceiling = CEILINGS.get(name, CEILING)
    rises = any(max(grown) > base * NOISE for base, *grown in costs)
    is_missed = rises or (ceiling is not None and max(costs[0]) > ceiling)
    missed |= is_missed
    cells = " | ".join(", ".join(f"{value:.2f}" for value in cost) for cost in costs)
    print(f"| {name} | {cells} | at most {ceiling or 'no rise'}: {'MISSED' if is_missed else 'met'} |", flush=True)
sys.exit(missed)
