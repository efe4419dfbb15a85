"""When few tokens are allowed, placeholder beams reach EOS and count as finished, so `early_stopping=True` ends the
search before the best answer is complete. Patched, they count only once no live beam is left.

`scorer-dead-candidates` does the same for the beam scorer of 4.49 and earlier.

Symptom: Constrained beam search with `early_stopping=True` misses the best answer.
"""

from genfix.support.record import Example, Gap, Patch, Releases
from genfix.support.targets import UPDATE_FINISHED_BEAMS

PATCH = Patch(
    __name__,
    "Placeholder beams do not count as finished under early_stopping=True.",
    Releases("4.50.0"),
    (UPDATE_FINISHED_BEAMS,),
    not_covered=Gap(
        Releases("4.40.0", "4.50.0"),
        "On 4.49 and earlier, scorer-dead-candidates corrects it.",
        corrected_by="scorer-dead-candidates",
    ),
    effect="outputs",
    added_in="0.1.0",
    example=Example(
        "# Only three answers are allowed, and the longest is the likeliest.\n"
        'generate(":", num_beams=4, early_stopping=True, prefix_allowed_tokens_fn=allowed)',
        release="4.57.6",
        stock="one two </s>",
        right="one two three four five </s>",
    ),
)
