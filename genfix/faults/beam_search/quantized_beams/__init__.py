"""A quantized cache reorders only its newest tokens, so a beam reads the older ones of another beam. From 4.56 the call
raises. Patched, the quantized tokens follow the beams too, and are not quantized again.

Symptom: Beams are wrong, or raise, with `cache_implementation="quantized"`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CACHES, GENERATION

PATCH = Patch(
    __name__,
    "A quantized cache follows the beams.",
    Releases("4.42.0", "5.19.0"),
    (
        Target(CACHES, "Cache.reorder_cache", "reorder_cache"),
        Target(
            CACHES, "QuantizedCache.update", "update_cache", uses=("layer_idx",), releases=Releases("4.42.0", "4.54.0")
        ),
        Target(
            CACHES,
            "QuantizedCacheProcessor.post_update",
            "update_processor",
            uses=("layer_idx",),
            releases=Releases("4.54.0", "4.56.0"),
        ),
        Target(CACHES, "QuantizedLayer.update", "update_layer", releases=Releases("4.56.0", "5.19.0")),
        Target(
            GENERATION,
            "GenerationMixin._beam_search",
            "beam_search",
            uses=("generation_config",),
            releases=Releases("4.57.0"),
            only_observes=True,
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    upstream=(45510, 48700),
    keywords=("QuantizedCache, quanto, HQQ, num_beams",),
    example=Example(
        "# How far is its score from the default cache's?\n"
        "generate(prompt, num_beams=3, past_key_values=lossless_quantized_cache)",
        release="4.52.4",
        stock=0.101,
        right=0.0,
    ),
)
