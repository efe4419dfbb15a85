"""What a `stop_sequence` of 1,000 characters adds to a pipeline's first call with one, on gpt2."""

import resource
import sys
from functools import partial

import transformers

import genfix
from tools.benchmarks.pairs import seconds_for, verdict

MOST_SECONDS, MOST_MIB = 0.5, 50
STOP = " ".join(f"word{number}" for number in range(200))[:1000]


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


transformers.logging.set_verbosity_error()
genfix.apply()
pipe = transformers.pipeline("text-generation", "openai-community/gpt2")
call = partial(pipe, "The sky is", do_sample=False, max_new_tokens=2)
plain = min(seconds_for(call) for _ in range(3))
peak = peak_mib()
first, later = (seconds_for(partial(call, stop_sequence=STOP)) - plain for _ in range(2))
figures = [("first call, s", first, MOST_SECONDS), ("later call, s", later, MOST_SECONDS)]
figures.append(("peak memory, MiB", peak_mib() - peak, MOST_MIB))
for name, value, target in figures:
    print(f"| {name} | {value:+.2f} | {verdict(target, value)} |")
sys.exit(any(value > target for _, value, target in figures))
