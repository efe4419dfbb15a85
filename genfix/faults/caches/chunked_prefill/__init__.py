"""`prefill_chunk_size` gives a padded batch wrong positions (4.x), and leaves a gap after the prompt (5.0 to 5.2). It
feeds a filled cache the whole prompt again, and raises with `inputs_embeds`. Patched, a decoder-only model writes what
it does without chunks.

On 4.x, what a filled cache lacks is read in one pass, and so are `inputs_embeds`. On 5.x that is so only beside other
tensors, such as a picture, and for a cache with other state than keys and values. Qwen-VL can take one pass with
padding amid its text. An assistant's own chunks stay as stock has them. Recurrent models have `recurrent-turn`.

Symptom: `prefill_chunk_size` changes the text, or raises.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

_CONFIG = ("generation_config",)
_SERIES_4 = Releases("4.51.0", "5.0.0")

PATCH = Patch(
    __name__,
    "prefill_chunk_size gives the same text with padding, a filled cache and inputs_embeds.",
    Releases("4.51.0", "5.21.0"),
    (
        Target(GENERATION, "GenerationMixin._prefill_chunking", "prefill_chunking", uses=_CONFIG, releases=_SERIES_4),
        Target(GENERATION, "GenerationMixin._prefill", "prefill", releases=Releases("5.0.0")),
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=("embeds-one-token", "recurrent-turn", "reused-cache", "sliding-window-cache"),
    upstream=(43082, 43132),
    keywords=("past_key_values", "index -1 is out of bounds for dimension 0 with size 0"),
    example=Example(
        "generate([short_prompt, long_prompt], prefill_chunk_size=3)[0]",
        release="4.57.6",
        stock=" five , one d is",
        right="d five d is STOP ",
    ),
)
