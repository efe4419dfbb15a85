"""Two gloo ranks with `synced_gpus=True`, as under FSDP, where each forward pass needs both of them."""

import sys
from datetime import timedelta

import torch
import torch.distributed as dist

import genfix
from genfix import toys
from tests.faults.caches.calls import CACHE, LONG, assert_as_in_one_pass
from tests.faults.caches.recurrent_models import recurrent_model
from tests.harm.programs import LOOP, Collector
from tests.support import SCORED, within

PROMPTS = ([f"{LOOP} yes", "no"], [f"sky {LOOP}", "the the three"])  # Those of the first rank end at once.
MODES = {
    "greedy": {"repetition_penalty": 1.1, "no_repeat_ngram_size": 3},
    "beams": {"num_beams": 2, "early_stopping": True},
    "beam samples": {"num_beams": 2, "do_sample": True},
}
if within("4.47.0"):  # Before, stock's finished rank feeds its cache the same tokens again.
    MODES["lookup"] = {"prompt_lookup_num_tokens": 4, **toys.stop_string("STOP")}


def run(rank, meeting_file):
    dist.init_process_group("gloo", f"file://{meeting_file}", timedelta(seconds=60), world_size=2, rank=rank)
    genfix.apply()
    model, passes = toys.scripted_model(LOOP, "yes </s>", "no </s>"), []
    model.register_forward_pre_hook(lambda *_: passes.append(1))
    for name, options in MODES.items():
        prompts = PROMPTS[rank][: 1 if name == "lookup" else 2]
        inputs = toys.batch(model, *map(toys.tokens, prompts)) | {"max_new_tokens": 9, **options}
        streamers = [{"streamer": Collector()} if name == "lookup" else {} for _ in range(2)]
        torch.manual_seed(0)
        alone = model.generate(**inputs, **streamers[0], synced_gpus=False)
        passes.clear()
        torch.manual_seed(0)
        synced = model.generate(**inputs, **streamers[1], synced_gpus=True)
        counts = [None, None]
        dist.all_gather_object(counts, len(passes))
        assert counts[0] == counts[1] > 0, (name, counts)
        assert synced.tolist() == alone.tolist(), name
        assert name != "lookup" or streamers[0]["streamer"].blocks == streamers[1]["streamer"].blocks
    if within("4.47.0"):
        second_turns(rank)


def second_turns(rank):
    """The first rank's turn is short enough to go in token by token, and the second's is not."""
    model, chat = recurrent_model("jamba"), LONG * 7
    cache = model.generate(torch.tensor([chat]), max_new_tokens=1, **SCORED)[CACHE]
    passes = []
    model.get_input_embeddings().register_forward_pre_hook(lambda *_: passes.append(1))
    assert_as_in_one_pass(model, chat + LONG[: 3 + 4 * rank], **{CACHE: cache}, synced_gpus=True)
    counts = [None, None]
    dist.all_gather_object(counts, len(passes))
    assert counts[0] == counts[1]


if __name__ == "__main__":
    torch.multiprocessing.start_processes(run, (sys.argv[1],), nprocs=2, start_method="fork")
