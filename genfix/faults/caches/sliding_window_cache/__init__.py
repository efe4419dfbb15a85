"""The `HybridCache` of Gemma 2, Gemma 3 and Cohere 2, and a `SlidingWindowCache`, go silently wrong at the window. To
4.51, they drop their first token a step early; the default cache can do so at the last step of a short call too. To
4.55, a second turn or `prefill_chunk_size` that passes the window overwrites tokens, and on 4.56 it raises. Patched,
the model writes what it does without a cache.

Such a turn reads the whole prompt again into your cache, so a `ValueError` asks for it if you passed only the new
tokens. From 4.50, a turn that lacks the earlier pictures is fed one token at a time. Such chunks are not used.
On 4.48.0 and 4.48.1, Gemma 2 raises past its window, and stays as it is. From 4.48 to 4.52, these models
raise past the window with a `DynamicCache`, and so does a `HybridCache` that is full. Both errors become a `ValueError`
that says so.

Symptom: Gemma 2 or 3 goes wrong once the text is as long as its window.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION, loops_without_drafts

PATCH = Patch(
    __name__,
    "A cache of fixed size with a sliding window keeps its tokens at the window and in a second turn.",
    Releases("4.43.0", "4.57.0"),
    (
        *loops_without_drafts("decode", uses=("generation_config", "logits_processor")),
        Target(
            GENERATION,
            "GenerationMixin._assisted_decoding",
            "assisted_decoding",
            uses=("generation_config",),
            releases=Releases("4.48.0", "4.53.0"),
        ),
        Target(
            GENERATION,
            "GenerationMixin._get_initial_cache_position",
            "get_initial_cache_position",
            uses=("model_kwargs",),
            releases=Releases("4.50.0", "4.52.0"),
        ),
    ),
    not_covered=Gap(Releases("4.42.0", "4.43.0"), "Gemma 2 has further faults on 4.42. Pass use_cache=False."),
    effect="outputs",
    added_in="0.2.0",
    companions=("sliding-window-mask",),
    upstream=(37574, 37972, 38046, 38156, 40893),
    keywords=("past_key_values, KV cache, multi-turn conversation, garbage",),
    example=Example(
        "# How far are the scores from those without a cache? The chat is longer than the window.\n"
        "gemma2.generate(whole_chat, past_key_values=first_turn.past_key_values)",
        release="4.52.4",
        stock=0.22,
        right=0.0,
    ),
)
