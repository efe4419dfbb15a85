"""With the `token_type_ids` that its processor returns, Gemma 3 raises on a second turn and on prompt lookup. Patched,
it writes what it does without the cache or the drafts.

Symptom: Gemma 3 raises an `IndexError` on a second turn, or with drafts.
"""

from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import all_loops

PATCH = Patch(
    __name__,
    "Gemma 3 takes a second turn and drafts beside token_type_ids.",
    Releases("4.53.0", "4.57.0"),
    all_loops("decode"),
    effect="crashes",
    added_in="0.2.1",
    companions=("assisted-stop", "reused-cache", "sliding-window-cache", "sliding-window-drafts"),
    keywords=("index 9 is out of bounds for dimension 1 with size 3",),
    example=Example(
        'gemma3.generate("<picture> the sky is very", past_key_values=cache_of("<picture> the"))',
        release="4.56.2",
        stock="raises IndexError: index 7 is out of bounds for dimension 1 with size 3",
        right="two maybe two maybe three",
    ),
)
