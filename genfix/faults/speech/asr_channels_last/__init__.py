"""The speech pipeline averages an array over its first axis. For stereo of shape `(samples, channels)`, as `soundfile`
and SciPy read it, that leaves two samples, and the transcript is of silence. Patched, a `ValueError` says so, as it
does before 4.55 and from 5.16.

Symptom: A stereo file from `soundfile.read` gives an empty or made-up transcript.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "Stereo with its channels last is refused, and not heard as two samples.",
    Releases("4.55.0", "5.16.0"),
    in_speech_pipeline("preprocess"),
    effect="outputs",
    added_in="0.2.1",
    upstream=(39504,),
    example=Example(
        "asr(stereo)  # Its shape is (samples, 2).",
        release="4.57.6",
        stock=" um",
        right="refused",
    ),
)
