"""The forms of `step_scores` against stock's lists: gpt2, 8 prompts, 32 tokens."""

import sys
import threading
import time

import psutil
import torch
import transformers

import genfix
from tests.benchmarks.pairs import ratios, row, verdict
from tests.real_models.published import GPT2, pipeline_of

transformers.logging.set_verbosity_error()
PROMPTS = [f"Story number {number} begins" for number in range(8)]
OPTIONS = {"batch_size": 8, "do_sample": False, "return_dict_in_generate": True, "output_scores": True}
pipe = pipeline_of(GPT2)
generate, generating = pipe.model.generate, []


def timed_generate(**options):
    start = time.perf_counter()
    output = generate(**options)
    generating.append(time.perf_counter() - start)
    return output


def job(form):
    """The results, and the seconds spent outside generate(). No form means stock."""
    with genfix.patched(only=None if form else []):
        start = time.perf_counter()
        results = pipe(
            PROMPTS, max_new_tokens=32, min_new_tokens=32, **OPTIONS, **{"step_scores": form} if form else {}
        )
        return results, time.perf_counter() - start - generating.pop()


def bytes_kept(value):
    if isinstance(value, torch.Tensor):
        return sys.getsizeof(value) + value.untyped_storage().nbytes()
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sys.getsizeof(value) + sum(map(bytes_kept, parts))


def peak_mib(count):
    """The highest resident size while `count` prompts from a generator pass through."""
    process, done, sizes = psutil.Process(), threading.Event(), []

    def watch():
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in pipe(("Hi" for _ in range(count)), max_new_tokens=2, step_scores="chosen", **OPTIONS):
        pass
    done.set()
    watcher.join()
    return max(sizes) / 2**20


pipe.model.generate = timed_generate
with genfix.patched():
    small, large = peak_mib(100), peak_mib(1000)
missed = large > small * 1.02
print(f"| peak with 100 and 1,000 prompts | {small:.0f} MiB | {large:.0f} MiB |")

stock_bytes = bytes_kept(job(None)[0])
print(f"| memory, stock | {stock_bytes / 2**20:.1f} MiB |")
for form, memory_target, time_target in (("list", None, 1.0), ("tensor", 1 / 8, 1 / 5), ("chosen", 1 / 1000, 1 / 5)):
    kept = bytes_kept(job(form)[0])
    too_much = memory_target is not None and kept / stock_bytes > memory_target
    print(
        f"| memory, {form} | {kept / 2**20:.3f} MiB | {kept / stock_bytes:.5f} | {verdict(memory_target, too_much)} |"
    )
    times = ratios(lambda: job(None)[1], lambda form=form: job(form)[1], 0)
    missed |= too_much | row(f"time outside generate(), {form}", times, time_target)
sys.exit(missed)
