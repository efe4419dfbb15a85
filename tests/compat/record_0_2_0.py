"""Writes the pickles of 0.2.0 to `released/`. Run it with genfix as of 2b8d531 first on the path, on 4.57.6."""

import lzma
import pickle

import torch
import transformers

import genfix
from genfix.verify import pipeline_toys, speech_toys, toys
from tests.compat.stored import PICKLES_0_2_0, use

assert genfix.__version__ == "0.2.0"
genfix.apply()
found = []
for options in ({"stop_sequence": "green sky"}, {"max_length": 20}, {"do_sample": False, "return_full_text": False}):
    model = toys.random_model(eos=None)
    model.config.task_specific_params = {"text-generation": {"do_sample": True}}
    pipe = pipeline_toys.make("text-generation", model, tokenizer=toys.tokenizer(), **options)
    found.append((pickle.dumps(pipe), ["yes", "no"], use(pipe, ["yes", "no"])))

guidance = transformers.UnbatchedClassifierFreeGuidanceLogitsProcessor(2.0, model, torch.tensor([[8]]))
guidance(torch.tensor([[5], [6]]), scores := torch.zeros(2, toys.WORD_COUNT))
step = (torch.tensor([[5, 7], [6, 9]]), scores)
found.append((pickle.dumps(guidance), step, use(guidance, step)))

others = {
    # A subclass's constructor that sanitizes its options again keeps these.
    "speech parameters": speech_toys.transcriber()._sanitize_parameters(return_language=True)[1],
    "report": genfix.status(),
    "error": genfix.PatchError("stored"),
    "difference": genfix.compare(
        lambda: toys.answers(model, "yes", "the sky", repetition_penalty=9.0, max_new_tokens=2)
    ),
}
PICKLES_0_2_0.write_bytes(lzma.compress(pickle.dumps((found, pickle.dumps(others)))))
