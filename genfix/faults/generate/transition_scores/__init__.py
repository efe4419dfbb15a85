"""`compute_transition_scores` takes the vocabulary's size from the config. It raises where that has none, as for LLaVA
before 4.52, and reads other rows' scores where the model's output has another size. Patched, the size is that of the
scores.

Symptom: `compute_transition_scores` raises about `vocab_size`, or gives other rows' scores.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "compute_transition_scores works where the config does not give the size of the scores.",
    Releases("4.40.0"),
    (Target(GENERATION, "GenerationMixin.compute_transition_scores", "transition_scores"),),
    effect="fields",
    added_in="0.2.0",
    upstream=(37930, 37937),
    keywords=("log probabilities, logprobs", "object has no attribute 'vocab_size'"),
    example=Example(
        "# The config's vocab_size is one more than the scores have.\n"
        "model.compute_transition_scores(output.sequences, output.scores)[1]",
        release="4.57.6",
        stock=[-0.694, 0.638],
        right=[5.244, 4.13],
    ),
)
