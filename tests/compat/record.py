"""Writes `released/`. Run it with genfix as of dc274d9 first on the path, once on 4.49.0 and once on 4.57.6."""

import importlib
import lzma
import pickle
import tempfile
from pathlib import Path

import torch
import transformers

import genfix
from tests.compat import surface
from tests.compat.stored import PICKLES, RELEASED, allowed_tokens, use

toys = importlib.import_module("genfix.doctor.toys")
genfix.apply()
torch.manual_seed(0)
found = []


def keep(thing, arguments):
    """The pickle, what to call the thing with, and what it then gave under that release."""
    data = pickle.dumps(thing)
    found.append((data, arguments, use(pickle.loads(data), arguments)))


def keep_processors(call, *, step):
    """Those of a call, as they are before this step."""
    seen, stock = [], transformers.LogitsProcessorList.__call__

    def spy(processors, input_ids, scores, **options):
        if len(seen) == step:
            for processor in processors:
                if b"genfix." in pickle.dumps(processor):
                    keep(processor, (input_ids.clone(), scores.clone()))
        seen.append(1)
        return stock(processors, input_ids, scores, **options)

    transformers.LogitsProcessorList.__call__ = spy
    call()
    transformers.LogitsProcessorList.__call__ = stock


scripted = toys.scripted_model("yes : green sky , sea a </s>", "no ! </s> no")
for stop in ("sky, sea", "green sea", ["STOP", "green sky"]):
    pipe = transformers.pipeline("text-generation", scripted, tokenizer=toys.tokenizer(), stop_sequence=stop)
    keep(pipe, ["yes", "no"])
keep_processors(lambda: pipe("yes", num_beams=2, do_sample=False, max_new_tokens=5), step=3)

model = toys.random_model(eos=None)
inputs = toys.batch(model, [5], [6, 7, 6]) | {"max_new_tokens": 3}
penalties = {"repetition_penalty": 1.5, "no_repeat_ngram_size": 1, "bad_words_ids": [[0, 5, 8]]}
keep_processors(lambda: model.generate(**inputs, **penalties), step=1)
negative = {"negative_prompt_ids": torch.tensor([[0, 8]]), "negative_prompt_attention_mask": torch.tensor([[0, 1]])}
keep_processors(lambda: model.generate(**inputs, **negative, guidance_scale=2.0, num_beams=2), step=2)
inputs["inputs_embeds"] = model.get_input_embeddings()(inputs.pop("input_ids"))
samples = {"do_sample": True, "num_return_sequences": 2, "prefix_allowed_tokens_fn": allowed_tokens}
keep_processors(lambda: model.generate(**inputs, **samples), step=0)

config = transformers.GenerationConfig(do_sample=False, max_new_tokens=1)
others = {"config": config, "report": genfix.status(), "error": genfix.PatchError("stored")}
RELEASED.mkdir(exist_ok=True)
PICKLES.write_bytes(lzma.compress(pickle.dumps((found, pickle.dumps(others)))))
with tempfile.TemporaryDirectory() as folder:
    surface.prepare(Path(folder), toys)
    (RELEASED / "interface.txt").write_text("".join(f"{fact}\n" for fact in sorted(surface.facts(folder))))
