"""Files of different lengths cannot share a batch if one is over 30 s and there is no `chunk_length_s`; on 4.42 and
4.43, no files can. Patched, the long ones run together and the short ones together, and each gets what it gets alone.
With `condition_on_prev_tokens`, which Whisper decides for a whole batch, the long ones run one by one.

Symptom: "The expanded size of the tensor" or "different keys" for a batch with a file over 30 s.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE

PATCH = Patch(
    __name__,
    "Files of any lengths can share a batch.",
    Releases("4.40.0"),
    (
        Target(PIPELINE, "ChunkPipeline.get_iterator", "get_iterator", uses=("batch_size",)),
        *in_speech_pipeline("_forward"),
    ),
    effect="crashes",
    added_in="0.2.0",
    companions=("asr-candidate-rows", "asr-language", "asr-long-times", "whisper-fallback-rows", "whisper-word-times"),
    upstream=(31776, 33404, 33415),
    keywords=("The elements of the batch contain different keys. Cannot batch them", "long-form"),
    example=Example(
        "asr([audio_of_35_s, audio_of_40_s], return_timestamps=True, batch_size=2)",
        release="4.57.6",
        stock="raises RuntimeError: The expanded size of the tensor (3500) must match the existing size (4000)",
        right=[" the sky", " sky shines"],
    ),
)
