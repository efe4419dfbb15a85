from typing import Any

from genfix import toys
from genfix.toys import scripted_model
from genfix.toys.demonstration import demonstrates

_PROMPTS = ["the sky is", "yes"]
_GREEDY = {"do_sample": False, "max_new_tokens": 3}


@demonstrates('what follows "yes" in a batch, with a tokenizer that pads right', "yes!")
def right_padding() -> Any:
    pipe = toys.pipeline(scripted_model("yes ! </s>", "<pad> . </s>"), padding_side="right")
    return pipe(_PROMPTS, batch_size=2, **_GREEDY)[1][0]["generated_text"]
