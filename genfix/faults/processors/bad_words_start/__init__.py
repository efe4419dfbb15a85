"""`bad_words_ids` and `sequence_bias` pass over a sequence whose prefix is the whole context, as at T5's first
step. Patched, it applies there too.

Symptom: A banned word appears as the first token.
"""

from genfix.faults.modules import PROCESSORS
from genfix.faults.processors import penalty_padding
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "A banned or biased sequence applies when its prefix is the whole context.",
    Releases("4.40.0", "5.18.0"),
    (Target(PROCESSORS, "SequenceBiasLogitsProcessor.__call__", "bias"),),
    inside=(penalty_padding.PATCH,),
)
