"""Models and calls for the proofs about caches."""

import inspect
from typing import Any

import torch
import transformers

from genfix import toys
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.versions import gemma_2_never_slides
from genfix.toys.demonstration import NotInThisRelease

FIRST_SPECIAL = 56  # A decisive toy never writes the ids from here on, which mark pictures.
PROMPT = [5, 9, 14, 3, 11, 7, 20, 5, 9]


def cache_name(model: Any) -> str:
    return next(key for key in CACHE_KEYS if key in inspect.signature(model.forward).parameters)


def cache_of(model: Any, ids: list[int]) -> dict[str, Any]:
    """A cache of these tokens, as an option of generate()."""
    name = cache_name(model)
    return {name: model(torch.tensor([ids]), **{name: transformers.DynamicCache()}, use_cache=True)[name]}


def without_compilation(model: Any) -> Any:
    """4.51 compiles every model that reads chunks, which takes minutes."""
    model.get_compiled_call = lambda _: model
    return model


def answer(model: Any, prompt: list[int] = PROMPT, **options: Any) -> str:
    """The first six new tokens. Some releases run past `max_new_tokens` with drafts."""
    output = model.generate(**toys.batch(model, prompt), max_new_tokens=6, **options)
    return toys.spell(output[0, len(prompt) :][:6])


def seeded(config: Any) -> Any:
    """A causal model that never ends, with weights large enough to be decisive."""
    config.pad_token_id, config.eos_token_id = 0, None
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    generator = torch.Generator().manual_seed(0)
    for parameter in model.requires_grad_(False).parameters():
        if parameter.dim() > 1:
            parameter.normal_(std=0.5, generator=generator)
    return model.eval()


def compressed_config() -> Any:
    """A DeepSeek V4 with one layer of each kind, which compress every 2 and 3 tokens."""
    if "deepseek_v4" not in transformers.CONFIG_MAPPING:
        raise NotInThisRelease("this release has no DeepSeek V4")
    rates = {"compressed_sparse_attention": 2, "heavily_compressed_attention": 3}
    widths = ("hidden_size", "moe_intermediate_size", "q_lora_rank", "o_lora_rank", "index_head_dim", "head_dim")
    counts = ("num_hidden_layers", "num_attention_heads", "index_n_heads", "o_groups", "num_experts_per_tok")
    sizes = {**dict.fromkeys(widths, 16), **dict.fromkeys(counts, 2), "n_routed_experts": 2, "sliding_window": 4}
    return transformers.CONFIG_MAPPING["deepseek_v4"](
        vocab_size=64, layer_types=list(rates), compress_rates=rates, **sizes
    )


def beam_score_gap(config: Any) -> float:
    """The largest gap between a beam's score and that of one pass over its tokens."""
    beams = {"num_beams": 3, "num_return_sequences": 3, "return_dict_in_generate": True, "output_scores": True}
    output = seeded(config).generate(torch.tensor([PROMPT]), max_new_tokens=5, **beams)
    scores = seeded(config)(output.sequences, use_cache=False).logits[:, -6:-1].log_softmax(-1)
    right = scores.gather(2, output.sequences[:, -5:, None]).mean((1, 2))
    return round(float((output.sequences_scores - right).abs().max()), 3)


def made_decisive(model: Any) -> Any:
    """With weights so large that a lost state or a wrong position shows in the scores."""
    model.float().eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if weight.dim() > 1:
            weight.normal_(std=1.5 / weight[0].numel() ** 0.5)
        elif weight.numel() == 1 and "gate" in name:
            weight.fill_(1)
    if (head := model.get_output_embeddings()) is not None:
        head.weight = torch.nn.Parameter(torch.randn_like(head.weight) * 0.4, requires_grad=False)
        head.weight[FIRST_SPECIAL:] = head.weight[0] = 0
    kept = {"cache_implementation": model.generation_config.cache_implementation}
    start = {"decoder_start_token_id": 1} if model.config.is_encoder_decoder else {}
    model.generation_config = transformers.GenerationConfig(pad_token_id=0, bos_token_id=1, **kept, **start)
    return model


def lossless_quantized_cache(layers: int, residual_length: int) -> Any:
    """A real quantized cache with a backend that only copies, so that it must give the default cache's scores."""
    caches = transformers.cache_utils
    backend = {"_quantize": lambda _, states, axis: states.clone(), "_dequantize": lambda _, states: states}
    if hasattr(caches, "QuantizedLayer"):
        layer = type("Lossless", (caches.QuantizedLayer,), backend)
        return caches.Cache(layers=[layer(residual_length=residual_length) for _ in range(layers)])
    if hasattr(caches, "QuantizedCacheProcessor"):
        cache = caches.DynamicCache()
        processor = type("Lossless", (caches.QuantizedCacheProcessor,), backend)
        cache.cache_processor = processor(cache, residual_length=residual_length)
        return cache
    if not hasattr(caches, "QuantizedCache"):
        raise NotInThisRelease("this release has no quantized cache")
    config = caches.QuantizedCacheConfig(residual_length=residual_length)
    return type("Lossless", (caches.QuantizedCache,), backend)(config)


def windowed_model(window: int) -> Any:
    """A Gemma 2, or a Cohere 2 where that cannot pass its window."""
    if not hasattr(transformers, "Gemma2Config"):
        raise NotInThisRelease("this release has no Gemma 2")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    sizes |= {"vocab_size": 24, "num_hidden_layers": 2, "sliding_window": window}
    if gemma_2_never_slides():
        return seeded(transformers.Cohere2Config(sliding_window_pattern=2, logit_scale=1.0, **sizes))
    return seeded(transformers.Gemma2Config(head_dim=8, query_pre_attn_scalar=8, **sizes))
