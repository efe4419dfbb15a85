"""Beam sampling does not rank its candidates, so a finished best one can be dropped. Patched, they are ranked by
score. The draws are the same. With `guidance_scale`, that needs `guidance-rows` too, and with
`encoder_repetition_penalty` it needs `encoder-penalty-rows`.

4.40 ranks them, but draws from duplicate beams and so can miss the best one too: see `beam-sample-start`.

Symptom: Beam sampling drops its best finished candidate.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "Beam sampling ranks its candidates by score.",
    Releases("4.50.0", "5.24.0"),
    (
        Target(GENERATION, "GenerationMixin._get_top_k_continuations", "get_top_k_continuations", uses=("do_sample",)),
        Target(GENERATION, "GenerationMixin._beam_search", "beam_search", uses=("generation_config",)),
    ),
    not_covered=Gap(
        Releases("4.40.0", "4.41.0"),
        "On 4.40 it has another cause, which beam-sample-start corrects.",
        corrected_by="beam-sample-start",
    ),
    effect="outputs",
    added_in="0.1.0",
    keywords=("num_beams do_sample",),
    example=Example(
        "# How many of 40 searches keep the best candidate that they drew?\n"
        'generate([":"] * 40, num_beams=2, do_sample=True)',
        release="4.57.6",
        stock=19,
        right=40,
    ),
)
