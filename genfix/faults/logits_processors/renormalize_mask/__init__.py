"""`renormalize_logits` turns a beam with no allowed token into NaN, and that beam wins with a forbidden token.
Patched, the row stays masked.

Symptom: With `renormalize_logits`, a forbidden token wins, or a score is NaN.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PROCESSORS

PATCH = Patch(
    __name__,
    "renormalize_logits leaves a row with no allowed token masked.",
    Releases("4.40.0"),
    (Target(PROCESSORS, "LogitNormalization.__call__", "normalize"),),
    effect="outputs",
    added_in="0.1.0",
    example=Example(
        "LogitNormalization()(input_ids, torch.tensor([[-inf, -inf, -inf]])).max()",
        release="4.57.6",
        stock="nan",
        right="-inf",
    ),
)
