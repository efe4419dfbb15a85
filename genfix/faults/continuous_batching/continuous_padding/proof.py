from typing import Any

import torch

from genfix import toys
from genfix.toys import batching
from genfix.toys.batching import PROMPTS, model_with
from genfix.toys.demonstration import NotInThisRelease, demonstrates
from genfix.toys.pipelines import require


@demonstrates("whether a padded batch gives with a paged cache what it gives with the default one", True)
def padded() -> Any:
    require("5.0")
    model = model_with()
    inputs = toys.batch(model, *PROMPTS[1::-1])
    right = model.generate(**inputs, max_new_tokens=4)
    with batching.ready_for_batching(model):
        paged = model.generate(
            **inputs, cache_implementation="paged", progress_bar=False, **batching.settings(max_new_tokens=4)
        )
    return paged.tolist() == right.tolist()


@demonstrates("the axes of the output, where the batch's answers are given", 2)
def axes_alone() -> Any:
    require("5.0")
    if batching.runs_on_the_cpu():
        raise NotInThisRelease("it stands in only where continuous batching needs an accelerator")
    model, answer = model_with(), batching.batching_module("requests").GenerationOutput("req_0", [5], [6])
    model.generate_batch = lambda **_: {"req_0": answer}
    return model.generate(torch.tensor([[5]]), cache_implementation="paged").dim()
