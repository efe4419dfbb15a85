"""Many models have more ids than their tokenizer. With `stop_strings`, one such id raises an `IndexError`, or a device
assertion on a GPU. Patched, it is part of no stop string.

Symptom: `stop_strings` raises `IndexError`, or a device assertion.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CRITERIA

PATCH = Patch(
    __name__,
    "stop_strings works when the model writes an id that the tokenizer lacks.",
    Releases("4.41.0", "4.49.0"),
    (Target(CRITERIA, "StopStringCriteria.__call__", "match"),),
    effect="crashes",
    added_in="0.2.0",
    companions=("assisted-stop", "stop-strings-bytes", "stop-strings-no-eos"),
    upstream=(35244, 35797),
    example=Example(
        '# Each row has an id that the tokenizer lacks, and only the first ends in "sky is".\n'
        'StopStringCriteria(tokenizer, ["sky is"])(two_rows, None)',
        release="4.44.2",
        stock="raises IndexError: index out of range in self",
        right=[True, False],
    ),
)
