"""The forms of `step_scores` against stock's lists: gpt2, 8 prompts, 32 tokens."""

import math
import sys
import threading
import time

import psutil
import torch
import transformers

import genfix
from tests.real_models.published import GPT2, pipeline_of
from tools.benchmarks.pairs import ratios, row, verdict

transformers.logging.set_verbosity_error()
PROMPTS = [f"Story number {number} begins" for number in range(8)]
OPTIONS = {"batch_size": 8, "do_sample": False, "return_dict_in_generate": True, "output_scores": True}
LONG = {"max_new_tokens": 32, "min_new_tokens": 32}
pipe = pipeline_of(GPT2)


def job(form):
    """No form means stock."""
    with genfix.patched(only=None if form else []):
        start = time.perf_counter()
        results = pipe(PROMPTS, **LONG, **OPTIONS, **{"step_scores": form} if form else {})
        return results, time.perf_counter() - start


def bytes_kept(value):
    if isinstance(value, torch.Tensor):
        return sys.getsizeof(value) + value.untyped_storage().nbytes()
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    # The allocator gives out multiples of 16 bytes, so a float takes 32.
    return math.ceil(sys.getsizeof(value) / 16) * 16 + sum(map(bytes_kept, parts))


def peak_mib(count):
    """The highest resident size while `count` prompts from a generator pass through."""
    process, done, sizes = psutil.Process(), threading.Event(), []

    def watch():
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in pipe(("Hi" for _ in range(count)), max_new_tokens=1, step_scores="chosen", **OPTIONS):
        pass
    done.set()
    watcher.join()
    return max(sizes) / 2**20


with genfix.patched():
    small, large = peak_mib(100), peak_mib(1000)
missed = large > small * 1.02
print(f"| peak with 100 and 1,000 prompts | {small:.0f} MiB | {large:.0f} MiB |")

# generate() runs once and its output is replayed, so that a job's time is all outside it.
generate, outputs = pipe.model.generate, []
pipe.model.generate = lambda **options: outputs.append(generate(**options)) or outputs[0]
job(None)
pipe.model.generate = lambda **_: outputs[0]

stock_bytes = bytes_kept(job(None)[0])
print(f"| memory, stock | {stock_bytes / 2**20:.1f} MiB |")
for form, memory_target, time_target in (("list", None, 1.0), ("tensor", 1 / 8, 1 / 5), ("chosen", 1 / 1000, 1 / 5)):
    kept = bytes_kept(job(form)[0])
    share = kept / stock_bytes
    too_much = memory_target is not None and share > memory_target
    print(f"| memory, {form} | {kept / 2**20:.3f} MiB | {share:.5f} | {verdict(memory_target, share)} |")
    times = ratios(lambda: job(None)[1], lambda form=form: job(form)[1], 60 if form == "list" else 8)
    missed |= too_much | row(f"time outside generate(), {form}", times, time_target)
sys.exit(missed)
