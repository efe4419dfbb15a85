"""With `num_return_sequences` above 1, the second file of a batch gets a text of the first. Patched, each gets its own
best text, as it does alone.

Symptom: With `num_return_sequences`, one file gets another's transcript.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "With several returned sequences, each file gets its own best text.",
    Releases("4.40.0"),
    in_speech_pipeline("_forward"),
    effect="outputs",
    added_in="0.2.0",
    example=Example(
        'asr([says_the, says_sky], batch_size=2, generate_kwargs={"num_beams": 2, "num_return_sequences": 2})',
        release="4.57.6",
        stock=[" the", " the"],
        right=[" the", " sky"],
    ),
)
