"""Text models whose layers the cache patches must tell apart, each in several mixes."""

import inspect

import transformers

from tests.faults.caches.recurrent_models import LAYOUTS, SIZES
from tests.support import within

_SCALE = {"query_pre_attn_scalar": 256}  # Its default changed in 4.47.
_WINDOW = {"sliding_window": 6}
_SLIDING_AND_FULL = {**_WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
_SHARED_KEYS = {
    **_WINDOW,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_hidden_layers": 4,
    "num_kv_shared_layers": 2,
    "vocab_size_per_layer_input": 64,
    "hidden_size_per_layer_input": 4,
    "global_head_dim": 8,
}
_COMPRESSED = {
    "layer_types": ["compressed_sparse_attention", "heavily_compressed_attention"],
    **dict.fromkeys(("q_lora_rank", "o_lora_rank", "index_head_dim", "head_dim"), 16),
    "index_n_heads": 2,
    "o_groups": 2,
    "sliding_window": 8,
}
_MIXES = {
    **{kind: {"": layout} for kind, layout in LAYOUTS.items()},
    "llama": {"": {}},
    "gpt2": {"": {"n_embd": 16, "n_layer": 2, "n_head": 2}},
    "mistral": {"": _WINDOW, "wide": {"sliding_window": 14}},
    "gemma2": {"": {**_WINDOW, **_SCALE}, "wide": {"sliding_window": 14, **_SCALE}},
    "cohere2": {"": {**_SLIDING_AND_FULL, "sliding_window": 14, "sliding_window_pattern": 2}},
    "llama4_text": {"": {"attention_chunk_size": 6, "intermediate_size_mlp": 16, "no_rope_layers": [1, 0]}},
    "gemma4_text": {"": _SHARED_KEYS},
    "deepseek_v4": {"": _COMPRESSED},
    "minimax": {"": {}, "linear first": {"layer_types": ["linear_attention", "full_attention"]}},
    "recurrent_gemma": {"": {"lru_width": 16, "num_hidden_layers": 3}},
    "cpmant": {"": {"dim_head": 8, "dim_ff": 16, "prompt_length": 3}},
}
_MIXES["jamba"] |= {"attention first": {"attn_layer_period": 2, "attn_layer_offset": 0}}
_MIXES["bamba"] |= {"dense": {"attn_layer_indices": [0, 1]}}
_MIXES["lfm2"] |= {"dense": {"layer_types": ["full_attention"] * 2}}
_MIXES["granitemoehybrid"] |= {"dense": {"layer_types": ["attention"] * 2, "position_embedding_type": "rope"}}

TEXT = {
    f"{kind} {mix}".strip(): (kind, layout)
    for kind, mixes in _MIXES.items()
    for mix, layout in mixes.items()
    if kind in transformers.CONFIG_MAPPING
}


def text_config(name):
    kind, layout = TEXT[name]
    config_class = transformers.CONFIG_MAPPING[kind]
    known = inspect.signature(config_class).parameters
    sizes = {size: value for size, value in (SIZES | {"vocab_size": 64}).items() if size in known}
    if not within("4.53.0") and kind == "cohere2":  # Later code takes this attribute as a sign of the release.
        layout = {size: value for size, value in layout.items() if size != "layer_types"}
    return config_class(**sizes | layout, pad_token_id=0)
