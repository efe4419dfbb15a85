"""`compute_transition_scores` takes the vocabulary's size from the config. It raises where that has none, as for LLaVA
before 4.52, and reads other rows' scores where the model's output has another size. Patched, the size is that of the
scores.

Symptom: `compute_transition_scores` raises about `vocab_size`, or gives other rows' scores.
"""

from genfix.faults.modules import GENERATION
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "compute_transition_scores works where the config does not give the size of the scores.",
    Releases("4.40.0"),
    (Target(GENERATION, "GenerationMixin.compute_transition_scores", "transition_scores"),),
)
