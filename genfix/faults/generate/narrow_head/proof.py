from typing import Any

import torch

from genfix import toys
from genfix.toys.demonstration import demonstrates


def _model() -> Any:
    """Its head ends before "STOP"."""
    model = toys.scripted_model("STOP one two three </s>")
    head = model.get_output_embeddings()
    head.out_features = toys.token("STOP")
    head.weight = torch.nn.Parameter(head.weight[: head.out_features])
    return model


@demonstrates("repetition_penalty after a token that the head lacks", "one two three </s>")
def penalty() -> str:
    return toys.answers(_model(), "STOP", repetition_penalty=1.5, max_new_tokens=5)[0]


@demonstrates("the same with encoder_repetition_penalty", "one two three </s>")
def source_penalty() -> str:
    return toys.answers(_model(), "STOP", encoder_repetition_penalty=1.5, max_new_tokens=5)[0]


@demonstrates("two beams on that model", "one two three </s>")
def beams() -> str:
    return toys.answers(_model(), "STOP", num_beams=2, max_new_tokens=5, length_penalty=0.0)[0]
