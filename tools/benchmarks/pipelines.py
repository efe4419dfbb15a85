"""Pipeline calls that meet no trigger, and the memory of a streamed Dataset."""

import gc
import sys
import tracemalloc
from functools import partial

import torch
import transformers

import genfix
from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from genfix.toys import vision as vision_toys
from tests.real_models.published import DISTILGPT2, FLAN, model_of, pipeline_of, tokenizer_of
from tests.support import within
from tools.benchmarks.calls import call_rows
from tools.benchmarks.pairs import verdict

PROMPTS = ["The sky"] * 8
CALL = {"batch_size": 8, "do_sample": False, "num_beams": 1, "min_new_tokens": 2, "max_new_tokens": 2}


class Chats(torch.utils.data.Dataset):
    def __init__(self, count, chat):
        self.count, self.chat = count, chat

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.chat(index)


def peak_kib(results):
    gc.collect()
    gc.freeze()
    tracemalloc.start()
    for index, _ in enumerate(results()):
        if index % 16 == 0:
            gc.collect()
            sys._clear_type_cache()  # It keeps up to 4,096 attribute names, and takes many calls to fill.
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1024


def grows(name, call, chat):
    _, few, many = (peak_kib(partial(call, Chats(count, chat))) for count in (64, 200, 2000))
    missed = many > few * 1.25
    print(f"| {name}, 200 and 2,000 chats | {few:.0f} and {many:.0f} KiB | {verdict(1.25, many / few)} |", flush=True)
    return missed


transformers.logging.set_verbosity_error()
pipes = {"distilgpt2": pipeline_of(DISTILGPT2)}
if not within("5.0.0"):
    pipes["flan-t5-small"] = pipeline_toys.make("text2text-generation", model_of(FLAN), tokenizer=tokenizer_of(FLAN))
missed = [
    call_rows(name, pipe.model, partial(pipe, PROMPTS, **CALL), 60, 1.01, warm_up=True) for name, pipe in pipes.items()
]
toy = toys.pipeline(toys.random_model())
toy_call = partial(toy, [" sky" * 10] * 8, **CALL | {"min_new_tokens": 4, "max_new_tokens": 4})
missed.append(call_rows("toy model", toy.model, toy_call, 30, 1.10, warm_up=True))

genfix.apply()
text = toys.pipeline(toys.random_model(), chat_template="{{ messages[0].content }}")
pictures = vision_toys.image_text()
missed += [
    grows("text", partial(text, **CALL), lambda _: [{"role": "user", "content": "the sky"}]),
    grows("image-text", lambda chats: pictures(text=chats, batch_size=8, max_new_tokens=2), vision_toys.chat),
]
sys.exit(any(missed))
