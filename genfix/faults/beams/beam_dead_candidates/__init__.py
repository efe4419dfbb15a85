"""When few tokens are allowed, placeholder beams reach EOS and count as finished, so `early_stopping=True` ends the
search before the best answer is complete. Patched, they count only once no live beam is left.

The beam scorer of 4.49 and earlier has the fault too. There, use `early_stopping=False`.

Symptom: Constrained beam search with `early_stopping=True` misses the best answer.
"""

from genfix.faults.beams import FINISHED_BEAMS, beam_done_mask
from genfix.faults.record import Gap, Patch, Releases

PATCH = Patch(
    __name__,
    "Placeholder beams do not count as finished under early_stopping=True.",
    Releases("4.50.0"),
    (FINISHED_BEAMS,),
    not_covered=Gap(
        Releases("4.40.0", "4.50.0"), "The beam scorer of 4.49 and earlier has no step that a wrapper can mend."
    ),
    inside=(beam_done_mask.PATCH,),
)
