"""With `pad_token_id=0`, as in T5, short rows are filled with EOS. On a model without EOS they are filled with -1.
Patched, they are filled with the pad token.

The beam scorer of 4.49 and earlier pads correctly after EOS, but ends no single beam at a stop string:
`scorer-stop-strings` corrects that.

Symptom: Short rows of a beam search end in repeated EOS, or in -1.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "Beam search fills short rows with the pad token.",
    Releases("4.50.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._beam_search",
            "beam_search",
            uses=("generation_config",),
            beside=("_update_finished_beams",),
        ),
    ),
    not_covered=Gap(
        Releases("4.41.0", "4.50.0"),
        "On 4.49 and earlier, scorer-stop-strings ends and pads such a row.",
        corrected_by="scorer-stop-strings",
    ),
    effect="outputs",
    added_in="0.1.0",
    upstream=(47286,),
    keywords=("num_beams",),
    example=Example(
        'generate(["yes", "one"], num_beams=2, pad_token_id=0)[0]  # The second answer is longer.',
        release="4.57.6",
        stock="</s> </s> </s>",
        right="</s> <pad> <pad>",
    ),
)
