"""Beam search returns as many columns as it took steps, so a short answer has a tail of padding. Patched, the output
ends with its longest row.

Symptom: On 4.50.0 to 4.50.2, every row of a beam search ends in padding.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "The output of a beam search ends with its longest row.",
    Releases("4.50.0", "4.50.3"),
    (Target(GENERATION, "GenerationMixin._beam_search", "beam_search", uses=("stopping_criteria",)),),
    effect="outputs",
    added_in="0.2.1",
    upstream=(37080,),
    example=Example(
        'generate("yes", num_beams=2).shape[1]  # The best answer is EOS alone.',
        release="4.50.0",
        stock=10,
        right=2,
    ),
)
