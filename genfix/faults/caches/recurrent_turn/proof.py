import torch
import transformers

from genfix.faults.caches.showing import PROMPT, cache_name, seeded
from genfix.verify import toys
from genfix.verify.demonstration import demonstrates


@demonstrates("a Jamba's second turn from its cache writes what the whole chat does", True)
def second_turn() -> bool:
    layers = {"num_hidden_layers": 2, "attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1}
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    model = seeded(transformers.JambaConfig(vocab_size=24, use_mamba_kernels=False, **layers, **sizes))
    first = model.generate(**toys.batch(model, PROMPT), max_new_tokens=2, return_dict_in_generate=True)
    chat, name = toys.batch(model, first.sequences[0].tolist() + PROMPT[:2]), cache_name(model)
    from_the_cache = model.generate(**chat, **{name: first[name]}, max_new_tokens=6)
    return torch.equal(from_the_cache, model.generate(**chat, max_new_tokens=6))
