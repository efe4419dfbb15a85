from typing import Any

import transformers

from genfix import toys
from genfix.support.versions import dynamic_cache_takes_a_config
from genfix.toys.caches import PROMPT, answer, cache_name, seeded
from genfix.toys.demonstration import NotInThisRelease, demonstrates

_IDS: dict[str, Any] = {"eos_token_id": toys.WORD_COUNT, "pad_token_id": toys.PAD}


def _mistral() -> Any:
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    return seeded(
        transformers.MistralConfig(vocab_size=24, num_hidden_layers=1, sliding_window=len(PROMPT) + 3, **sizes)
    )


@demonstrates("the answer of prompt lookup that passes a window of 12 tokens", lambda: answer(_mistral(), **_IDS))
def past_the_window() -> str:
    if not dynamic_cache_takes_a_config():
        raise NotInThisRelease("this release's dynamic cache has no windows")
    model = _mistral()
    cache = {cache_name(model): transformers.DynamicCache(config=model.config)}
    return answer(model, **cache, **_IDS, prompt_lookup_num_tokens=2)
