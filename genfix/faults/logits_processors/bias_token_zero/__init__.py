"""`sequence_bias` in its documented form, a list, raises for the token 0, which is "!" in GPT-2, Llama 3 and Qwen.
Patched, it takes any token.

Symptom: `sequence_bias` raises `has to be a non-empty list of lists of positive integers`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PROCESSORS

PATCH = Patch(
    __name__,
    "sequence_bias as a list takes the token 0.",
    Releases("4.45.0", "5.18.0"),
    (Target(PROCESSORS, "SequenceBiasLogitsProcessor.__init__", "init_processor"),),
    effect="crashes",
    added_in="0.2.1",
    example=Example(
        'generate("one", sequence_bias=[[[0], 100.0]])',
        release="4.57.6",
        stock="raises ValueError: Each element in `sequence_bias` has to be a non-empty list of list",
        right="<pad>",
    ),
)
