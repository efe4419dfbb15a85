"""On 5.0.0, every call of the pipeline with Whisper and no `chunk_length_s` raises `KeyError: 'num_frames'`, unless the
audio is over 30 s. Patched, it transcribes.

Symptom: `KeyError: 'num_frames'`.
"""

from genfix.faults.record import Patch, Releases, Target
from genfix.faults.speech.targets import in_the_pipeline

PATCH = Patch(
    __name__,
    "The pipeline runs Whisper on 5.0.0.",
    Releases("5.0.0", "5.1.0"),
    (
        *in_the_pipeline("preprocess"),
        Target("transformers.models.whisper.feature_extraction_whisper", "WhisperFeatureExtractor.__call__", "extract"),
    ),
)
