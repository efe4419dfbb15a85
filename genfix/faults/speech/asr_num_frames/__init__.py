"""On 5.0.0, every call of the pipeline with Whisper and no `chunk_length_s` raises `KeyError: 'num_frames'`, unless the
audio is over 30 s. Patched, it transcribes.

Symptom: `KeyError: 'num_frames'`.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases, Target

PATCH = Patch(
    __name__,
    "The pipeline runs Whisper on 5.0.0.",
    Releases("5.0.0", "5.1.0"),
    (
        *in_speech_pipeline("preprocess"),
        Target("transformers.models.whisper.feature_extraction_whisper", "WhisperFeatureExtractor.__call__", "extract"),
    ),
    effect="crashes",
    added_in="0.2.0",
    companions=("asr-candidate-rows", "asr-empty-audio", "asr-language", "whisper-word-times"),
    upstream=(43546,),
    example=Example(
        "asr(audio_of_4_s)",
        release="5.0.0",
        stock="raises KeyError: 'num_frames'",
        right=" the sky",
    ),
)
