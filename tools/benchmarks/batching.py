"""`generate_batch` on a Mistral of about 2 million parameters, whose window no request reaches."""

import sys
import time

import torch
import transformers

import genfix
from genfix.toys import batching
from genfix.toys.caches import seeded
from tools.benchmarks.pairs import pairs, row

TARGET, NEW_TOKENS = 1.02, 8
SIZES = {"vocab_size": 1000, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 3, "sliding_window": 64}
ROOM = {"num_blocks": 700, "max_batch_tokens": 256, "block_size": 16}


def timed(selection, prompts):
    """The processor time of the whole call, in all its threads, and of its forward passes."""
    starts, ends = [], []
    with (
        genfix.patched(only=selection),
        model.register_forward_pre_hook(lambda *_: starts.append(time.thread_time())),
        model.register_forward_hook(lambda *_: ends.append(time.thread_time())),
    ):
        start = time.process_time()
        results = batching.in_one_batch(model, prompts, ROOM, max_new_tokens=NEW_TOKENS, eos_token_id=1000)
        total = time.process_time() - start
    assert sum(map(len, batching.tokens_by_request(results))) == NEW_TOKENS * len(prompts)
    return total, total - (sum(ends) - sum(starts))


def misses(count, seconds):
    prompts = torch.randint(3, 1000, (count, 8)).tolist()
    found = pairs(lambda: timed([], prompts), lambda: timed(None, prompts), seconds)
    whole = row(f"{count} requests", [patched / stock for (stock, _), (patched, _) in found], TARGET)
    held_equal = [1 + (outside - stocks_outside) / stock for (stock, stocks_outside), (_, outside) in found]
    return whole | row("  with the model's time held equal", held_equal, TARGET)


transformers.logging.set_verbosity_error()
torch.manual_seed(0)
model = seeded(transformers.MistralConfig(**SIZES, num_attention_heads=4, num_key_value_heads=4))
model.config._attn_implementation = "sdpa"
missed = [misses(32, 15), misses(320, 45)]
sys.exit(any(missed))
