"""On 4.40, beam sampling starts all beams alike and draws from each, so it keeps the same candidate several times and
can miss the best. Patched, the first step draws from one beam, as it does from 4.41.

Symptom: On 4.40, beam sampling returns the same sequence several times.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

_RELEASES = Releases("4.40.0", "4.41.0")  # Later releases have other methods.

PATCH = Patch(
    __name__,
    "Beam sampling does not start with duplicate beams.",
    _RELEASES,
    (
        Target(
            GENERATION,
            "GenerationMixin._beam_sample",
            "beam_sample",
            uses=("beam_scorer", "logits_warper"),
            releases=_RELEASES,
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    keywords=("num_beams do_sample",),
    example=Example(
        "# How many of 40 searches return two different words?\n"
        'generate([":"] * 40, num_beams=2, num_return_sequences=2, do_sample=True, max_new_tokens=1)',
        release="4.40.2",
        stock=2,
        right=40,
    ),
)
