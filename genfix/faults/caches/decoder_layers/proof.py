from typing import Any

import torch
import transformers

from genfix.toys.caches import PROMPT
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require, seeded_model


def _is_as_with_no_cache(**options: Any) -> bool:
    sizes = {"vocab_size": 24, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_heads": 2}
    config = transformers.T5Config(num_layers=1, num_decoder_layers=2, decoder_start_token_id=0, **sizes)
    model, ids = seeded_model(transformers.T5ForConditionalGeneration, config), torch.tensor([PROMPT])
    right = model.generate(ids, max_new_tokens=4, use_cache=False)
    return bool(model.generate(ids, max_new_tokens=4, **options).equal(right))


@demonstrates("whether a T5 with a deeper decoder writes what it does with no cache", True)
def dynamic() -> bool:
    return _is_as_with_no_cache()


@demonstrates("the same T5 with a static cache", True)
def static() -> bool:
    require("4.56")
    return _is_as_with_no_cache(cache_implementation="static")
