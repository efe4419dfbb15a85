"""With SDPA and a static cache, Llama, Gemma and their kin drop the attention mask of a prompt with no padding, and
attend to the empty slots of the cache. Patched, they keep it.

Symptom: A static cache changes the text on 4.40.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "SDPA does not attend to the empty slots of a static cache.",
    Releases("4.40.0", "4.41.0"),
    (
        Target(GENERATION, "GenerationMixin.generate", "generate", uses=("generation_config",)),
        Target(
            "transformers.modeling_attn_mask_utils",
            "AttentionMaskConverter._ignore_causal_mask_sdpa",
            "ignore_causal_mask",
            uses=("inputs_embeds",),
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    upstream=(30417,),
    example=Example(
        'generate(prompt, cache_implementation="static")  # Is it the text of the default cache?',
        release="4.40.2",
        stock=False,
        right=True,
    ),
)
