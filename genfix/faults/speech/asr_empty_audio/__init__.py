"""With `chunk_length_s`, an empty file raises, or ends the results, so that three files give one. Patched, its text is
empty. Without chunks, it counts as a tenth of a second of silence, where CTC models and word times raised.

Symptom: A list of files gives too few transcripts.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "An empty file has a result, and so have those after it.",
    Releases("4.40.0"),
    in_speech_pipeline("preprocess", "postprocess"),
    effect="outputs",
    added_in="0.2.0",
    example=Example(
        "asr([says_the, empty, says_sky], chunk_length_s=30)",
        release="4.57.6",
        stock=[" the"],
        right=[" the", "", " sky"],
    ),
)
