"""On 4.x, a picture, video or sound that comes after a filled cache is silently dropped, so that a model with its
system prompt cached answers without looking. Audio Flamingo 3 and GLM-ASR drop their sound up to 5.3. Gemma 3's new
picture does not attend both ways. From 5.23 that is so only if you pass just the new tokens. Patched, the model writes
what it does without the cache. Pass the pictures of the whole chat, or only the new ones.

Only the new pictures are encoded, and only the new tokens are read. The whole prompt is read again, into your cache,
where the model leaves no other way: for Mllama and PaliGemma, whose earlier tokens see the picture too; for Gemma 3
before 4.53, or with a static cache before 5.23; and where it cannot be told which pictures are the cached ones, as with
LLaVA-NeXT's pictures of different sizes side by side. A `ValueError` asks for the earlier pictures if the call lacks
them there. Granite Speech takes one sound in each row, and a call with more keeps stock's result. On 4.x, an
assistant and prompt lookup need the whole prompt. With just the new tokens, their second round raises a `ValueError`.

Symptom: A model ignores a picture or a sound when a system prompt or an earlier turn is cached.
"""

from genfix.support.record import Example, Gap, Patch, Releases
from genfix.support.targets import all_loops

PATCH = Patch(
    __name__,
    "A picture, video or sound that comes after a filled cache is seen.",
    Releases("4.49.0"),
    all_loops("decode"),
    not_covered=Gap(
        Releases("4.40.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=(
        "picture-history",
        "picture-positions",
        "picture-rows",
        "placeholder-drafts",
        "reused-cache",
        "sliding-window-cache",
    ),
    upstream=(31096, 40910),
    keywords=("image, pixel_values, past_key_values, KV cache, prefix caching, VLM, multimodal",),
    example=Example(
        'generate("the sky is <picture> very", past_key_values=cache_of("the sky is"))',
        release="4.57.6",
        stock="! green green green green",
        right="! yes yes no f",
    ),
)
