"""DeepSeek V4 keeps compressed keys beside those of its window. They stay in their rows while the beams move, so a beam
attends to another beam's tokens. Patched, they follow the beams. A state that your own code reorders is
left as it is. If it does that in place under `torch.inference_mode`, switch this patch off. A compiled model is not
corrected.

Symptom: DeepSeek V4's beams write other text with a cache than without.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target

_DEEPSEEK_V4 = "transformers.models.deepseek_v4.modeling_deepseek_v4"
_RELEASES = Releases("5.8.1", "5.23.0")  # The targets have it too, as later releases drop their class.

PATCH = Patch(
    __name__,
    "DeepSeek V4's compressed keys follow the beams.",
    _RELEASES,
    tuple(
        Target(_DEEPSEEK_V4, f"DeepseekV4HCACache.{name}", name, releases=_RELEASES)
        for name in ("reorder_cache", "update", "update_compressor_states")
    ),
    not_covered=Gap(Releases("5.8.0", "5.8.1"), "On 5.8.0, DeepSeek V4 is wrong with one beam and no cache too."),
    effect="outputs",
    added_in="0.2.5",
    keywords=("num_beams, deepseek_v4, compressor, indexer",),
    example=Example(
        "# How far is a beam's score from that of one forward pass over its tokens?\n"
        "deepseek_v4.generate(prompt, num_beams=3, num_return_sequences=3)",
        release="5.18.0",
        stock=0.356,
        right=0.0,
    ),
)
