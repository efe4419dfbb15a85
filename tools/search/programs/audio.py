"""Calls of the text-to-audio pipeline. The oracle is the model on one sentence."""

import copy
from functools import cache

import torch

from genfix.toys import pipelines as pipeline_toys
from tools.search.foreign import override
from tools.search.models.toys import twin_of
from tools.search.outcomes import Grade
from tools.search.programs.containers import results_of

MODULES = ("transformers.pipelines.text_to_audio", "transformers.pipelines.base", "transformers.pipelines.pt_utils")
_SENTENCES = ["the sky", "is the sea very deep", "yes no"]
_OPTIONS = [{}, {"forward_params": {"speaker_id": 1}}, {"generate_kwargs": {"max_new_tokens": 3}}]


def drawn(draw, _):
    return {
        "model": "vits",
        "sentences": [draw(_SENTENCES) for _ in range(draw([2, 3]))],
        "container": draw(["list", "generator", "dataset"]),
        "batch_size": draw([2, 1, 3]),
        "returns_tuples": draw([False, False, True]),
        "constructor": draw(_OPTIONS),
        "call": draw([{}, {"forward_params": {"speaker_id": 0}}]),
        "override": override(draw, MODULES, ["_forward", "postprocess"]),
    }


@cache
def _template():
    return pipeline_toys.voice()


def run(program, recorder, foreign):
    model = twin_of(_template().model)
    init_params, given = copy.deepcopy((program["constructor"], program["call"]))
    model.config.return_dict = not program["returns_tuples"]
    pipe = foreign.adopt(pipeline_toys.make("text-to-audio", model, tokenizer=_template().tokenizer, **init_params))

    def call(inputs):
        return pipe(inputs, batch_size=program["batch_size"], **given)

    recorder.call(lambda: results_of(call, program["container"], program["sentences"]))


def grade(program, value):
    if len(value) != len(program["sentences"]):
        return Grade.WRONG
    params = program["call"].get("forward_params") or program["constructor"].get("forward_params", {})
    for sentence, record in zip(program["sentences"], value, strict=True):
        right = _template().model(**_template().tokenizer([sentence], return_tensors="pt"), **params).waveform.flatten()
        heard = torch.as_tensor(record["audio"]).flatten()
        if heard.shape != right.shape or not torch.allclose(heard, right, atol=1e-4):
            return Grade.WRONG
    return Grade.RIGHT


def is_determined(program):
    return True


def edit(tensor):
    return tensor * 0 if tensor.is_floating_point() else tensor


def obeyed(program, value):
    return set() if any(record["audio"].any() for record in value) else {"edit"}
