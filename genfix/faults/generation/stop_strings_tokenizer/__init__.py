"""The `tokenizer` that `stop_strings` needs is passed on to the model, and T5 and BART raise a `TypeError`. Patched,
it is not passed on.

Symptom: `stop_strings` raises `TypeError` about `tokenizer` on T5 or BART.
"""

from genfix.faults.beams import beam_pad_fill
from genfix.faults.modules import GENERATION
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "stop_strings works on models whose forward takes no extra arguments, such as T5 and BART.",
    Releases("4.57.0", "5.0.0"),
    (
        Target(GENERATION, "GenerationMixin._sample", "decode"),
        Target(GENERATION, "GenerationMixin._beam_search", "decode"),
    ),
    inside=(beam_pad_fill.PATCH,),
)
