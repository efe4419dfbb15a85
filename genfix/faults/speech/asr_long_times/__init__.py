"""Whisper hears 30 s at a time, and its times start again in each window. To 4.52 the pipeline returns them so. Later
it guesses where a window began, and is wrong after a skipped window, or if a window's first word comes later than the
last one's did. Patched, times count from the start of the file.

The pipeline merges overlapping chunks by their times, so with `chunk_length_s` the text can change too.

Symptom: Timestamps start again, or are 30 s early.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import PAD_TO_MAX_LENGTH

PATCH = Patch(
    __name__,
    "Times count from the start of the file.",
    Releases("4.40.0"),
    (PAD_TO_MAX_LENGTH, *in_speech_pipeline("_forward", "postprocess")),
    effect="outputs",
    added_in="0.2.0",
    upstream=(31942, 34210, 35750, 36612),
    keywords=("long-form, return_timestamps, reset",),
    example=Example(
        'asr(audio_of_40_s, return_timestamps=True)["chunks"]',
        release="4.57.6",
        stock=[["the", 1.0, 2.0], ["sky", 5.0, 6.0]],
        right=[["the", 1.0, 2.0], ["sky", 35.0, 36.0]],
    ),
)
