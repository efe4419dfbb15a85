from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates

_PROMPTS = ["the sky is", "yes"]
_GREEDY = {"do_sample": False, "max_new_tokens": 3}
_BEAMS = {**_GREEDY, "num_beams": 3, "num_return_sequences": 2, "return_dict_in_generate": True, "output_scores": True}


def _records(batch_size: int) -> list[dict[str, Any]]:
    results = toys.pipeline(toys.random_model(eos=None))(_PROMPTS, batch_size=batch_size, **_BEAMS)
    return [record for records in results for record in records]


def _generated() -> Any:
    inputs = toys.tokenizer()(_PROMPTS, padding=True, return_tensors="pt")
    return toys.random_model(eos=None).generate(**inputs, **_BEAMS)


@demonstrates("the beam scores of four records", lambda: _generated().sequences_scores.tolist())
def beam_scores() -> list[Any]:
    return [record.get("sequences_scores") for record in _records(batch_size=2)]


@demonstrates("the steps of scores in each record, without batching", [3, 3, 3, 3])
def step_scores() -> list[int]:
    return [len(record.get("scores", ())) for record in _records(batch_size=1)]
