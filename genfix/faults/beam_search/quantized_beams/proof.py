from genfix import toys
from genfix.toys.caches import PROMPT, cache_name, lossless_quantized_cache
from genfix.toys.demonstration import demonstrates


@demonstrates("the gap between the best beam's score with a lossless quantized cache and with the default one", 0.0)
def gap() -> float:
    model = toys.random_model("llama", eos=None, layers=2)
    model.config._attn_implementation = "sdpa"  # On 4.54 and 4.55, any mask has the wrong size for this cache.
    call = {**toys.batch(model, PROMPT), "num_beams": 3, "max_new_tokens": 12}
    call |= {"return_dict_in_generate": True, "output_scores": True}
    quantized = model.generate(**call, **{cache_name(model): lossless_quantized_cache(2, residual_length=2)})
    return round(abs(float(quantized.sequences_scores - model.generate(**call).sequences_scores)), 3)
