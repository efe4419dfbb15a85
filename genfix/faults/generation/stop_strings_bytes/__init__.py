"""A stop string does not match, or raises, if one of its characters is split over byte tokens. Patched, stop strings
are matched byte by byte.

Symptom: A stop string with an emoji or a CJK character never matches.
"""

from genfix.faults.modules import CRITERIA
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "A stop string matches when one of its characters is split over byte tokens.",
    Releases("4.41.0", "5.12.0"),
    (
        Target(CRITERIA, "StopStringCriteria.__init__", "init_criteria"),
        Target(CRITERIA, "StopStringCriteria.clean_and_embed_tokens_with_cache", "look_up_tables"),
        Target(CRITERIA, "StopStringCriteria.clean_tokenizer_vocab", "clean_vocabulary"),
    ),
)
