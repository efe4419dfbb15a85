"""`return_language=True` gives `None`. From 5.7 it gives each file of a batch the first one's language or raises, and
shifts the words' times. Patched, each chunk has the language that it was decoded in, and the text and times are those
of a call without the option. As on stock, knowing the language splits Chinese and Japanese into shorter words.

The pipeline merges overlapping chunks by their times, so from 5.7 the text can differ from stock's too.

Symptom: `return_language=True` gives `None`, or raises in a batch.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE, in_whisper

PATCH = Patch(
    __name__,
    "return_language=True gives each chunk's language, and changes nothing else.",
    Releases("4.40.0"),
    (
        in_whisper("_retrieve_init_tokens", "generation_config"),
        Target(PIPELINE, "ChunkPipeline.get_iterator", "get_iterator", uses=("postprocess_params",)),
        *in_speech_pipeline("_forward", "postprocess"),
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=("asr-empty-audio", "asr-long-times"),
    upstream=(27604, 39404, 42227),
    example=Example(
        "results = asr([english, french], return_language=True, return_timestamps=True, batch_size=2)\n"
        '[result["chunks"][0]["language"] for result in results]',
        release="4.57.6",
        stock=[None, None],
        right=["english", "french"],
    ),
)
