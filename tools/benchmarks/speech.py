"""Two long files through whisper-tiny's pipeline, in one batch and one by one, at 3 and 30 minutes in all."""

import multiprocessing
import resource
import statistics
import sys
from functools import partial

import numpy
import psutil
import transformers

import genfix
from tools.benchmarks.pairs import seconds_for, verdict

# Noise ends no segment, so each window is heard once, and gets these tokens.
OPTIONS = {"num_beams": 1, "language": "en", "min_new_tokens": 24, "max_new_tokens": 24}
PAIRS_BY_MINUTES = {3: 5, 30: 1}  # Single short runs are too noisy to compare.


def measure(minutes, batch_size):
    """The seconds, and the MiB by which the peak resident size passes that of the loaded model."""
    genfix.apply()
    transformers.logging.set_verbosity_error()
    pipe = transformers.pipeline("automatic-speech-recognition", "openai/whisper-tiny", device="cpu")
    stamps = range(pipe.model.generation_config.no_timestamps_token_id + 2, pipe.model.config.vocab_size)
    call = partial(pipe, return_timestamps=True, generate_kwargs={**OPTIONS, "suppress_tokens": list(stamps)})
    noise = numpy.random.default_rng(0).standard_normal
    call(noise(16_000, numpy.float32))
    before = psutil.Process().memory_info().rss
    files = [noise(minutes * 30 * 16_000 - shorter, numpy.float32) for shorter in (0, 160_000)]
    seconds = seconds_for(lambda: call(files, batch_size=batch_size))
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 2**20


if __name__ == "__main__":
    missed, memory = False, {}
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for minutes, count in PAIRS_BY_MINUTES.items():
            runs = [pool.apply(measure, (minutes, size)) for size in (1, 2) * count]
            alone, _ = map(statistics.median, zip(*runs[0::2], strict=True))
            batched, memory[minutes] = map(statistics.median, zip(*runs[1::2], strict=True))
            missed |= batched > alone
            cells = f"{batched:.1f} s over {alone:.1f} s, {verdict(1, batched / alone)} | {memory[minutes]:.0f} MiB"
            print(f"| {minutes} minutes | {cells} |", flush=True)
    growth = memory[30] / memory[3]
    print(f"| memory at ten times the audio | {growth:.1f} | {verdict(10, growth)} |")
    sys.exit(missed or growth > 10)
