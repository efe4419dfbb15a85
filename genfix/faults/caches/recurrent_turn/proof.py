import transformers

from genfix import toys
from genfix.toys.caches import PROMPT, answer, cache_name, seeded
from genfix.toys.demonstration import demonstrates


def _second_turn(*, uses_the_cache: bool) -> str:
    layers = {"num_hidden_layers": 2, "attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1}
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    model = seeded(transformers.JambaConfig(vocab_size=24, use_mamba_kernels=False, **layers, **sizes))
    off = {} if uses_the_cache else {"use_cache": False}  # On 4.54 and 4.55, even its own new cache is wrong.
    first = model.generate(**toys.batch(model, PROMPT), max_new_tokens=2, return_dict_in_generate=True, **off)
    cache = off or {cache_name(model): first[cache_name(model)]}
    return answer(model, first.sequences[0].tolist() + PROMPT[:2], **cache)


@demonstrates("a Jamba's second answer, from the cache of its first", lambda: _second_turn(uses_the_cache=False))
def second_turn() -> str:
    return _second_turn(uses_the_cache=True)
