"""Many models have more ids than their tokenizer. With `stop_strings`, one such id raises an `IndexError`, or a device
assertion on a GPU. Patched, it is part of no stop string.

Symptom: `stop_strings` raises `IndexError`, or a device assertion.
"""

from genfix.faults.modules import CRITERIA
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "stop_strings works when the model writes an id that the tokenizer lacks.",
    Releases("4.41.0", "4.49.0"),
    (Target(CRITERIA, "StopStringCriteria.__call__", "match"),),
)
