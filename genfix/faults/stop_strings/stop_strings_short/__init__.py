"""`stop_strings` raises "max() arg is an empty sequence" if no token can begin a stop string that another token ends,
as with a single letter. Patched, such a string stops like any other.

Symptom: `stop_strings` raises "max() arg is an empty sequence".
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CRITERIA

PATCH = Patch(
    __name__,
    "A stop string of one character works.",
    Releases("4.41.0", "4.42.0"),
    (Target(CRITERIA, "StopStringCriteria._stop_string_get_matching_positions", "get_matching_positions"),),
    example=Example(
        'generate("the", stop_strings=["!"], tokenizer=tokenizer)',
        release="4.41.2",
        stock="raises ValueError: max() arg is an empty sequence",
        right=["yes !"],
    ),
)
