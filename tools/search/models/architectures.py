"""Shrinks the generating architectures of the installed release to toys."""

import contextlib

import torch
import transformers
from transformers.models.auto import modeling_auto

FAMILIES = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_TO_SEQ_CAUSAL_LM": "AutoModelForSeq2SeqLM",
    "IMAGE_TEXT_TO_TEXT": "AutoModelForImageTextToText",  # with text alone
}
ARCHITECTURES = [
    f"{model_type} as {family}"
    for family in FAMILIES
    for model_type in getattr(modeling_auto, f"MODEL_FOR_{family}_MAPPING_NAMES", ())
]
_MOST_PARAMETERS = 3_000_000
_SIZES = {
    64: "vocab_size decoder_vocab_size src_vocab_size tgt_vocab_size vocab_size_per_layer_input",
    32: "hidden_size d_model n_embd embed_dim emb_dim dim embedding_size word_embed_proj_dim attention_hidden_size "
    "intermediate_size ffn_dim d_ff dff d_inner n_inner ffn_hidden_size encoder_ffn_dim decoder_ffn_dim lru_width "
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp "
    "expert_ffn_hidden_size moe_shared_expert_intermediate_size dense_intermediate_size",
    16: "head_dim d_kv d_head kv_channels kv_lora_rank q_lora_rank v_head_dim qk_head_dim",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim mamba_d_state state_size mamba_chunk_size chunk_size",
    6: "sliding_window attention_chunk_size attention_window_size",
    4: "num_experts num_local_experts n_routed_experts moe_num_experts mamba_n_heads",
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers num_decoder_layers depth "
    "num_encoder_layers num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads "
    "num_key_value_heads num_experts_per_tok sliding_window_pattern",
    1: "n_group topk_group first_k_dense_replace bos_token_id decoder_start_token_id",
    0: "pad_token_id",
}
_SMALL = {name: size for size, names in _SIZES.items() for name in names.split()} | {"eos_token_id": 2}
_BY_LAYER = ("layer_types", "mlp_layer_types", "layers_block_type", "no_rope_layers")


def shrunk(architecture):
    """It raises if the architecture does not shrink this way."""
    model_type, family = architecture.split(" as ")
    auto_class = FAMILIES[family]
    config = transformers.AutoConfig.for_model(model_type)
    shrink(config)
    if model_type == "step3p7":  # Its default has no window, without which only a static cache works.
        config.get_text_config().sliding_window = _SMALL["sliding_window"]
    if model_type == "gemma4":  # It embeds its placeholders, to find them among `inputs_embeds`.
        config.image_token_id, config.video_token_id, config.audio_token_id = 60, 59, 58
    if hasattr(config, "is_decoder") and auto_class == FAMILIES["CAUSAL_LM"]:
        config.is_decoder = True
    return within_budget(getattr(transformers, auto_class).from_config, config)


def within_budget(build, config, most_parameters=_MOST_PARAMETERS):
    with torch.device("meta"):
        if (count := build(config).num_parameters()) > most_parameters:
            raise MemoryError(f"{count} parameters")
    torch.manual_seed(0)
    return build(config)


def shrink(config, sizes=(), lists=()):
    """`sizes` and `lists` are further values, by name."""
    small = _SMALL | dict(sizes)
    for name, value in list(vars(config).items()):
        with contextlib.suppress(Exception):  # Some configs validate each assignment.
            if isinstance(value, transformers.PretrainedConfig):
                shrink(value, sizes, lists)
            elif name in small and (isinstance(value, int) or name.endswith(("_id", "_index"))):
                setattr(config, name, small[name])
            elif name in lists and isinstance(value, list | tuple):
                setattr(config, name, lists[name])
            elif name in _BY_LAYER and value:
                setattr(config, name, [value[0], next((kind for kind in value if kind != value[0]), value[0])])
