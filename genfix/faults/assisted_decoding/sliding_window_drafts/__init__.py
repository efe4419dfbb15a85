"""Prompt lookup and assistant models raise "Cannot `crop` a `DynamicSlidingWindowLayer`" once the text is as long as
the model's sliding window. Patched, a call that can get so far keeps all its keys and values while it runs. When it
ends, the cache has its window again. Beside a filled cache, pass the whole prompt: with only the new tokens, stock's
error stands.

Symptom: "Cannot `crop` a `DynamicSlidingWindowLayer`".
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "Prompt lookup and assistant models go on past a sliding window.",
    Releases("4.56.0", "5.15.0"),
    (
        Target(GENERATION, "GenerationMixin._assisted_decoding", "assisted_decoding", uses=("generation_config",)),
        Target(GENERATION, "GenerationMixin._prepare_cache_for_generation", "prepare_cache"),
    ),
    effect="crashes",
    added_in="0.2.0",
    companions=("assisted-stop", "guidance-rows", "reused-cache"),
    upstream=(47447, 48280),
    keywords=("speculative decoding, past_key_values",),
    example=Example(
        "# The text passes the model's window of 12 tokens.\n"
        "generate(prompt, past_key_values=DynamicCache(config=model.config), prompt_lookup_num_tokens=2)",
        release="4.57.6",
        stock="raises ValueError: Cannot `crop` a `DynamicSlidingWindowLayer`",
        right="is very is deep the <unk>",
    ),
)
