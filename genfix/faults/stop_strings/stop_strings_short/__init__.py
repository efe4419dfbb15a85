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
    effect="crashes",
    added_in="0.2.0",
    companions=("stop-strings-bytes", "stop-strings-no-eos", "stop-strings-spare-ids"),
    upstream=(31435, 31448),
    example=Example(
        'generate("the", stop_strings=["!"], tokenizer=tokenizer)',
        release="4.41.2",
        stock="raises ValueError: max() arg is an empty sequence",
        right=["yes !"],
    ),
)
