from typing import Any

import torch
from transformers.pipelines.pt_utils import PipelineIterator

from genfix.doctor import toys
from genfix.doctor.demonstration import demonstrates
from genfix.doctor.toys import scripted_model

_PROMPTS = ["the sky is", "yes"]
_GREEDY = {"do_sample": False, "max_new_tokens": 3}
_BEAMS = {**_GREEDY, "num_beams": 3, "num_return_sequences": 2, "return_dict_in_generate": True, "output_scores": True}


@demonstrates("pipeline-unbatch", "each input's share of a nested dict", [[10, 11], [20, 21]])
def nested_outputs() -> list[Any]:
    outputs = {"label": ["first", "second"], "details": {"rank": torch.tensor([10, 11, 20, 21])}}
    return [item["details"]["rank"].tolist() for item in PipelineIterator([outputs], dict, {}, loader_batch_size=2)]


def _records(batch_size: int) -> list[dict[str, Any]]:
    results = toys.pipeline(toys.random_model(eos=None))(_PROMPTS, batch_size=batch_size, **_BEAMS)
    return [record for records in results for record in records]


def _generated() -> Any:
    inputs = toys.tokenizer()(_PROMPTS, padding=True, return_tensors="pt")
    return toys.random_model(eos=None).generate(**inputs, **_BEAMS)


@demonstrates("pipeline-metadata", "the beam scores of four records", lambda: _generated().sequences_scores.tolist())
def beam_scores() -> list[Any]:
    return [record.get("sequences_scores") for record in _records(batch_size=2)]


@demonstrates("pipeline-metadata", "the steps of scores in each record, without batching", [3, 3, 3, 3])
def step_scores() -> list[int]:
    return [len(record.get("scores", ())) for record in _records(batch_size=1)]


@demonstrates("pipeline-lost-inputs", "the results of two passes over four inputs in batches of three", [4, 4])
def two_passes() -> list[int]:
    dataset: Any = torch.utils.data.ConcatDataset([["one", "two", "three", "four"]])  # type: ignore[list-item]
    results = toys.pipeline(scripted_model())(dataset, batch_size=3, **_GREEDY)
    return [len(list(results)), len(list(results))]


@demonstrates("pipeline-lost-inputs", "the results for six prompts, the first two empty", 6)
def empty_prompts() -> int:
    return len(toys.pipeline(scripted_model())(["", "", "one", "two", "three", "four"], batch_size=2, **_GREEDY))


@demonstrates("pipeline-padding-side", 'what follows "yes" in a batch, with a tokenizer that pads right', "yes!")
def right_padding() -> Any:
    pipe = toys.pipeline(scripted_model("yes ! </s>", "<pad> . </s>"), padding_side="right")
    return pipe(_PROMPTS, batch_size=2, **_GREEDY)[1][0]["generated_text"]
