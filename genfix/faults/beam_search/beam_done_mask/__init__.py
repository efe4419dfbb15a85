"""An input that is done keeps taking hypotheses while a batch-mate runs, and comes out long and repetitive.
Patched, done is per input and permanent, and the search ends when every input is done.

Symptom: With beams, an answer is long and repetitive in a batch, and short alone.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION, UPDATE_FINISHED_BEAMS

PATCH = Patch(
    __name__,
    "An input that is done takes no new hypotheses while its batch-mates run on.",
    Releases("4.50.0", "4.54.0"),
    (
        UPDATE_FINISHED_BEAMS,
        Target(
            GENERATION,
            "GenerationMixin._beam_search_has_unfinished_sequences",
            "has_unfinished_sequences",
            uses=("is_sent_finished",),
        ),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=("beam-pad-fill",),
    upstream=(38778,),
    keywords=(
        "a batch gives a different output than a single input; batched results differ; batch size changes the output",
        "num_beams, repeats",
    ),
    example=Example(
        'generate(["yes", "and"], num_beams=2)[0]  # The second answer never ends.',
        release="4.52.4",
        stock="very very very very very very very very very very very very very very",
        right="</s>",
    ),
)
