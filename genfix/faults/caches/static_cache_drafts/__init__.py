"""With SDPA, drafts make a hybrid model such as Qwen3.5 or LFM2 attend to the empty slots of a static cache. That
happens in each round that has no draft, and at each step of a later call with that cache. Patched, the slots are
masked. A model that you have compiled, and a decoder with a `forward` of your own, stay as on stock.

Symptom: Drafts change a hybrid model's text when its cache is static.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION, loops_without_drafts

PATCH = Patch(
    __name__,
    "A hybrid model does not attend to the empty slots of a static cache with drafts, or after them.",
    Releases("5.24.0"),
    (
        *loops_without_drafts("decode"),
        Target(GENERATION, "GenerationMixin._assisted_decoding", "assisted_decoding"),
    ),
    effect="outputs",
    added_in="0.3.1",
    keywords=("StaticCache, cache_implementation, prompt_lookup_num_tokens, assistant_model",),
    example=Example(
        'lfm2.generate(prompt, prompt_lookup_num_tokens=3, cache_implementation="static")  # Is it the plain text?',
        release="5.27.1",
        stock=False,
        right=True,
    ),
)
