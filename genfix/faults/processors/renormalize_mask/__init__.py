"""`renormalize_logits` turns a beam with no allowed token into NaN, and that beam wins with a forbidden token.
Patched, the row stays masked.

Symptom: With `renormalize_logits`, a forbidden token wins, or a score is NaN.
"""

from genfix.faults.modules import PROCESSORS
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "renormalize_logits leaves a row with no allowed token masked.",
    Releases("4.40.0"),
    (Target(PROCESSORS, "LogitNormalization.__call__", "normalize"),),
)
