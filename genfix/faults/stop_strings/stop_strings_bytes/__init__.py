"""A stop string does not match, or raises, if one of its characters is split over byte tokens. Patched, stop strings
are matched byte by byte.

Symptom: A stop string with an emoji or a CJK character never matches.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CRITERIA

PATCH = Patch(
    __name__,
    "A stop string matches when one of its characters is split over byte tokens.",
    Releases("4.41.0", "5.12.0"),
    (
        Target(CRITERIA, "StopStringCriteria.__init__", "init_criteria"),
        Target(CRITERIA, "StopStringCriteria.__call__", "match"),
        Target(CRITERIA, "StopStringCriteria.clean_and_embed_tokens_with_cache", "clean_and_embed_tokens"),
        Target(CRITERIA, "StopStringCriteria.clean_tokenizer_vocab", "clean_tokenizer_vocab"),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=(
        "assisted-stop",
        "beam-pad-fill",
        "stop-strings-no-eos",
        "stop-strings-short",
        "stop-strings-spare-ids",
    ),
    upstream=(46519, 46522, 46530),
    keywords=("unicode, Chinese, non-ASCII",),
    example=Example(
        'generate("the", stop_strings=["é"], tokenizer=tokenizer)  # "é" is two byte tokens.',
        release="4.57.6",
        stock="raises ValueError: Stop string preprocessing was unable to identify tokens",
        right="<0xC3> <0xA9>",
    ),
)
