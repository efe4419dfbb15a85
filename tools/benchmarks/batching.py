"""`generate_batch` on a Mistral of about 2 million parameters, whose window no request reaches.

On the releases of `continuous-shared-prefix` it has no window, as prefixes are shared only then.
"""

import sys

import torch
import transformers

from genfix.toys import batching
from genfix.toys.caches import seeded
from tests.support import needs
from tools.benchmarks.calls import call_rows

TARGET, NEW_TOKENS = 1.02, 8
SIZES = {"vocab_size": 1000, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 3}
SIZES["sliding_window"] = None if needs("continuous-shared-prefix") else 64
ROOM = {"num_blocks": 700, "max_batch_tokens": 256, "block_size": 16}


def misses(count, seconds):
    prompts = torch.randint(3, 1000, (count, 8)).tolist()

    def work():
        results = batching.in_one_batch(model, prompts, ROOM, max_new_tokens=NEW_TOKENS, eos_token_id=1000)
        assert sum(map(len, batching.tokens_by_request(results))) == NEW_TOKENS * count

    return call_rows(f"{count} requests", model, work, seconds, TARGET, is_threaded=True)


transformers.logging.set_verbosity_error()
torch.manual_seed(0)
model = seeded(transformers.MistralConfig(**SIZES, num_attention_heads=4, num_key_value_heads=4))
model.config._attn_implementation = "sdpa"
missed = [misses(32, 60), misses(320, 45)]
sys.exit(any(missed))
