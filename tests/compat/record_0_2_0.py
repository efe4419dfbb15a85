"""Writes the files of 0.2.0 in `released/`. Run it with genfix as of 2b8d531 first on the path, on 4.57.6."""

import lzma
import pickle
import tempfile
from pathlib import Path

import torch
import transformers

import genfix
from genfix.verify import pipeline_toys, speech_toys, toys
from tests.compat import surface
from tests.compat.stored import PICKLES_0_2_0, RELEASED, use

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


def keep_a_step(kind, call):
    """Each object of genfix in a call's list of processors or criteria, as it is before the second step."""
    stock, steps = kind.__call__, []

    def spy(parts, input_ids, scores, **options):
        steps.append(1)
        for part in parts if len(steps) == 2 else ():
            if b"genfix." in (data := pickle.dumps(part)):
                found.append((data, (input_ids.clone(), scores), use(pickle.loads(data), (input_ids, scores))))
        return stock(parts, input_ids, scores, **options)

    kind.__call__ = spy
    call()
    kind.__call__ = stock


watermark = transformers.SynthIDTextWatermarkingConfig(ngram_len=3, keys=[3, 7], sampling_table_size=64)
keep_a_step(
    transformers.LogitsProcessorList,
    lambda: toys.answers(model, "yes", num_beams=2, watermarking_config=watermark, max_new_tokens=3),
)
keep_a_step(
    transformers.StoppingCriteriaList, lambda: toys.completion("yes", "yes : green sky", stop_sequence=": green")
)
keep_a_step(
    transformers.StoppingCriteriaList,
    lambda: toys.answers(model, "yes", "no", max_new_tokens=3, **toys.stop_string("STOP")),
)
assert len(found) == 7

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
with tempfile.TemporaryDirectory() as folder:
    surface.prepare(Path(folder), toys)
    added = surface.facts(folder) - set((RELEASED / "interface.txt").read_text().splitlines())
    (RELEASED / "interface-0.2.0.txt").write_text("".join(f"{fact}\n" for fact in sorted(added)))
