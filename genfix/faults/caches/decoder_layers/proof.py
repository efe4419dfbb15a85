import torch
import transformers

from genfix.toys.caches import PROMPT
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import seeded_model


@demonstrates("whether a T5 with a deeper decoder writes what it does with no cache", True)
def deeper() -> bool:
    sizes = {"vocab_size": 24, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_heads": 2}
    config = transformers.T5Config(num_layers=1, num_decoder_layers=2, decoder_start_token_id=0, **sizes)
    model, ids = seeded_model(transformers.T5ForConditionalGeneration, config), torch.tensor([PROMPT])
    return bool(model.generate(ids, max_new_tokens=4).equal(model.generate(ids, max_new_tokens=4, use_cache=False)))
