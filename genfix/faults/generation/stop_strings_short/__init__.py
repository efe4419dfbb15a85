"""`stop_strings` raises "max() arg is an empty sequence" if no token can begin a stop string that another token ends,
as with a single letter. Patched, such a string stops like any other.

Symptom: `stop_strings` raises "max() arg is an empty sequence".
"""

from genfix.faults.modules import CRITERIA
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "A stop string of one character works.",
    Releases("4.41.0", "4.42.0"),
    (Target(CRITERIA, "StopStringCriteria._stop_string_get_matching_positions", "find_overlaps"),),
)
