import transformers

from genfix.toys.caches import answer, cache_name, seeded
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("whether LFM2 with prompt lookup and a static cache writes its plain text", True)
def same_text() -> bool:
    require("5.24")  # Earlier releases refuse drafts with a static cache.
    sizes = {"vocab_size": 40, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    model = seeded(transformers.Lfm2Config(**sizes, **heads, layer_types=["conv", "full_attention"]))
    model.set_attn_implementation("sdpa")
    cache = transformers.StaticCache(config=model.config, max_cache_len=256)
    return answer(model, prompt_lookup_num_tokens=3, **{cache_name(model): cache}) == answer(model)
