"""`bad_words_ids` and `sequence_bias` pass over a sequence whose prefix is the whole context, as at T5's first
step. Patched, it applies there too.

Symptom: A banned word appears as the first token.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PROCESSORS

PATCH = Patch(
    __name__,
    "A banned or biased sequence applies when its prefix is the whole context.",
    Releases("4.40.0", "5.18.0"),
    (Target(PROCESSORS, "SequenceBiasLogitsProcessor.__call__", "bias"),),
    effect="outputs",
    added_in="0.1.0",
    example=Example(
        'generate("blue", bad_words_ids=[ids("blue sky")])',
        release="4.57.6",
        stock="sky",
        right="sea",
    ),
)
