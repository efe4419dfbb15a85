import torch
import transformers

from genfix.faults.caches.showing import PROMPT, answer, cache_name, seeded
from genfix.verify import toys
from genfix.verify.demonstration import NotInThisRelease, demonstrates


@demonstrates("prompt lookup that passes a window of 12 tokens writes what plain decoding writes", True)
def past_the_window() -> bool:
    if "config" not in transformers.DynamicCache.__init__.__code__.co_varnames:
        raise NotInThisRelease("this release's dynamic cache has no windows")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.MistralConfig(vocab_size=24, num_hidden_layers=1, sliding_window=len(PROMPT) + 3, **sizes)
    model = seeded(config)
    ids = {"eos_token_id": toys.WORD_COUNT, "pad_token_id": toys.PAD}
    cache = {cache_name(model): transformers.DynamicCache(config=config)}
    plain = answer(model, **ids)
    return torch.equal(answer(model, **cache, **ids, prompt_lookup_num_tokens=2)[:, : plain.shape[1]], plain)
