"""Beam sampling does not rank its candidates, so a finished best one can be dropped. Patched, they are ranked by
score. The draws are the same.

4.40 ranks them, but draws from duplicate beams and so can miss the best one too.

Symptom: Beam sampling drops its best finished candidate.
"""

from genfix.faults.modules import GENERATION
from genfix.faults.record import Gap, Patch, Releases, Target

PATCH = Patch(
    __name__,
    "Beam sampling ranks its candidates by score.",
    Releases("4.50.0", "5.24.0"),
    (Target(GENERATION, "GenerationMixin._get_top_k_continuations", "draw_continuations", uses=("do_sample",)),),
    not_covered=Gap(
        Releases("4.40.0", "4.41.0"), "The loop of 4.40 draws from duplicate beams, and so can miss the best."
    ),
)
