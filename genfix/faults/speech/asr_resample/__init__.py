"""Audio at another rate than the model's, such as a telephone's 8 kHz, is not resampled, so its transcript is silently
wrong. Patched, a copy is resampled. That needs torchaudio, and without it the `ImportError` says so.

Symptom: Audio that is not at 16 kHz gets a nonsense transcript.
"""

from genfix.faults.record import Patch, Releases
from genfix.faults.speech import asr_num_frames
from genfix.faults.speech.targets import in_the_pipeline

PATCH = Patch(
    __name__,
    "Audio at another sampling rate is resampled.",
    Releases("4.54.0", "5.0.0"),
    in_the_pipeline("preprocess"),
    around=(asr_num_frames.PATCH,),
)
