"""Prompt lookup and assistant models raise "Cannot `crop` a `DynamicSlidingWindowLayer`" once the text is as long as
the model's sliding window. Patched, a call that can get so far keeps all its keys and values while it runs. When it
ends, the cache has its window again. Beside a filled cache, pass the whole prompt: with only the new tokens, stock's
error stands.

Symptom: "Cannot `crop` a `DynamicSlidingWindowLayer`".
"""

from genfix.faults.caches import reused_cache
from genfix.faults.generation import assisted_stop
from genfix.faults.modules import GENERATION
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "Prompt lookup and assistant models go on past a sliding window.",
    Releases("4.56.0", "5.15.0"),
    (
        Target(GENERATION, "GenerationMixin._assisted_decoding", "decode_with_drafts", uses=("generation_config",)),
        Target(GENERATION, "GenerationMixin._prepare_cache_for_generation", "prepare_cache"),
    ),
    around=(assisted_stop.PATCH,),
    inside=(reused_cache.PATCH,),
)
