"""Once a request is as long as the model's sliding window, its paged cache gives it the wrong tokens, and the text is
silently wrong. Patched, it reads and writes the right slots.

Symptom: `generate_batch` gives wrong text on Mistral, Gemma or gpt-oss past the window.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import BATCHING

PATCH = Patch(
    __name__,
    "Continuous batching is right past a sliding window.",
    Releases("4.57.0", "5.16.0"),
    (
        Target(f"{BATCHING}.cache_manager", "SlidingAttentionCacheAllocator.get_read_indices", "get_read_indices"),
        Target(f"{BATCHING}.cache_manager", "SlidingAttentionCacheAllocator.get_write_indices", "get_write_indices"),
    ),
    effect="outputs",
    added_in="0.2.1",
    upstream=(47708,),
    example=Example(
        "mistral.generate_batch(prompts, config)  # Is it generate()'s text?",
        release="4.57.6",
        stock=False,
        right=True,
    ),
)
