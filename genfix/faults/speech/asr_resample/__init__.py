"""Audio at another rate than the model's, such as a telephone's 8 kHz, is not resampled, so its transcript is silently
wrong. Patched, a copy is resampled. That needs torchaudio, and without it the `ImportError` says so.

Symptom: Audio that is not at 16 kHz gets a nonsense transcript.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "Audio at another sampling rate is resampled.",
    Releases("4.54.0", "5.0.0"),
    in_speech_pipeline("preprocess"),
    effect="outputs",
    added_in="0.2.0",
    upstream=(41298,),
    keywords=("sampling rate, sampling_rate, sample rate, 44.1 kHz, 48 kHz, garbage",),
    example=Example(
        'asr({"raw": samples, "sampling_rate": 8000})',
        release="4.57.6",
        stock=" um",
        right=" the sky",
    ),
)
