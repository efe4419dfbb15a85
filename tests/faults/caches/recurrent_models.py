"""Toys of the models with recurrent or convolution layers."""

import inspect

import transformers

from genfix import toys
from genfix.toys.caches import seeded, without_compilation
from tests.support import within

SIZES = {
    **dict.fromkeys(("hidden_size", "intermediate_size", "moe_intermediate_size", "shared_intermediate_size"), 16),
    **dict.fromkeys(("shared_expert_intermediate_size", "moe_shared_expert_intermediate_size"), 16),
    **dict.fromkeys(("head_dim", "mamba_d_head", "mamba_head_dim", "linear_key_head_dim", "linear_value_head_dim"), 8),
    **dict.fromkeys(("mamba_d_state", "state_size", "ssm_state_size", "mamba_chunk_size", "chunk_size"), 4),
    **dict.fromkeys(("mamba_n_heads", "mamba_num_heads", "num_heads"), 4),
    **dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads"), 2),
    **dict.fromkeys(("num_experts", "num_local_experts", "num_experts_per_tok", "n_routed_experts"), 2),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
    "n_groups": 1,
    "use_mamba_kernels": False,
    "vocab_size": toys.WORD_COUNT,
    "tie_word_embeddings": False,
}
_LINEAR = {"layer_types": ["linear_attention", "full_attention"]}
_CONV = {"layer_types": ["conv", "full_attention"]}
LAYOUTS = {
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "bamba": {"attn_layer_indices": [1]},
    "zamba": {"num_hidden_layers": 4, "attn_layer_period": 1, "attn_layer_offset": 0, "tie_word_embeddings": True},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"], "n_mamba_heads": 4, "use_mem_rope": True},
    "falcon_h1": {"mamba_d_ssm": 32},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"]},
    "nemotron_h": {"layers_block_type": ["mamba", "attention"]},
    "lfm2": _CONV,
    "lfm2_moe": _CONV,
    "qwen3_next": _LINEAR,
    "qwen3_5_text": _LINEAR,
    "qwen3_5_moe_text": _LINEAR,
    "olmo_hybrid": _LINEAR,
    "mamba": {},
    "falcon_mamba": {},
    "mamba2": {},
}
# Before these releases, plain decoding of the toy is wrong or raises.
_SOUND_FROM = {
    "zamba2": "5.15.0",
    "nemotron_h": "5.15.0",
    "mamba": "4.45.0",
    "falcon_mamba": "4.45.0",
    "mamba2": "4.48.0",
}
RECURRENT = [k for k in LAYOUTS if k in transformers.CONFIG_MAPPING and within(_SOUND_FROM.get(k, "4.40.0"))]
if within("5.4.0", "5.5.0"):
    RECURRENT.remove("falcon_h1")  # Its config cannot be built there.


def recurrent_model(kind):
    config_class = transformers.CONFIG_MAPPING[kind]
    sizes = {name: size for name, size in SIZES.items() if name in inspect.signature(config_class).parameters}
    return without_compilation(seeded(config_class(**sizes | LAYOUTS[kind])))
